// A function that a thread pool owns, with its type erased.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <tuple>
#include <utility>

#include <seawall/detail/attempt_result.hpp>

namespace seawall::detail {

/// One run of a function.
class Task {
 public:
  virtual ~Task() = default;
  virtual Verdict run(const Attempt& attempt) = 0;
};

template <class T>
class TaskOf : public Task {
 public:
  /// `task` is a `TaskOf<T>` that has ended, or null if the call ended without an answer.
  static Result<T> finish(Task* task, Ending&& ending) {
    if (task == nullptr) {
      return std::move(ending.error);
    }
    return std::move(static_cast<TaskOf*>(task)->result_).finish(std::move(ending));
  }

 protected:
  AttemptResult<T> result_;
};

template <class Function, class... Classifiers>
class FunctionTask final : public TaskOf<ValueOf<Function>> {
 public:
  explicit FunctionTask(std::shared_ptr<Function> function, const Classifiers&... classifiers)
      : function_(std::move(function)), classifiers_(classifiers...) {}

  Verdict run(const Attempt& attempt) override {
    const auto run_with = [this, &attempt](const auto&... classifiers) {
      return this->result_.run(*function_, attempt, classifiers...);
    };
    return std::apply(run_with, classifiers_);
  }

 private:
  std::shared_ptr<Function> function_;
  std::tuple<std::decay_t<const Classifiers>...> classifiers_;
};

/// How a call on a pool ended, and the task that has its answer, if any has.
struct TaskEnding {
  Ending ending{};
  std::shared_ptr<Task> task{};
};

using MakeTask = std::function<std::shared_ptr<Task>()>;

/// What a pool has been given, as its caller sees it. Thread-safe.
class Submission {
 public:
  virtual ~Submission() = default;

  [[nodiscard]] virtual bool ready() = 0;
  [[nodiscard]] virtual TaskEnding wait() = 0;
  virtual void cancel() = 0;
};

/// What a call is to its fan-out.
struct BranchRole {
  bool optional = false;
  /// Is asked to stop as soon as the call has failed.
  std::stop_source stopped_by_failure{std::nostopstate};
};

}  // namespace seawall::detail
