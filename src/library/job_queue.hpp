// The bookkeeping of a thread pool: which jobs wait, which run, and how each one ended.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include <seawall/thread_pool.hpp>

#include "library/fork.hpp"
#include "library/parker.hpp"

namespace seawall {
namespace library {
class JobQueue;
}

namespace detail {
struct Job;
}

/// One task, from its submission on. Its caller may be told of an end long before the task returns.
struct detail::Job {
  enum class Status : std::uint8_t { returned, no_room, expired, timed_out, cancelled };

  struct End {
    Status status = Status::returned;
    /// Unset if the task never started.
    std::optional<TimePoint> started{};
    /// For `returned`.
    Verdict verdict{};
    /// What a classifier threw.
    std::exception_ptr exception{};
  };

  std::shared_ptr<library::JobQueue> queue{};
  std::shared_ptr<Task> task{};
  /// Its `stop` is replaced by that of `stopper`.
  Context context{};
  std::string endpoint{};
  std::string traceparent{};
  bool under_pressure = false;
  /// Its caller can do without it, so it leaves some of the threads to other jobs.
  bool optional = false;
  std::stop_source stopper{};

  // The queue's lock guards these.
  End end{};
  bool ended = false;
  std::shared_ptr<engine::Waker> waker{};
  std::list<std::shared_ptr<Job>>::iterator place{};
  std::multimap<TimePoint, std::shared_ptr<Job>>::iterator deadline_entry{};

  /// Last, so that it is deregistered before anything that it uses is destroyed.
  std::optional<std::stop_callback<std::function<void()>>> on_parent_stop{};
};

namespace library {

/// Starts no thread. Thread-safe; users' code, destructors and stop callbacks included, never runs
/// under its lock. In a child of `fork` only `poll` and `cancel` may be called.
class JobQueue {
 public:
  using Job = detail::Job;
  using JobPtr = std::shared_ptr<Job>;

  explicit JobQueue(const ThreadPoolOptions& options) : options_(options) {}

  [[nodiscard]] const ThreadPoolOptions& options() const noexcept { return options_; }

  /// Ends the job at once if there is no room for it. Answers whether it has to wait for a busy
  /// thread.
  bool add(const JobPtr& job);
  void cancel(const JobPtr& job);
  /// Cancels every job, now and from now on.
  void close();

  /// How the job ended, as of `now`. If it has not, `waker` is woken when it does.
  [[nodiscard]] std::optional<Job::End> poll(Job& job, std::shared_ptr<engine::Waker> waker,
                                             TimePoint now);

  /// For workers: blocks until there may be a job to start, and answers false once closed.
  [[nodiscard]] bool await_work();
  /// Null if no job may start. The job holds its slot until `finish`.
  [[nodiscard]] JobPtr start();
  void finish(const JobPtr& job, const Verdict& verdict, std::exception_ptr exception = {});

  /// Ends jobs at their deadlines even if nobody polls them. Returns once closed.
  void enforce_deadlines();

  [[nodiscard]] ThreadPoolStats stats();

 private:
  class Change;

  /// The jobs that are optional, or those that are not.
  struct Lane {
    std::list<JobPtr> waiting;
    int running = 0;

    [[nodiscard]] int held() const noexcept { return running + static_cast<int>(waiting.size()); }
  };

  [[nodiscard]] Lane& lane_of(const Job& job) noexcept {
    return job.optional ? optional_ : required_;
  }
  /// The lane whose oldest job is the next to start, or null if none may.
  [[nodiscard]] Lane* next_lane() noexcept;
  [[nodiscard]] int optional_threads() const noexcept;

  ThreadPoolOptions options_;
  std::mutex mutex_;
  std::condition_variable work_;
  Lane required_;
  Lane optional_;
  /// Every job that has not ended, by its deadline.
  std::multimap<TimePoint, JobPtr> deadlines_;
  bool closed_ = false;
  Parker deadline_thread_;
  TimePoint deadline_thread_due_ = TimePoint::max();
  OwningProcess process_;
  AtFork at_fork_{mutex_};
};

}  // namespace library
}  // namespace seawall
