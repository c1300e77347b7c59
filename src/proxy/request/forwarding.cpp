#include "proxy/request/forwarding.hpp"

#include <algorithm>
#include <utility>

#include "config/routes.hpp"
#include "proxy/request/grpc.hpp"
#include "proxy/request/local_replies.hpp"
#include "proxy/tracing/trace_context.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

constexpr int most_hops = 32;
constexpr std::string_view max_forwards = "Max-Forwards";
constexpr std::string_view forwarded_for = "X-Forwarded-For";
constexpr std::string_view forwarded_proto = "X-Forwarded-Proto";
constexpr std::string_view forwarded_prefix = "X-Forwarded-Prefix";
/// RFC 8586. It takes the place of `Via`, at the sight of which nginx and IIS stop compressing.
constexpr std::string_view cdn_loop = "CDN-Loop";

/// Rounds down, but never to 0, which many servers take for "no limit".
std::optional<std::uint64_t> whole_milliseconds(Duration timeout) {
  if (timeout == engine::forever) {
    return std::nullopt;
  }
  return std::max<std::int64_t>(std::chrono::floor<std::chrono::milliseconds>(timeout).count(), 1);
}

void write_grpc_timeout(std::string& text, std::uint64_t milliseconds) {
  constexpr std::uint64_t most = 99'999'999;
  const bool fits = milliseconds <= most;
  text.assign(http::Digits{fits ? milliseconds : std::min(milliseconds / 1000, most)});
  text += fits ? 'm' : 'S';
}

bool is_rewritten(std::string_view name) {
  return http::same(name, header::timeout) || http::same(name, header::criticality) ||
         http::same(name, header::attempt) || http::same(name, header::attempt_id) ||
         http::same(name, header::pressure);
}

bool is_own(const http::Field& field) { return http::begins_with(field.name, header::own_prefix); }

bool is_internal(std::string_view name) {
  return http::begins_with(name, header::own_prefix) || http::begins_with(name, "X-Forwarded-") ||
         http::same(name, "Forwarded");
}

void replace(std::vector<http::Field>& fields, const http::Field& field) {
  std::erase_if(fields,
                [&field](const http::Field& old) { return http::same(old.name, field.name); });
  fields.push_back(field);
}

/// A `tracestate` belongs to the trace that it came with, and is dropped if another begins here.
void set_traceparent(std::vector<http::Field>& fields, std::string_view value) {
  if (!read_traceparent(fields)) {
    std::erase_if(fields,
                  [](const http::Field& old) { return http::same(old.name, tracestate_header); });
  }
  replace(fields, {traceparent_header, value});
}

std::string_view without_final_slash(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

/// Empty if the route strips nothing.
std::string_view stripped_prefix(const config::Route& route) {
  return route.strip_prefix ? without_final_slash(route.prefix) : "";
}

/// What a trusted proxy in front says that it has stripped.
std::string_view outer_prefix(const http::ServerStream& client) {
  const auto said = http::find(client.request().fields, forwarded_prefix);
  return said && client.peer().trust == http::Trust::full ? without_final_slash(*said) : "";
}

/// Where the path begins in a reference to an absolute path on `authority`. Unset for any other.
std::optional<std::size_t> path_start(std::string_view reference, std::string_view authority) {
  if (reference.starts_with('/') && !reference.starts_with("//")) {
    return 0;
  }
  for (const std::string_view scheme : {"http://", "https://", "//"}) {
    if (http::begins_with(reference, scheme)) {
      const std::string_view rest = reference.substr(scheme.size());
      const std::string_view named = rest.substr(0, rest.find_first_of("/?#"));
      return http::same(named, authority) ? std::optional{scheme.size() + named.size()}
                                          : std::nullopt;
    }
  }
  return std::nullopt;
}

bool is_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) &&
         path.substr(prefix.size()).find_first_of("/?#") ==
             (path.size() == prefix.size() ? std::string_view::npos : 0);
}

}  // namespace

std::optional<std::uint64_t> forwards_left(const http::RequestHead& head) noexcept {
  if (head.method != "OPTIONS" && head.method != "TRACE") {
    return std::nullopt;
  }
  return engine::parse_count(http::find(head.fields, max_forwards).value_or(""));
}

bool is_looping(const http::RequestHead& head) noexcept {
  std::ptrdiff_t hops = 0;
  for (const http::Field& field : head.fields) {
    if (http::same(field.name, cdn_loop) || http::same(field.name, "Via")) {
      hops += 1 + std::ranges::count(field.value, ',');
    }
  }
  return hops >= most_hops;
}

http::RequestHead Forwarding::request(const http::ServerStream& client, std::string_view target,
                                      const Route& route, const engine::Plan& plan,
                                      std::string_view attempt_id, const Endpoint& endpoint) {
  const config::Upstream& upstream = route.upstream.config;
  http::RequestHead head = client.request();
  timeout_ms_ = whole_milliseconds(plan.timeout);
  timeout_text_ = http::Digits{timeout_ms_.value_or(0)};
  fields_.clear();
  forwarded_for_.clear();
  has_envoy_timeout_ = has_grpc_timeout_ = false;
  for (const http::Field& field : head.fields) {
    pass_on(field, upstream);
  }
  if (is_grpc(head)) {
    head.length.reset();  // The server would pass it to the application as metadata.
    if (timeout_ms_) {
      pass_on({header::grpc_timeout, ""}, upstream);
    }
  }
  if (const auto left = forwards_left(head)) {
    forwards_ = http::Digits{*left - 1};
    replace(fields_, {max_forwards, forwards_});
  }
  fields_.push_back({cdn_loop, name_});
  if (!upstream.external) {
    add_context(client, plan);
    fields_.push_back({header::attempt_id, attempt_id});
    if (!plan.traceparent.empty()) {
      set_traceparent(fields_, plan.traceparent);
    }
    if (const std::string_view prefix = stripped_prefix(route.config); !prefix.empty()) {
      replace(fields_, {forwarded_prefix, prefix_.assign(outer_prefix(client)).append(prefix)});
    }
  }
  for (const auto& [name, value] : upstream.set_headers) {
    replace(fields_, {name, value});
  }

  head.target = target;
  head.fields = fields_;
  if (upstream.host) {
    head.authority = *upstream.host;
  } else if (head.authority.empty() || endpoint.settings.sets_host) {
    head.authority = endpoint.authority;
  }
  return head;
}

