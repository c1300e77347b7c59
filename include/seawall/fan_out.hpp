// Several guarded calls at once, under one deadline.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <seawall/detail/branches.hpp>
#include <seawall/fallback.hpp>
#include <seawall/thread_pool.hpp>

namespace seawall {

struct FanOutOptions {
  /// The parent of every call.
  std::optional<Context> parent{};
  /// For all of the calls together, from when the first begins. It shortens the parent's.
  TimeLimit deadline = off;
};

/// One call of a fan-out. `R` is a `Result` for a required call, and a `Served` for an optional
/// one. It may outlive the fan-out. Reading it before `wait` has returned throws
/// `std::logic_error`.
template <class R>
class Branch {
 public:
  explicit Branch(std::shared_ptr<detail::BranchOf<R>> state) noexcept : state_(std::move(state)) {}

  [[nodiscard]] R& result() const {
    if (!state_->result) {
      detail::raise_not_collected();
    }
    return *state_->result;
  }

  /// The value. An optional call always has one, and a required call has if `wait` succeeded.
  [[nodiscard]] decltype(auto) operator*() const { return result().value(); }
  [[nodiscard]] auto* operator->() const { return std::addressof(**this); }

 private:
  std::shared_ptr<detail::BranchOf<R>> state_;
};

/// Makes guarded calls side by side on a thread pool. When a required call fails, the others are
/// cancelled at once. An optional call that fails in any way is replaced by its substitute.
///
/// Functions, options and classifiers are those of `ThreadPool::submit` with a guard, so a function
/// must own all that it uses. The options have no `parent`, since the fan-out gives it.
///
/// Make one for each request, and use it on one thread. Destroying it cancels the calls that are
/// still under way, and does not wait for them.
class FanOut {
 public:
  explicit FanOut(ThreadPool& pool, const FanOutOptions& options = {})
      : pool_(pool), branches_(options.parent, options.deadline) {}

  template <class Function, class... Classifiers>
  Branch<Result<detail::ValueOf<const Function>>> required(const Operation& guard,
                                                           Function function,
                                                           const CallOptions& options = {},
                                                           const Classifiers&... classifiers) {
    return Branch{branches_.add(begin(false, guard, std::move(function), options, classifiers...),
                                options, false)};
  }

  /// `substitute` is as for `fall_back`, and is used by `wait`. The call is `sheddable` unless its
  /// options say otherwise, and leaves a quarter of the pool's threads to other calls.
  template <class Function, class Substitute = detail::ValueOf<const Function>,
            class... Classifiers>
  requires(!std::is_void_v<detail::ValueOf<const Function>>)
      Branch<Served<detail::ValueOf<const Function>>> optional(const Operation& guard,
                                                               Function function,
                                                               Substitute substitute,
                                                               const CallOptions& options = {},
                                                               const Classifiers&... classifiers) {
    return Branch{branches_.add_with_substitute(
        begin(true, guard, std::move(function), options, classifiers...), options,
        std::move(substitute))};
  }

  /// For a function that returns nothing, and so needs no substitute.
  template <class Function, class... Classifiers>
  requires std::is_void_v<detail::ValueOf<const Function>> Branch<Result<void>> optional(
      const Operation& guard, Function function, const CallOptions& options = {},
      const Classifiers&... classifiers) {
    return Branch{branches_.add(begin(true, guard, std::move(function), options, classifiers...),
                                options, true)};
  }

  /// Blocks until every call has ended, and fails with the error of the required call that failed.
  /// That error's `outcome_unknown()` is true if any call that is not repeatable may have run.
  /// More calls may follow, under the same deadline, and another `wait`.
  [[nodiscard]] Result<void> wait() { return branches_.collect(); }

 private:
  template <class Function, class... Classifiers>
  auto begin(bool optional, const Operation& guard, Function function, const CallOptions& options,
             const Classifiers&... classifiers) {
    return pool_.submit_as(branches_.role(optional), guard, std::move(function),
                           branches_.terms(guard, options, optional), classifiers...);
  }

  ThreadPool& pool_;
  detail::Branches branches_;
};

}  // namespace seawall
