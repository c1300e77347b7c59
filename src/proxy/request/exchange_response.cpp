// From what the upstream answers to what the client is told.
#include <algorithm>
#include <string>

#include "proxy/request/classify.hpp"
#include "proxy/request/exchange.hpp"
#include "proxy/request/fallback.hpp"
#include "proxy/tracing/request_trace.hpp"
#include "wire/grpc.hpp"

namespace seawall::proxy {
namespace {

/// So many replicas that cannot be connected to suggest that the list of them is out of date.
constexpr std::size_t unreached_before_lookup = 4;
/// For `guard: off`, where the engine knows no replicas to pass over.
constexpr std::size_t most_unguarded_replicas = 8;

bool reached_nobody(http::StreamError why) {
  return why == http::StreamError::refused || why == http::StreamError::connect_timeout;
}

constexpr Problem repeat_failed{
    502, "connection_terminated", "outcome_unknown",
    "An attempt may have taken effect, and its repeat was refused, perhaps for that reason."};

}  // namespace

void UpstreamRequest::on_interim(const http::ResponseHead& head) {
  exchange->on_response_interim(head);
}
void UpstreamRequest::on_head(const http::ResponseHead& head) {
  exchange->on_response_head(*this, head);
}
void UpstreamRequest::on_body(std::string_view bytes) { exchange->on_response_body(bytes); }
void UpstreamRequest::on_end(http::Fields trailers) { exchange->on_response_end(*this, trailers); }
void UpstreamRequest::on_drained() { exchange->pump_upload(); }
void UpstreamRequest::on_failure(http::StreamError why) {
  exchange->on_attempt_failure(*this, why);
}

// From the upstream

void Exchange::on_response_interim(const http::ResponseHead& head) {
  client_->send_head(worker_.forwarding.response(head, *client_, *route_, {}));
  if (head.status == 100 && upload_.continued()) {
    pump_upload();
  }
}

void Exchange::on_response_head(UpstreamRequest& from, const http::ResponseHead& head) {
  if (trace_) {
    trace_->note_answer(call_->plan(from.attempt).traceparent, head);
  }
  effects_.add_answer(weigh(final_status_in(head), from));
  response_.set(attempts_.stop(from.attempt), head);
  if (grpc_ && head.has_body && head.status == 200) {
    while (const UpstreamRequest* other = attempts_.first_running()) {
      cancel(other->attempt);
    }
    awaited_lookup_.reset();
    grpc_->commit(from.attempt, now());
    timer_.set(std::min(from.ends_at, grpc_->proven_at()));
    relay_head();
    return;
  }
  call_->attempt_ended(from.attempt, {.verdict = classify(head, *route_)}, now());
  drive();
  if (phase_ == Phase::calling && response_.head() != nullptr) {
    response_.hold();
  }
}

void Exchange::on_response_body(std::string_view bytes) {
  if (!relaying()) {
    response_.hold_body(bytes);
    return;
  }
  if (grpc_ && !grpc_->has_messages()) {
    grpc_->note_message();
    timer_.set(std::min(response_.source()->ends_at, grpc_->proven_at()));
  }
  relay_body(bytes);
  response_.source()->stream->pause(client_->congested());
}

void Exchange::on_response_end(UpstreamRequest& from, http::Fields trailers) {
  if (grpc_ && relaying() && http::find(trailers, engine::header::grpc_status)) {
    effects_.revise_answer(weigh(grpc_final_status(trailers, grpc_->has_messages()), from));
  }
  response_.source_ended();
  if (!relaying()) {
    response_.hold_end(trailers);
    return;
  }
  if (grpc_) {
    end_grpc(classify_grpc(trailers, *route_));
  }
  relay_end(trailers);
}

void Exchange::on_attempt_failure(UpstreamRequest& from, http::StreamError why) {
  const std::string_view fault = from.stream->fault();
  const bool sent = std::exchange(from.stream, nullptr)->sent();
  const bool had_responded = &from == response_.source();
  if (had_responded) {
    response_.source_ended();
  }
  if (relaying()) {
    grpc_ ? cut_grpc_stream(from, why) : retire().abort();
    return;
  }
  if (had_responded) {
    response_.set(why, fault);
    return;
  }
  effects_.add_unanswered(sent);
  const engine::AttemptId attempt = attempts_.stop(from.attempt).attempt;
  if (await_lookup(attempt, why)) {
    drive();
    return;
  }
  const bool replicas_left = attempts_.started() < route_->upstream.cluster->size();
  engine::Report report = classify(why, sent, replicas_left);
  // A server also resets a stream whose time is up.
  if (grpc_ && !GrpcCall::timed_out(from, now())) {
    report.verdict = classify_grpc(why).value_or(report.verdict);
  }
  report_failure(attempt, why, report, fault);
}

// Returns whether the attempt's failure is to be reported only after a fresh lookup.
bool Exchange::await_lookup(engine::AttemptId attempt, http::StreamError why) {
  const Cluster& cluster = *route_->upstream.cluster;
  if (!reached_nobody(why) || looked_up_ ||
      attempts_.started() < std::min(cluster.size(), unreached_before_lookup)) {
    return false;
  }
  if (auto rounds = cluster.lookups()) {
    looked_up_ = true;
    awaited_lookup_.emplace(attempt, why, std::move(rounds), now());
  }
  return looked_up_;
}

void Exchange::report_failure(engine::AttemptId attempt, http::StreamError why,
                              const engine::Report& report, std::string_view fault) {
  if (!report.refusal) {
    response_.set(why, fault);
  }
  unguarded_tried_.set_unreached(true);
  engine::ReplicaSet& replicas = route_->upstream.dependency->replicas();
  if (!route_->config.guarded && reached_nobody(why) &&
      attempts_.started() < most_unguarded_replicas &&
      replicas.has_another(unguarded_tried_, now())) {
    send(attempt);
  } else {
    call_->attempt_ended(attempt, report, now());
  }
  drive();
}

Evidence Exchange::weigh(const FinalStatus& status, const UpstreamRequest& from) const {
  const auto proof =
      status.code >= 300 ? http::find(status.fields, engine::header::not_sent) : std::nullopt;
  const bool proven =
      proof && engine::proves_not_sent(*proof, from.id, from.stream->local_address());
  return evidence_in(status, proven, route_->config);
}

// To the client

void Exchange::conclude() {
  if (call_->succeeded()) {
    relay_head();
    return;
  }
  // The engine takes any attempt that began for one that may have run; the sockets know better.
  Error error = call_->error();
  error.may_have_run = error.may_have_run && effects_.may_have_run();
  if (!call_->answered()) {
    response_.clear();
  }
  const http::ResponseHead* head = response_.head();
  if (head != nullptr && effects_.others_may_have_run() && !request_.detached &&
      fails_if_repeated(client_->request().method, head->status)) {
    effects_.discard_answer();
    worker_.replies.fail(retire(), repeat_failed, {.may_have_run = true, .retries_spent = true});
    return;
  }
  if (!grpc_ && fall_back(error)) {
    return;
  }
  if (head != nullptr) {
    relay_head(error.retries_spent);
    return;
  }
  effects_.discard_answer();
  Problem problem = problem_of(error, response_.failure());
  std::string detail;
  if (response_.failure() == http::StreamError::malformed && !response_.fault().empty()) {
    problem.detail = detail.assign(problem.detail).append(" ").append(response_.fault());
  }
  const auto quota = problem.status == 429 ? route_->guard.quota(request_, now()) : std::nullopt;
  worker_.replies.fail(retire(), problem, error, Earlier::none, quota);
}

bool Exchange::fall_back(const Error& error) {
  const http::ResponseHead* head = response_.head();
  const auto [max_age, fixed] =
      fallbacks_for(route_->config, client_->request().method, error,
                    head != nullptr ? std::optional{head->status} : std::nullopt);
  const auto stale =
      max_age ? worker_.topology->stale->find(cache_request(), *max_age, now()) : nullptr;
  if (!stale && fixed == nullptr) {
    return false;
  }
  effects_.discard_answer();
  route_->state->traffic.add_fallback(worker_.number);
  if (stale) {
    worker_.replies.fall_back(retire(), *stale, now());
  } else {
    worker_.replies.fall_back(retire(), *fixed, error.may_have_run);
  }
  return true;
}

void Exchange::relay_head(bool retries_spent) {
  phase_ = Phase::relaying;
  const http::ResponseHead head =
      worker_.forwarding.response(*response_.head(), *client_, *route_, {retries_spent, effects_});
  if (route_->concerns_stale) {
    recording_ = worker_.topology->stale->observe(cache_request(), head, now());
  }
  client_->send_head(head);
  const BodyBuffer& held = response_.held_body();
  relay_body(held.kept());
  if (response_.source() == nullptr) {
    relay_end(held.complete() ? held.trailers() : http::Fields{});
    return;
  }
  // The key of a detached call would be in flight for as long as its answer is silent.
  if ((grpc_ || !head.length) && !request_.detached) {
    response_.source()->stream->allow_silence(route_->config.stream_idle_timeout);
  }
  response_.source()->stream->pause(client_->congested());
  pump_upload();
}

void Exchange::relay_body(std::string_view bytes) {
  client_->send_body(bytes);
  if (recording_) {
    recording_->add(bytes);
  }
}

void Exchange::relay_end(http::Fields trailers) {
  if (recording_) {
    recording_->finish();
  }
  const http::Fields passed = worker_.forwarding.trailers(trailers, *client_, *route_, effects_);
  retire().send_end(passed);
}

void Exchange::cut_grpc_stream(const UpstreamRequest& from, http::StreamError why) {
  const bool timed_out = GrpcCall::timed_out(from, now());
  end_grpc(timed_out ? Verdict{.outcome = Outcome::timeout}
                     : classify_grpc(why).value_or(classify(why, true, false).verdict));
  effects_.discard_answer();
  const Error error{.reason = timed_out ? Reason::timeout : Reason::failed, .may_have_run = true};
  worker_.replies.end_grpc(retire(), problem_of(error, why), error);
}

CacheRequest Exchange::cache_request() const {
  return {client_->request(),      client_->peer(),       route_->config,
          route_->upstream.config, route_->state->serial, worker_.pools.session_of(*client_)};
}

}  // namespace seawall::proxy
