#include "proxy/tracing/request_trace.hpp"

#include <algorithm>
#include <array>

#include "base/check.hpp"
#include "http/client_address.hpp"
#include "proxy/request/grpc.hpp"
#include "wire/http.hpp"

namespace seawall::proxy {
namespace {

constexpr std::string_view other_method = "_OTHER";

/// Any other method could give the spans unboundedly many names.
std::string_view conventional_method(std::string_view method) {
  constexpr std::array<std::string_view, 10> known{"GET",   "POST",    "PUT",   "DELETE",  "HEAD",
                                                   "PATCH", "OPTIONS", "TRACE", "CONNECT", "QUERY"};
  const auto* found = std::ranges::find(known, method);
  return found != known.end() ? *found : other_method;
}

void name_span(Span& span, std::string_view method, std::string_view route) {
  span.add_text("http.request.method", method);
  span.name = method == other_method ? "HTTP" : method;
  span.name.append(route.empty() ? "" : " ").append(route);
}

/// A query often holds a secret.
std::string_view without_query(std::string_view target) {
  return target.substr(0, target.find('?'));
}

bool is_servers_fault(engine::GrpcCode code) {
  using enum engine::GrpcCode;
  return code == unknown || code == deadline_exceeded || code == unimplemented ||
         code == internal || code == unavailable || code == data_loss;
}

}  // namespace

std::shared_ptr<RequestTrace> RequestTrace::begin(SpanExporter& exporter,
                                                  const http::ServerStream& client,
                                                  engine::Random& random, TimePoint now) {
  const auto parent = read_traceparent(client.request().fields);
  const TraceContext context =
      parent ? *parent : TraceContext{.trace = {random.next() | 1, random.next()}};
  if (!exporter.sampler().samples(context.trace, parent)) {
    return nullptr;
  }
  return std::make_shared<RequestTrace>(exporter, client, context, random.next(), now);
}

RequestTrace::RequestTrace(SpanExporter& exporter, const http::ServerStream& client,
                           const TraceContext& parent, std::uint64_t seed, TimePoint now)
    : exporter_(exporter),
      random_(seed),
      wall_offset_(std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::steady_clock::now().time_since_epoch()),
      trace_(parent.trace),
      method_(conventional_method(client.request().method)) {
  const http::RequestHead& head = client.request();
  for (const http::Field& field : head.fields) {
    if (parent.span != 0 && http::same(field.name, tracestate_header)) {
      trace_state_.append(trace_state_.empty() ? "" : ",").append(field.value);
    }
  }
  if (trace_state_.size() > Span::longest_text) {
    trace_state_.clear();
  }
  Span& span = server_.emplace(start_span(Span::Kind::server, parent.span, now));
  server_id_ = span.id;
  span.add_text("http.request.method_original", method_ == other_method ? head.method : "");
  span.add_text("url.scheme", client.peer().secure ? "https" : "http");
  span.add_text("url.path", without_query(head.target));
  span.add_text("server.address", http::host_of(head.authority));
  span.add_text("client.address", net::ip_text(http::client_address(head.fields, client.peer())));
  span.add_text("network.protocol.version", head.version);
  span.add_text("user_agent.original", http::find(head.fields, "User-Agent").value_or(""));
}

void RequestTrace::call_started(const CallStart& call) {
  call_route_ = call.operation.substr(std::min(call.operation.find('/'), call.operation.size()));
  if (const bool status_query = call.operation.starts_with("GET ") && method_ != "GET";
      !status_query) {
    route_ = call_route_;
  }
  if (calls_++ == 0 && server_) {
    server_->add_text("seawall.upstream", call.guard);
    server_->add_text("seawall.criticality", to_string(call.criticality));
  }
}

std::string_view RequestTrace::attempt_started(const AttemptStart& attempt) {
  OpenAttempt& open = attempts_.emplace_back(
      OpenAttempt{.index = attempt.index,
                  .span = start_span(Span::Kind::client, server_id_, attempt.at),
                  .method = method_});
  if (attempt.index > 0) {
    open.span.add_number("http.request.resend_count", attempt.index);
    ++(attempt.kind == AttemptKind::hedge ? hedges_ : retries_);
  }
  ++started_;
  open.span.add_text("seawall.attempt.kind", to_string(attempt.kind));
  open.span.add_milliseconds("seawall.queued_ms", attempt.queued);
  return open.traceparent = to_traceparent({trace_, open.span.id, true});
}

void RequestTrace::note_sent(std::string_view traceparent, const Endpoint& endpoint,
                             const http::RequestHead& head) {
  OpenAttempt& open = attempt_with(traceparent);
  open.method = conventional_method(head.method);
  const bool socket_file = !endpoint.settings.path.empty();
  open.host = socket_file ? endpoint.settings.path : endpoint.address.ip();
  open.port = endpoint.address.port();
  open.url.assign(endpoint.settings.scheme == config::Scheme::https ? "https://" : "http://")
      .append(socket_file ? endpoint.authority : endpoint.name)
      .append(without_query(head.target));
}

void RequestTrace::note_answer(std::string_view traceparent, const http::ResponseHead& head) {
  attempt_with(traceparent).statuses.read(head);
}

void RequestTrace::attempt_ended(const AttemptEnd& attempt) {
  const auto open = std::ranges::find(attempts_, attempt.index, &OpenAttempt::index);
  SEAWALL_CHECK(open != attempts_.end());
  Span& span = open->span;
  span.add_text("url.full", open->url);
  span.add_text("server.address", open->host);
  if (open->port != 0) {
    span.add_number("server.port", open->port);
  }
  open->statuses.add_to(span);
  const auto& verdict = attempt.verdict;
  span.add_text("seawall.outcome", verdict ? to_string(verdict->outcome) : "cancelled");
  if (open->statuses.status >= 400) {
    span.fail(std::to_string(open->statuses.status));
  } else if (verdict && verdict->outcome != Outcome::success) {
    span.fail(to_string(verdict->outcome));
  }
  name_span(span, open->method, call_route_);
  span.end = wall_time(attempt.at);
  exporter_.add(std::move(span));
  attempts_.erase(open);
}

void RequestTrace::call_ended(const CallEnd& call) {
  queued_ = queued_.value_or(Duration{}) + call.queued;
  would_refuse_ = would_refuse_ ? would_refuse_ : call.would_refuse;
  reason_ = call.error != nullptr ? to_string(call.error->reason) : "";
}

void RequestTrace::note_refusal(std::string_view reason) { reason_ = reason; }

void RequestTrace::note_response(const http::ResponseHead& head) {
  statuses_.read(head);
  if (server_) {
    server_->add_text("seawall.fallback",
                      http::find(head.fields, engine::header::degraded).value_or(""));
  }
}

void RequestTrace::note_trailers(http::Fields trailers) { statuses_.read(trailers); }

void RequestTrace::end(std::string_view cut_by, TimePoint now) {
  SEAWALL_CHECK(server_.has_value());
  Span span = *std::exchange(server_, std::nullopt);
  statuses_.add_to(span);
  span.add_text("http.route", route_);
  if (queued_) {
    span.add_milliseconds("seawall.queued_ms", *queued_);
  }
  span.add_text("seawall.would_refuse", would_refuse_ ? to_string(*would_refuse_) : "");
  span.add_text("seawall.reason", reason_);
  span.add_text("seawall.cut_by", cut_by);
  span.add_number("seawall.attempts", started_);
  span.add_number("seawall.retries", retries_);
  span.add_number("seawall.hedges", hedges_);
  if (statuses_.status >= 500) {
    span.fail(std::to_string(statuses_.status));
  } else if (statuses_.grpc && is_servers_fault(static_cast<engine::GrpcCode>(*statuses_.grpc))) {
    span.fail("grpc_status_" + std::to_string(*statuses_.grpc));
  } else if (cut_by == "upstream") {
    span.fail("response_cut");
  }
  name_span(span, method_, route_);
  span.end = wall_time(now);
  exporter_.add(std::move(span));
}

Span RequestTrace::start_span(Span::Kind kind, SpanId parent, TimePoint now) {
  return {.trace = trace_,
          .id = random_.next() | 1,
          .parent = parent,
          .trace_state = trace_state_,
          .kind = kind,
          .start = wall_time(now)};
}

RequestTrace::OpenAttempt& RequestTrace::attempt_with(std::string_view traceparent) {
  const auto open = std::ranges::find(attempts_, traceparent, &OpenAttempt::traceparent);
  SEAWALL_CHECK(open != attempts_.end());
  return *open;
}

std::chrono::system_clock::time_point RequestTrace::wall_time(TimePoint time) const noexcept {
  return std::chrono::system_clock::time_point{time.time_since_epoch() + wall_offset_};
}

void RequestTrace::Statuses::read(const http::ResponseHead& head) {
  status = head.status;
  read(head.fields);
}

void RequestTrace::Statuses::read(http::Fields trailers) {
  if (http::find(trailers, engine::header::grpc_status)) {
    grpc = static_cast<int>(grpc_status_in(trailers));
  }
}

void RequestTrace::Statuses::add_to(Span& span) const {
  if (status != 0) {
    span.add_number("http.response.status_code", status);
  }
  if (grpc) {
    span.add_number("rpc.grpc.status_code", *grpc);
  }
}

}  // namespace seawall::proxy
