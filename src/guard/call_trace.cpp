#include "guard/call_trace.hpp"

#include <utility>

namespace seawall {

std::string_view to_string(AttemptKind kind) noexcept {
  constexpr std::array<std::string_view, 4> names{"first", "resend", "retry", "hedge"};
  return names[static_cast<std::size_t>(kind)];
}

namespace engine {

CallTrace::CallTrace(std::shared_ptr<CallObserver> observer, const CallStart& start)
    : observer_(std::move(observer)), now_(start.at), queued_since_(start.at) {
  observer_->call_started(start);
}

std::string_view CallTrace::start_attempt(AttemptId id, AttemptKind kind,
                                          std::string_view endpoint) {
  indexes_[id] = started_;
  return observer_->attempt_started({.at = now_,
                                     .index = started_++,
                                     .kind = kind,
                                     .endpoint = endpoint,
                                     .queued = leave_queue()});
}

void CallTrace::end_attempt(AttemptId id, const std::optional<Verdict>& verdict) {
  if (const auto index = std::exchange(indexes_[id], std::nullopt)) {
    observer_->attempt_ended({.at = now_, .index = *index, .verdict = verdict});
  }
}

void CallTrace::end(const Error* error) {
  for (AttemptId id = 0; id < max_parallel_attempts; ++id) {
    end_attempt(id, std::nullopt);
  }
  leave_queue();
  observer_->call_ended(
      {.at = now_, .error = error, .queued = queued_, .would_refuse = would_refuse_});
}

Duration CallTrace::leave_queue() noexcept {
  const Duration waited = between(std::exchange(queued_since_, never), now_);
  queued_ += waited;
  return waited;
}

}  // namespace engine
}  // namespace seawall
