// An exchange's way back: from what the upstream answers to what the client is told.
#include "policy/fallback_rule.hpp"
#include "proxy/exchange.hpp"
#include "proxy/verdicts.hpp"

namespace seawall::proxy {
namespace {

/// A held answer is read this far, which frees the connection of any usual error page.
constexpr std::size_t most_held_back = std::size_t{16} * 1024;

}  // namespace

// From the upstream

void Exchange::pass_interim(const http::ResponseHead& head) {
  client_->send_head(lane_.forwarding.response(head, *route_, {}));
  if (head.status == 100 && std::exchange(awaits_continue_, false)) {
    pump_upload();
  }
}

void Exchange::take_answer(Leg& leg, const http::ResponseHead& head) {
  drop_answer();
  answer_ = &head;
  if (head.has_body) {
    answer_leg_ = &leg;
  } else {
    leg.stream = nullptr;
  }
  may_have_run_ = may_have_run_ || !says_not_sent(head, *route_);
  running_[leg.attempt] = nullptr;
  if (grpc_ && head.has_body && head.status == 200) {
    commit(leg);
    return;
  }
  call_->attempt_ended(leg.attempt, {.verdict = judge(head, *route_)}, now());
  drive();

  if (phase_ == Phase::calling) {
    held_.head = head;
    held_.head.reason = held_.reason.assign(head.reason);
    held_.fields.assign(head.fields);
    held_.head.fields = held_.fields.view();
    answer_ = &held_.head;
  }
}

void Exchange::take_answer_body(std::string_view bytes) {
  if (commitment_) {
    commitment_->has_body = true;
  }
  if (phase_ == Phase::relaying) {
    relay_body(bytes);
    answer_leg_->stream->pause(client_->congested());
  } else {
    held_.body.add(bytes);
    answer_leg_->stream->pause(held_.body.total() > most_held_back);
  }
}

void Exchange::take_answer_end(http::Fields trailers) {
  std::exchange(answer_leg_, nullptr)->stream = nullptr;
  if (commitment_) {
    settle(judge_grpc(trailers, *route_));
  }
  if (phase_ == Phase::relaying) {
    relay_end(trailers);
  } else {
    held_.body.end(trailers);
  }
}

void Exchange::take_failure(Leg& leg, http::Failure why) {
  const bool sent = std::exchange(leg.stream, nullptr)->sent();
  const bool had_answered = &leg == answer_leg_;
  if (had_answered) {
    answer_leg_ = nullptr;
  }
  if (phase_ == Phase::relaying) {
    grpc_ ? cut_stream(leg, why) : retire().abort();
    return;
  }
  const engine::Report report = judge(why, sent, sends_ < route_->upstream.cluster->size());
  if (!report.refusal) {
    drop_answer();
    failure_ = why;
  }
  if (!had_answered) {
    may_have_run_ = may_have_run_ || sent;
    running_[leg.attempt] = nullptr;
    call_->attempt_ended(leg.attempt, report, now());
    drive();
  }
}

void Exchange::drop_answer() {
  if (answer_leg_ != nullptr) {
    std::exchange(std::exchange(answer_leg_, nullptr)->stream, nullptr)->abort();
  }
  answer_ = nullptr;
  failure_.reset();
  held_.body.clear();
}

// To the client

void Exchange::conclude() {
  if (call_->succeeded()) {
    relay_head({.may_have_run = may_have_run_});
    return;
  }
  if (!call_->answered()) {
    drop_answer();
  }
  // The engine takes any attempt that began for one that may have run; the sockets know better.
  Error error = call_->error();
  error.may_have_run = error.may_have_run && may_have_run_;
  if (fall_back(error)) {
    return;
  }
  if (answer_ != nullptr) {
    relay_head({.retries_spent = error.retries_spent, .may_have_run = may_have_run_});
    return;
  }
  const Problem problem = problem_of(error, failure_);
  const auto quota = problem.status == 429 ? route_->guard.quota(terms_, now()) : std::nullopt;
  lane_.replies.fail(retire(), problem, error, quota);
}

bool Exchange::fall_back(const Error& error) {
  const auto& fallback = route_->config.fallback;
  const bool rate_limited = answer_ != nullptr && answer_->status == 429;
  if (!fallback || grpc_ || rate_limited || !engine::may_fall_back(error)) {
    return false;
  }
  if (fallback->stale) {
    if (const auto answer = lane_.topology->stale->find(question(), *fallback->stale, now())) {
      route_->state->traffic.add_fallback(lane_.number);
      lane_.replies.fall_back(retire(), *answer, now());
      return true;
    }
  }
  if (fallback->reply) {
    route_->state->traffic.add_fallback(lane_.number);
    lane_.replies.fall_back(retire(), *fallback->reply);
  }
  return fallback->reply.has_value();
}

void Exchange::relay_head(const Remarks& remarks) {
  phase_ = Phase::relaying;
  const http::ResponseHead head = lane_.forwarding.response(*answer_, *route_, remarks);
  if (const auto& fallback = route_->config.fallback; fallback && fallback->stale) {
    recording_ = lane_.topology->stale->observe(question(), head, now());
  }
  client_->send_head(head);
  relay_body(held_.body.kept());
  if (answer_leg_ == nullptr) {
    relay_end(held_.body.complete() ? held_.body.trailers() : http::Fields{});
    return;
  }
  answer_leg_->stream->pause(client_->congested());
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
  const http::Fields passed = lane_.forwarding.trailers(trailers, *route_);
  retire().send_end(passed);
}

Question Exchange::question() const {
  return {client_->request(), client_->peer(), route_->config, route_->upstream.config,
          route_->state->serial};
}

}  // namespace seawall::proxy
