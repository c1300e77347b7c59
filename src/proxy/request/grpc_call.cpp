#include "proxy/request/grpc_call.hpp"

namespace seawall::proxy {
namespace {

/// A response that has had no message for this long is a quiet stream, and not a slow failure.
constexpr Duration quiet_stream_after = std::chrono::seconds{30};

}  // namespace

bool has_own_time_limit(const Route& route) {
  return route.config.operation.deadline || route.upstream.config.sets_deadline ||
         route.guard.settings().attempt_timeout.get() != engine::forever;
}

// A server ends a stream when the time that it was told is up. The default deadline must not end
// every stream.
Duration GrpcCall::time_for(Duration planned, TimePoint now) const {
  const bool caller_allows_more = callers_deadline_ > engine::after(began_, route_.deadline());
  if (!caller_allows_more || has_own_time_limit(route_)) {
    return planned;
  }
  return engine::between(now, callers_deadline_);
}

// Most servers send a stream's headers only with its first message.
void GrpcCall::outlast_deadline(const UpstreamRequest& request, TimePoint now) {
  if (streams_ || has_own_time_limit(route_) || timed_out(request, now)) {
    return;
  }
  streams_ = true;
  const TimePoint idle_at = engine::after(began_, route_.config.stream_idle_timeout);
  call_.treat_as_stream(request.attempt,
                        request.ends_at != engine::never ? request.ends_at : idle_at, now);
}

TimePoint GrpcCall::watch_upload(const UpstreamRequest* request, TimePoint now) {
  if (upload_.complete() || streams_) {
    return engine::never;
  }
  if (request == nullptr || !request->waiting_on_caller || now - began_ < stream_after) {
    return now + stream_after;
  }
  streams_ = true;
  call_.treat_as_stream(request->attempt, request->ends_at, now);
  return now;
}

void GrpcCall::commit(engine::AttemptId attempt, TimePoint now) {
  call_.commit(attempt, now);
  committed_ = attempt;
  committed_at_ = now;
  has_messages_ = false;
}

TimePoint GrpcCall::proven_at() const {
  return proven_ ? engine::never
                 : committed_at_ + (has_messages_ ? stream_after : quiet_stream_after);
}

void GrpcCall::prove(TimePoint now) {
  proven_ = true;
  call_.attempt_ended(committed_.value_or(0), {}, now);
}

std::optional<GrpcCall::Ending> GrpcCall::end(Verdict verdict, TimePoint now) {
  const auto attempt = std::exchange(committed_, std::nullopt);
  if (!attempt) {
    return std::nullopt;
  }
  // Many healthy streams end by a timeout or a cancellation.
  const bool cut_off = verdict.outcome == Outcome::timeout || verdict.outcome == Outcome::ignored;
  if (cut_off && (has_messages_ || proven_)) {
    verdict = {};
  } else if (cut_off && !upload_.complete()) {
    verdict = {.outcome = Outcome::ignored};
  }
  if (!proven_) {
    call_.attempt_ended(*attempt, {.verdict = verdict}, now);
  }
  if (verdict.outcome == Outcome::success) {
    return Ending{.at = committed_at_};
  }
  if (!proven_) {
    return Ending{.error = call_.error(), .answered = call_.answered(), .at = now};
  }
  Error error{.reason = verdict.reason, .outcome = verdict.outcome};
  error.server_fault = verdict.server_fault;
  return Ending{.error = error, .at = committed_at_};
}

// A server that was told the time in whole milliseconds gives up a little early.
bool GrpcCall::timed_out(const UpstreamRequest& request, TimePoint now) {
  return now + std::chrono::milliseconds{2} >= request.ends_at;
}

}  // namespace seawall::proxy
