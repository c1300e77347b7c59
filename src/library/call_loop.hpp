// Drives the guarded calls that have been submitted to a pool, whose callers do not wait for them.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "library/fork.hpp"
#include "library/job_queue.hpp"
#include "library/parker.hpp"

namespace seawall::library {

/// A call takes its first step on its caller's thread, and the rest on the thread that runs the
/// loop. The guards' queues and deadlines bound the number of calls. Thread-safe; users' code never
/// runs under its lock.
class CallLoop : public std::enable_shared_from_this<CallLoop> {
 public:
  explicit CallLoop(std::shared_ptr<JobQueue> queue) : queue_(std::move(queue)) {}

  [[nodiscard]] std::shared_ptr<detail::Submission> start(detail::BranchRole role,
                                                          const Operation& guard,
                                                          const CallOptions& options,
                                                          detail::MakeTask make_task);

  /// Returns once the loop is closed and has no call left.
  void run();

  /// Cancels every call, now and from now on.
  void close();

 private:
  class Call;
  using Agenda = std::multimap<TimePoint, std::shared_ptr<Call>>;

  void drive(const std::shared_ptr<Call>& call);
  // These two need the lock.
  void make_due(Call& call);
  [[nodiscard]] bool may_skip_time() const;

  std::shared_ptr<JobQueue> queue_;
  std::mutex mutex_;
  /// Every call that has not ended and is not being driven, by when it is due.
  Agenda agenda_;
  bool closed_ = false;
  Parker parker_;
  OwningProcess process_;
  AtFork at_fork_{mutex_};
};

}  // namespace seawall::library
