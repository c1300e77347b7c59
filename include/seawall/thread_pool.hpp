// A bulkhead of threads, for blocking code that cannot be trusted to keep a deadline.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <seawall/detail/task.hpp>
#include <seawall/guard.hpp>

namespace seawall {

struct ThreadPoolOptions {
  /// Tasks that run at once. The threads start with the pool.
  int threads = 8;
  /// Tasks that may wait for a thread, oldest first. More are refused as `bulkhead_full`.
  int queue = 64;
  /// The longest that a task without a guard may take, queueing included. A call can shorten it.
  UsualDeadline deadline = std::chrono::seconds{30};
  /// It must be the clock of any guard that is used with the pool.
  Clock clock{};
};

struct ThreadPoolStats {
  /// Threads that are busy, those with an abandoned task included.
  int running = 0;
  /// Tasks that timed out or were cancelled, and have not returned yet.
  int abandoned = 0;
  int queued = 0;
};

/// The result of a task, some time later. It may outlive its pool, and destroying it neither blocks
/// nor cancels. `ready` and `cancel` may be called from any thread, also during `get`.
template <class T>
class Future {
 public:
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  /// Whether `get` would return at once.
  [[nodiscard]] bool ready() const { return submission_->ready(); }

  /// Blocks until the task ends, is cancelled or reaches its deadline. Call it once: it moves the
  /// value out.
  Result<T> get() {
    auto [ending, task] = submission_->wait();
    return detail::TaskOf<T>::finish(task.get(), std::move(ending));
  }

  /// A queued task never starts, and a running one is asked to stop. One that has ended keeps its
  /// result.
  void cancel() const { submission_->cancel(); }

 private:
  friend class ThreadPool;
  explicit Future(std::shared_ptr<detail::Submission> submission) noexcept
      : submission_(std::move(submission)) {}

  std::shared_ptr<detail::Submission> submission_;
};

/// Runs functions on its own threads, and releases their callers on time whatever they do.
///
/// Functions and classifiers are those of `Operation::call`. A function may still be running after
/// its caller has gone, so it must own all that it uses: capture by value. It is asked to give up
/// through `Attempt::context().stop`, and keeps its thread until it returns. Thread-safe.
///
/// Its threads block the process's signals. A child of `fork` starts its own when it first needs
/// them, and there the tasks that it inherited are `cancelled`.
class ThreadPool {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is out of range.
  explicit ThreadPool(const ThreadPoolOptions& options);
  ThreadPool() : ThreadPool(ThreadPoolOptions{}) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Shuts down, and waits for the tasks that are running. No task may destroy its own pool.
  ~ThreadPool();

  /// Queues one run of `function`, and never blocks. A refusal is a future that is ready.
  template <class Function, class... Classifiers>
  requires(!std::is_base_of_v<Operation, Function>) Future<detail::ValueOf<Function>> submit(
      Function function, const CallOptions& options = {}, const Classifiers&... classifiers) {
    auto task = std::make_shared<detail::FunctionTask<Function, Classifiers...>>(
        std::make_shared<Function>(std::move(function)), classifiers...);
    return Future<detail::ValueOf<Function>>{enqueue(std::move(task), options)};
  }

  /// `submit`, then `get`.
  template <class Function, class... Classifiers>
  requires(!std::is_base_of_v<Operation, Function>) auto call(Function function,
                                                              const CallOptions& options = {},
                                                              const Classifiers&... classifiers) {
    return submit(std::move(function), options, classifiers...).get();
  }

  /// `guard.call`, with each attempt on the pool, so that timeouts are enforced and hedges are
  /// possible. Attempts may overlap, so `function` is called as const and must be thread-safe. An
  /// attempt that gets no thread in time is refused as `bulkhead_full`, and blames no dependency.
  template <class Function, class... Classifiers>
  Result<detail::ValueOf<const Function>> call(const Operation& guard, Function function,
                                               const CallOptions& options = {},
                                               const Classifiers&... classifiers) {
    auto [ending, task] =
        drive(guard, options, task_maker(guard, std::move(function), classifiers...));
    return detail::TaskOf<detail::ValueOf<const Function>>::finish(task.get(), std::move(ending));
  }

  /// Begins that call, and never blocks. While it queues in the guard or backs off it holds no
  /// thread. What a classifier throws becomes the error of its result.
  template <class Function, class... Classifiers>
  Future<detail::ValueOf<const Function>> submit(const Operation& guard, Function function,
                                                 const CallOptions& options = {},
                                                 const Classifiers&... classifiers) {
    return submit_as({}, guard, std::move(function), options, classifiers...);
  }

  /// Cancels every task, now and from now on, and does not wait for any.
  void shutdown();

  [[nodiscard]] ThreadPoolStats stats() const;

 private:
  friend class FanOut;
  struct State;

  template <class Function, class... Classifiers>
  static detail::MakeTask task_maker(const Operation& guard, Function function,
                                     const Classifiers&... classifiers) {
    using Task = detail::FunctionTask<const Function, std::decay_t<const Classifiers>...,
                                      detail::SharedClassifiers>;
    return [shared = std::make_shared<const Function>(std::move(function)), ... own = classifiers,
            of_guard = detail::classifiers_of(guard)] {
      return std::make_shared<Task>(shared, own..., of_guard);
    };
  }

  template <class Function, class... Classifiers>
  Future<detail::ValueOf<const Function>> submit_as(detail::BranchRole role, const Operation& guard,
                                                    Function function, const CallOptions& options,
                                                    const Classifiers&... classifiers) {
    return Future<detail::ValueOf<const Function>>{start(
        std::move(role), guard, options, task_maker(guard, std::move(function), classifiers...))};
  }

  std::shared_ptr<detail::Submission> enqueue(std::shared_ptr<detail::Task> task,
                                              const CallOptions& options);
  detail::TaskEnding drive(const Operation& guard, const CallOptions& options,
                           const detail::MakeTask& make_task);
  std::shared_ptr<detail::Submission> start(detail::BranchRole role, const Operation& guard,
                                            const CallOptions& options, detail::MakeTask make_task);

  std::unique_ptr<State> state_;
};

}  // namespace seawall