void Forwarding::pass_on(const http::Field& field, const config::Upstream& upstream) {
  if (is_rewritten(field.name) || (upstream.external && is_internal(field.name))) {
    return;
  }
  if (http::same(field.name, forwarded_for)) {
    forwarded_for_.append(field.value).append(field.value.empty() ? "" : ", ");
  } else if (timeout_ms_ && http::same(field.name, header::envoy_timeout)) {
    if (!std::exchange(has_envoy_timeout_, true)) {
      fields_.push_back({field.name, timeout_text_});
    }
  } else if (timeout_ms_ && http::same(field.name, header::grpc_timeout)) {
    if (!std::exchange(has_grpc_timeout_, true)) {
      write_grpc_timeout(grpc_timeout_, *timeout_ms_);
      fields_.push_back({field.name, grpc_timeout_});
    }
  } else {
    fields_.push_back(field);
  }
}

void Forwarding::add_context(const http::ServerStream& client, const engine::Plan& plan) {
  const http::Peer& peer = client.peer();
  fields_.push_back({forwarded_for, forwarded_for_.empty() ? peer.ip : forwarded_for_ += peer.ip});
  if (peer.trust == http::Trust::none || !http::find(fields_, forwarded_proto)) {
    replace(fields_, {forwarded_proto, peer.secure ? "https" : "http"});
  }
  if (timeout_ms_) {
    fields_.push_back({header::timeout, timeout_text_});
  }
  fields_.push_back({header::criticality, to_string(plan.criticality)});
  attempt_ = http::Digits(plan.number);
  fields_.push_back({header::attempt, attempt_});
  if (plan.under_pressure ||
      (peer.trust == http::Trust::full && http::find(client.request().fields, header::pressure))) {
    fields_.push_back({header::pressure, "1"});
  }
}

http::ResponseHead Forwarding::response(http::ResponseHead head, const http::ServerStream& client,
                                        const Route& route, const ResponseFlags& flags) {
  const bool relocated = route.config.strip_prefix && relocate(head, client, route.config);
  if (!relocated && !flags.retries_spent && !flags.effects.others_may_have_run() &&
      std::ranges::none_of(head.fields, is_own)) {
    return head;
  }
  pass_back(final_status_in(head), client, route, flags.effects);
  if (relocated) {
    replace(fields_, {"Location", location_});
  }
  if (flags.retries_spent) {
    replace(fields_, {header::retry, "no"});
    if (is_trailers_only(head)) {
      replace(fields_, {header::grpc_pushback, "-1"});
    }
  }
  head.fields = fields_;
  return head;
}

// An application that knows of its prefix has already put it there.
bool Forwarding::relocate(const http::ResponseHead& head, const http::ServerStream& client,
                          const config::Route& route) {
  const std::string_view prefix = stripped_prefix(route);
  const std::string_view location = http::find(head.fields, "Location").value_or("");
  const auto start = path_start(location, client.request().authority);
  if (!start) {
    return false;
  }
  const std::string_view path = location.substr(*start);
  if (is_under(path, prefix) ||
      is_under(path, prefix_.assign(outer_prefix(client)).append(prefix))) {
    return false;
  }
  location_.assign(location).insert(*start, prefix);
  return true;
}

http::Fields Forwarding::trailers(http::Fields fields, const http::ServerStream& client,
                                  const Route& route, const Effects& effects) {
  const bool grpc = http::find(fields, header::grpc_status).has_value();
  pass_back(grpc ? grpc_final_status(fields, true) : FinalStatus{.fields = fields}, client, route,
            effects);
  return fields_;
}

// An upstream's `not-sent` is passed on only if it was proven, and no other attempt may have run.
void Forwarding::pass_back(const FinalStatus& answer, const http::ServerStream& client,
                           const Route& route, const Effects& effects) {
  fields_.clear();
  std::ranges::copy_if(answer.fields, std::back_inserter(fields_), [&](const http::Field& field) {
    return !(route.upstream.config.external && is_own(field)) &&
           !http::same(field.name, header::not_sent);
  });
  const bool has_outcome = http::find(fields_, header::outcome).has_value();
  const bool hides_a_write = answer.code >= 400 && effects.others_may_have_run() &&
                             !config::is_safe_method(client.request().method);
  const bool proven = effects.answer() == Evidence::not_run && !effects.may_have_run();
  if (hides_a_write || (has_outcome && !proven)) {
    replace(fields_, {header::outcome, engine::outcome_field(true)});
  } else if (has_outcome) {
    proof_ = not_sent_proof_for(client);
    if (!proof_.empty()) {
      fields_.push_back({header::not_sent, proof_});
    }
  }
}

}  // namespace seawall::proxy
