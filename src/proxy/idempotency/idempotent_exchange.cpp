#include "proxy/idempotency/idempotent_exchange.hpp"

#include <algorithm>

#include "proxy/idempotency/fingerprint.hpp"
#include "proxy/idempotency/key_rules.hpp"
#include "proxy/request/grpc.hpp"
#include "proxy/request/identity.hpp"
#include "proxy/request/request_context.hpp"

namespace seawall::proxy {
namespace {

using store::ClaimResult;
using store::Finding;

/// What a request is charged beside its bodies, so that the bound on memory bounds their number.
constexpr std::size_t overhead = std::size_t{16} * 1024;

constexpr Problem key_missing{400, request_error, "idempotency_key_missing",
                              "This request needs an Idempotency-Key header."};
constexpr Problem key_invalid{400, request_error, "idempotency_key_invalid",
                              "Send one Idempotency-Key, of 1 to 255 printable ASCII characters, "
                              "that is not just one or two dots."};
constexpr Problem too_large{413, request_error, "body_too_large",
                            "The body is too large for a request with an idempotency key."};
constexpr Problem in_flight{409, request_error, "idempotency_key_in_flight",
                            "A request with this key is still under way."};
constexpr Problem outcome_unknown{409, request_error, "idempotency_outcome_unknown",
                                  "Nobody knows yet what became of the request with this key."};
constexpr Problem key_reused{422, request_error, "idempotency_key_reused",
                             "This key was used for a different request."};
constexpr Problem other_caller{
    409, request_error, "idempotency_key_of_other_caller",
    "This request came before with this key, but with other headers or from another address. It is "
    "not sent again, and its reply is not shown. Repeat it exactly as it was first sent."};
constexpr Problem store_down{503, internal_response, "store_unavailable",
                             "The key could not be recorded, so this request was not sent."};
constexpr Problem no_room{503, internal_response, "bulkhead_full",
                          "Too many requests with a key are under way."};
constexpr Problem cut_short{502, "http_response_incomplete", "failed",
                            "The upstream's response was cut short."};

const Error come_back_soon{.retry_after = std::chrono::seconds{1}};

}  // namespace

IdempotentExchange::IdempotentExchange(WorkerContext& worker, Stores& stores,
                                       net::ObjectPool<IdempotentExchange>& pool,
                                       std::shared_ptr<Route> route)
    : worker_(worker),
      stores_(stores),
      pool_(pool),
      route_(std::move(route)),
      memory_(stores),
      deadline_(worker.loop, [this] { on_deadline(); }),
      protocol_({.status_query = idempotency_of(*route_).status_query.has_value(),
                 .upstream_deduplicates = idempotency_of(*route_).upstream_deduplicates}),
      call_(worker, client_,
            [this] { take(protocol_.querying() ? step_after_query() : step_after_forward()); }) {}

void IdempotentExchange::begin(http::ServerStream& client, std::string_view target,
                               std::shared_ptr<RequestTrace> trace) {
  const http::RequestHead& head = client.request();
  client_ = &client;
  call_.trace_in(std::move(trace));
  client.attach(*this);
  claim_.key.id = read_key(head.fields).value_or("");
  if (claim_.key.id.empty()) {
    // No request with such a key was ever forwarded.
    worker_.reject(client, http::find(head.fields, key_field) ? key_invalid : key_missing);
    finish();
    return;
  }
  if (head.length > idempotency_of(*route_).body_size) {
    turn_away(too_large);
    return;
  }
  if (!memory_.grow(overhead)) {
    turn_away(no_room, come_back_soon);
    return;
  }

  yields_memory_ = route_->config.guarded && !worker_.resources.short_of_memory();
  worker_.note_allocated(target.size() + http::size_of(head.fields));
  request_ = {.peer = client.peer(),
              .method = std::string{head.method},
              .authority = std::string{head.authority},
              .version = std::string{head.version},
              .target = std::string{target}};
  std::vector<http::Field> fields;
  std::ranges::copy_if(head.fields, std::back_inserter(fields),
                       [](const http::Field& field) { return !http::same(field.name, "Expect"); });
  request_.fields.assign(fields);
  if (!head.has_body) {
    claim();
  } else if (head.expects_continue) {
    client.send_head({.status = 100, .reason = "Continue"});
  }
}

// From the client

void IdempotentExchange::on_body(std::string_view bytes) {
  if (request_.body.size() + bytes.size() > idempotency_of(*route_).body_size) {
    turn_away(too_large);
  } else if (worker_.resources.short_of_memory() && yields_memory_) {
    worker_.shed(*std::exchange(client_, nullptr), no_memory, Earlier::may_have_run);
    finish();
  } else if (!memory_.grow(bytes.size())) {
    turn_away(no_room, come_back_soon);
  } else {
    request_.body += bytes;
    worker_.note_allocated(bytes.size());
  }
}

void IdempotentExchange::on_failure(http::StreamError /*why*/) {
  client_ = nullptr;
  if (!finish_by_) {
    finish();
    return;
  }
  protocol_.client_gone();
  call_.client_left();
}

void IdempotentExchange::on_deadline() {
  if (call_.ending()) {
    // Between two calls, the second of which is yet to start.
    deadline_.set(worker_.loop.now() + std::chrono::milliseconds{1});
  } else if (!call_.relaying()) {
    take(protocol_.deadline_passed(call_.under_way() && call_.has_sent()));
  }
}

void IdempotentExchange::take(const AtMostOnce::Step& step) {
  if (step.reply) {
    reply(*step.reply);
  }
  switch (step.action) {
    case AtMostOnce::Action::wait:
      break;
    case AtMostOnce::Action::query:
      query();
      break;
    case AtMostOnce::Action::forward:
      forward();
      break;
    case AtMostOnce::Action::settle:
      settle(step.finding);
      break;
    case AtMostOnce::Action::finish:
      finish();
      break;
  }
}

// With the store

void IdempotentExchange::claim() {
  const TimePoint now = worker_.loop.now();
  const TimePoint callers =
      read_request_context(client_->request(), request_.peer, *route_, now, worker_, rate_keys_)
          .deadline;
  if (callers <= now) {
    turn_away(problem_of({.reason = Reason::expired}, {}));
    return;
  }
  const TimePoint wanted_by = std::min(callers, engine::after(now, route_->deadline()));
  const bool callers_time =
      callers != engine::never && is_grpc(client_->request()) && !has_own_time_limit(*route_);
  deadline_.set(callers_time ? callers : wanted_by);
  claim_ = claim_for(claim_.key.id, *client_, request_.body, worker_.pools.session_of(*client_),
                     *route_);
  finish_by_ = engine::after(now, claim_.finish_within);
  stores_.keys().claim(claim_, wanted_by, [this, inbox = worker_.loop.inbox()](auto claim_result) {
    inbox->post([this, claim_result = std::move(claim_result)] { take(step_after(claim_result)); });
  });
}

AtMostOnce::Step IdempotentExchange::step_after(const store::Answer<ClaimResult>& claim_result) {
  using Reply = AtMostOnce::Reply;
  if (!claim_result.ok()) {
    return protocol_.turned_away(Reply::store_unavailable);
  }
  // A library user's result under the same key need not be a reply.
  const auto result = StoredResponse::parse(claim_result->result);
  stored_ = result.value_or(StoredResponse{});
  switch (claim_result->kind) {
    case ClaimResult::Kind::claimed:
      return protocol_.claimed();
    case ClaimResult::Kind::taken_over:
      return protocol_.taken_over(claim_result->may_still_run);
    case ClaimResult::Kind::done:
      return protocol_.turned_away(result ? Reply::stored : Reply::key_reused);
    case ClaimResult::Kind::in_flight:
      return protocol_.turned_away(Reply::in_flight);
    case ClaimResult::Kind::unknown:
      return protocol_.turned_away(Reply::unknown);
    case ClaimResult::Kind::shed:
      return protocol_.turned_away(Reply::store_overloaded);
    case ClaimResult::Kind::mismatch:
      break;
  }
  const Difference difference = difference_between(claim_.fingerprint, claim_result->fingerprint);
  if (difference == Difference::request) {
    return protocol_.turned_away(Reply::key_reused);
  }
  const bool shown =
      difference == Difference::address && may_be_shared(StoredResponse::views_of(stored_.fields));
  return protocol_.turned_away(shown ? Reply::stored : Reply::other_caller);
}

void IdempotentExchange::settle(Finding::Kind kind) {
  call_.cancel();
  Finding finding{kind};
  if (kind == Finding::Kind::happened) {
    const DetachedCall::Response& response = call_.response();
    finding.result = response.too_large ? response.reply.without_body().for_replay()
                                        : response.reply.for_replay();
    // A result is kept even when memory is short. New requests are refused instead.
    (void)memory_.grow(finding.result.size());
  }
  if (kind == Finding::Kind::unknown && protocol_.request_may_have_run()) {
    worker_.loop.warn("the outcome of key \"" + claim_.key.id + "\" in scope \"" +
                      claim_.key.scope + "\" is unknown");
  }
  stores_.keys().settle(
      {claim_.key, claim_.attempt, std::move(finding)},
      [this, inbox = worker_.loop.inbox()] { inbox->post([this] { take(protocol_.settled()); }); });
}

// With the upstream

/// The query carries the caller's own fields, and so its credentials.
void IdempotentExchange::query() {
  queried_key_ = queried_key_.empty() ? std::string_view{claim_.key.id} : key_as_sent();
  query_target_ = status_target(queried_key_, *route_).value_or("");
  query_fields_.clear();
  std::ranges::copy_if(
      request_.fields.view(), std::back_inserter(query_fields_), [](const auto& field) {
        return !http::begins_with(field.name, "Content-") &&
               !http::begins_with(field.name, "If-") && !http::same(field.name, key_field);
      });
  call({.method = "GET", .target = query_target_, .fields = query_fields_}, "", true);
}

std::string_view IdempotentExchange::key_as_sent() const {
  return http::find(request_.fields.view(), key_field).value_or("");
}

void IdempotentExchange::forward() {
  call({.method = request_.method,
        .target = request_.target,
        .fields = request_.fields.view(),
        .length = request_.body.size(),
        .has_body = !request_.body.empty()},
       request_.body, idempotency_of(*route_).upstream_deduplicates);
}

void IdempotentExchange::call(http::RequestHead head, std::string_view body, bool repeatable) {
  head.authority = request_.authority;
  head.version = request_.version;
  engine::Request context =
      read_request_context(head, request_.peer, *route_, worker_.loop.now(), worker_, rate_keys_);
  context.repeatable = repeatable;
  context.deadline = *finish_by_;
  context.detached = true;
  call_.begin(head, request_.peer, body, route_, context, !protocol_.querying());
}

AtMostOnce::Step IdempotentExchange::step_after_query() {
  DetachedCall::Response& response = call_.response();
  StoredResponse& answer = response.reply;
  const auto fields = StoredResponse::views_of(answer.fields);
  const auto finding =
      response.answered()
          ? finding_of_query({.status = answer.status, .fields = fields}, queried_key_, *route_)
          : Finding::Kind::unknown;
  // An application may have kept a quoted key with its quotes.
  if (finding == Finding::Kind::did_not_happen && queried_key_ != key_as_sent()) {
    return {.action = AtMostOnce::Action::query};
  }
  if (finding == Finding::Kind::happened) {
    if (std::exchange(response.too_large, false)) {
      answer = answer.without_body();
    }
    std::erase_if(answer.fields,
                  [](const auto& field) { return http::same(field.first, "Set-Cookie"); });
    StoredResponse::set(answer.fields, replayed_field, "true");
  }
  return protocol_.query_ended(finding);
}

AtMostOnce::Step IdempotentExchange::step_after_forward() {
  using enum AtMostOnce::Ending;
  DetachedCall::Response& response = call_.response();
  StoredResponse& answer = response.reply;
  if (call_.relaying() && client_ != nullptr) {
    http::ServerStream& client = *std::exchange(client_, nullptr);
    response.whole ? answer.send_end(client) : client.abort();
    protocol_.client_gone();
  }
  if (response.answered() &&
      is_result({.status = answer.status, .fields = StoredResponse::views_of(answer.fields)},
                StoredResponse::views_of(answer.trailers), *route_)) {
    return protocol_.forward_ended(result, true);
  }
  const AtMostOnce::Step step =
      protocol_.forward_ended(response.effects.may_have_run() ? lost : not_run, response.whole);
  if (protocol_.key_may_have_run()) {
    StoredResponse::set(answer.trailers.empty() ? answer.fields : answer.trailers,
                        engine::header::outcome, engine::outcome_field(true));
  }
  return step;
}

// To the client

void IdempotentExchange::reply(AtMostOnce::Reply reply) {
  using Reply = AtMostOnce::Reply;
  switch (reply) {
    case Reply::stored:
      StoredResponse::set(stored_.fields, replayed_field, "true");
      return send(std::move(stored_));
    case Reply::last_answer:
      return send(std::move(call_.response().reply));
    case Reply::in_flight:
      return refuse(in_flight, come_back_soon);
    case Reply::unknown:
      return refuse(outcome_unknown, claim_.reconciles ? come_back_soon : Error{});
    case Reply::key_reused:
      return refuse(key_reused);
    case Reply::other_caller:
      return refuse(other_caller);
    case Reply::store_unavailable:
      return refuse(store_down, come_back_soon);
    case Reply::store_overloaded:
      return refuse(no_room, come_back_soon);
    case Reply::expired:
      return refuse(problem_of({.reason = Reason::expired}, {}), {.reason = Reason::expired});
    case Reply::timed_out:
      return refuse(problem_of({.reason = Reason::timeout}, {}), {.reason = Reason::timeout});
    case Reply::cut_short:
      return refuse(cut_short);
  }
}

void IdempotentExchange::send(StoredResponse reply) {
  if (reply.body_omitted() && is_grpc(client_->request())) {
    reply = reply.as_grpc_status();
  }
  reply.send(*std::exchange(client_, nullptr));
}

void IdempotentExchange::refuse(const Problem& problem, Error error) {
  error.may_have_run = protocol_.request_may_have_run();
  worker_.reject(*std::exchange(client_, nullptr), problem, error,
                 protocol_.key_may_have_run() ? Earlier::may_have_run : Earlier::none);
}

void IdempotentExchange::turn_away(const Problem& problem, const Error& error) {
  refuse(problem, error);
  finish();
}

void IdempotentExchange::finish() {
  deadline_.cancel();
  pool_.retire(*this);
}

}  // namespace seawall::proxy
