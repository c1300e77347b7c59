// The driver that runs a guarded call's attempts on a thread pool.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "guard/call.hpp"
#include "library/job_queue.hpp"

namespace seawall::library {

/// Never blocks, and never waits for an attempt that has been given up. One thread at a time may
/// use it. What its constructor is given must outlive it.
class PoolDriver {
 public:
  /// `wakers` gives the waker for the guard's queues and for the end of each attempt.
  PoolDriver(JobQueue& queue, const Operation& guard, const CallOptions& options,
             const detail::MakeTask& make_task, engine::WakerSource& wakers, bool optional);
  PoolDriver(const PoolDriver&) = delete;
  PoolDriver& operator=(const PoolDriver&) = delete;
  ~PoolDriver();

  /// Does all that is due, and answers `wait` or `finish`. A wait is `queued` unless only time can
  /// end it. Throws what a classifier threw.
  [[nodiscard]] engine::CallStep advance(bool cancelled);

  [[nodiscard]] engine::Call& call() noexcept { return call_; }
  [[nodiscard]] bool has_attempt_on_pool() const noexcept;

  /// After `finish`.
  [[nodiscard]] detail::TaskEnding ending() const;

 private:
  void send(engine::AttemptId id);
  void abandon(engine::AttemptId id);
  bool report_one();
  void report(engine::AttemptId id, const detail::Job::End& end);

  JobQueue& queue_;
  const Operation& guard_;
  const CallOptions& options_;
  const detail::MakeTask& make_task_;
  engine::WakerSource& wakers_;
  const Clock& clock_;
  bool optional_;
  TimePoint now_;
  engine::Call call_;
  std::array<JobQueue::JobPtr, engine::max_parallel_attempts> jobs_;
  /// The task of the attempt that ended last, if it returned.
  std::shared_ptr<detail::Task> answer_;
};

/// Blocks this thread for the life of the call.
[[nodiscard]] detail::TaskEnding drive_on_pool(JobQueue& queue, const Operation& guard,
                                               const CallOptions& options,
                                               const detail::MakeTask& make_task);

}  // namespace seawall::library
