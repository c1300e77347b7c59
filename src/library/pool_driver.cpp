#include "library/pool_driver.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"

namespace seawall::library {

using detail::Job;

PoolDriver::PoolDriver(JobQueue& queue, const Operation& guard, const CallOptions& options,
                       const detail::MakeTask& make_task, engine::WakerSource& wakers,
                       bool optional)
    : queue_(queue),
      guard_(guard),
      options_(options),
      make_task_(make_task),
      wakers_(wakers),
      clock_(detail::Access::clock(guard)),
      optional_(optional),
      now_(clock_.now()),
      call_(*detail::Access::route(guard), make_hedgeable_request(options, clock_, now_), wakers,
            now_) {}

PoolDriver::~PoolDriver() {
  for (engine::AttemptId id = 0; id < engine::max_parallel_attempts; ++id) {
    abandon(id);
  }
}

engine::CallStep PoolDriver::advance(bool cancelled) {
  using Kind = engine::CallStep::Kind;
  while (true) {
    now_ = clock_.now();
    if (cancelled || (options_.parent && options_.parent->stop.stop_requested())) {
      call_.cancel(now_);
    }
    // The pool goes first: it knows whether an attempt that is out of time ever started.
    const bool reported = report_one();
    engine::CallStep step = call_.next(now_);
    for (; step.kind == Kind::cancel; step = call_.next(now_)) {
      abandon(step.attempt);
    }
    if (step.kind == Kind::send) {
      send(step.attempt);
    } else if (step.kind == Kind::finish || !reported) {
      step.queued = step.queued || has_attempt_on_pool();
      return step;
    }
  }
}

bool PoolDriver::has_attempt_on_pool() const noexcept {
  return std::ranges::any_of(jobs_, [](const auto& job) { return job != nullptr; });
}

detail::TaskEnding PoolDriver::ending() const {
  return {.ending = ending_of(call_, guard_), .task = call_.answered() ? answer_ : nullptr};
}

void PoolDriver::send(engine::AttemptId id) {
  const Attempt attempt = make_attempt(call_.plan(id), options_, {}, now_);
  auto job = std::make_shared<Job>();
  job->task = make_task_();
  job->context = attempt.context();
  job->endpoint = attempt.endpoint();
  job->traceparent = attempt.traceparent();
  job->under_pressure = attempt.under_pressure();
  job->optional = optional_;
  const bool queued = queue_.add(job);
  // The wait for a thread is not the dependency's slowness.
  call_.set_waiting_on_caller(id, queued, now_);
  jobs_.at(id) = std::move(job);
}

void PoolDriver::abandon(engine::AttemptId id) {
  if (const auto job = std::exchange(jobs_.at(id), nullptr)) {
    queue_.cancel(job);
  }
}

bool PoolDriver::report_one() {
  for (engine::AttemptId id = 0; id < engine::max_parallel_attempts; ++id) {
    const auto& job = jobs_.at(id);
    if (const auto end = job ? queue_.poll(*job, wakers_.waker(), now_) : std::nullopt) {
      report(id, *end);
      return true;
    }
  }
  return false;
}

void PoolDriver::report(engine::AttemptId id, const Job::End& end) {
  const auto job = std::exchange(jobs_.at(id), nullptr);
  if (end.exception) {
    std::rethrow_exception(end.exception);
  }
  if (end.started) {
    call_.set_waiting_on_caller(id, false, std::min(*end.started, now_));
  }
  switch (end.status) {
    case Job::Status::returned:
      answer_ = job->task;
      call_.attempt_ended(id, {.verdict = end.verdict}, now_);
      break;
    case Job::Status::timed_out:
      answer_ = nullptr;
      call_.attempt_ended(id, {.verdict = {.outcome = Outcome::timeout}}, now_);
      break;
    case Job::Status::no_room:
    case Job::Status::expired:
      call_.attempt_ended(id, {.refusal = Reason::bulkhead_full}, now_);
      break;
    case Job::Status::cancelled:
      if (!end.started) {
        call_.attempt_ended(id, {.refusal = Reason::cancelled}, now_);
      }
      call_.cancel(now_);
      break;
  }
}

detail::TaskEnding drive_on_pool(JobQueue& queue, const Operation& guard,
                                 const CallOptions& options, const detail::MakeTask& make_task) {
  const std::stop_token stop = stop_of(options);
  BlockingWaiter waiter;
  PoolDriver driver{queue, guard, options, make_task, waiter, false};
  while (true) {
    const engine::CallStep step = driver.advance(false);
    if (step.kind == engine::CallStep::Kind::finish) {
      return driver.ending();
    }
    std::ignore = waiter.block(driver.call(), step, detail::Access::clock(guard), stop);
  }
}

}  // namespace seawall::library
