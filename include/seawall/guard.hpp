// Protects the calls to one dependency.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <seawall/classify.hpp>
#include <seawall/context.hpp>
#include <seawall/detail/attempt_result.hpp>
#include <seawall/options.hpp>
#include <seawall/permit.hpp>
#include <seawall/result.hpp>
#include <seawall/stats.hpp>
#include <seawall/text.hpp>

namespace seawall {

namespace engine {
class Route;
}

struct CallOptions {
  /// The work that this call is part of. Its deadline, criticality, attempt number, stop token and
  /// caller are inherited.
  std::optional<Context> parent{};
  /// Whether running twice is harmless. If not, only an attempt that was never sent is retried.
  bool repeatable = false;
  /// Replaces the parent's.
  std::optional<Criticality> criticality{};
  /// Shortens the guard's and the parent's.
  TimeLimit deadline = off;
  /// The tenant or user that makes the call. Per-key limits count the call under it, and an
  /// overloaded dependency is shared fairly between keys. Left empty, it is the parent's caller.
  Text key{};
  /// What the call costs in rate-limit permits. At least 1.
  int weight = 1;
};

class Operation;

namespace detail {
[[nodiscard]] inline const SharedClassifiers& classifiers_of(const Operation& operation) noexcept;
}

/// One kind of call to a dependency, with a latency, a deadline and limits of its own. A handle:
/// copies share one state, and all are thread-safe.
class Operation {
 public:
  /// Runs `function` on this thread, once or more, or refuses to. It takes a `const Attempt&` or
  /// nothing, and may return anything movable or throw. Nothing can interrupt it, so it should give
  /// its client `Attempt::timeout_ms()`. A late answer is returned, and counts as a timeout.
  ///
  /// `classifiers` are any number of `catching<E>(...)`, and at most one function from the returned
  /// value to an `Outcome` or a `Verdict`. The rest is left to those of `with_classifiers`, and
  /// then to `DefaultClassifier`.
  template <class Function, class... Classifiers>
  Result<detail::ValueOf<Function>> call(Function&& function, const CallOptions& options = {},
                                         const Classifiers&... classifiers) const {
    detail::AttemptResult<detail::ValueOf<Function>> last;
    auto attempt_once = [&](const Attempt& attempt) {
      return last.run(function, attempt, classifiers..., classifiers_);
    };
    const auto erased = [](void* target, const Attempt& attempt) {
      return (*static_cast<decltype(attempt_once)*>(target))(attempt);
    };
    return std::move(last).finish(run(options, erased, &attempt_once));
  }

  /// Another handle to this operation, whose calls all have these classifiers in place of this
  /// handle's. Each is a `catching<E>(...)`, or a function for one exact type of returned value.
  /// That function may take the usual `Verdict` as well. Calls on any thread share them.
  template <class... Classifiers>
  [[nodiscard]] Operation with_classifiers(Classifiers... classifiers) const {
    Operation handle = *this;
    handle.classifiers_ = std::make_shared<detail::GuardClassifiers>(std::move(classifiers)...);
    return handle;
  }

  /// Admits one attempt, for the caller to make and settle. Nothing is retried. `acquire` blocks
  /// while the call queues or is paced; `try_acquire` refuses instead.
  [[nodiscard]] Result<Permit> acquire(const CallOptions& options = {}) const;
  [[nodiscard]] Result<Permit> try_acquire(const CallOptions& options = {}) const;

  /// Whether the dependency is overloaded, or a limit is nearly full. This comes before anything is
  /// shed, so it is the time to ask for less.
  [[nodiscard]] bool under_pressure() const;

  /// Replaces every option but the name. Throws as the constructor of `Guard` does.
  void reconfigure(const OperationOptions& options) const;

 private:
  friend class Guard;
  friend struct detail::Access;
  friend const detail::SharedClassifiers& detail::classifiers_of(const Operation&) noexcept;

  Operation(std::shared_ptr<engine::Route> route, Clock clock);

  detail::Ending run(const CallOptions& options, Verdict (*attempt_once)(void*, const Attempt&),
                     void* target) const;
  [[nodiscard]] Result<Permit> admit(const CallOptions& options, bool can_wait) const;

  std::shared_ptr<engine::Route> route_;
  Clock clock_;
  std::shared_ptr<const detail::Origin> origin_;
  detail::SharedClassifiers classifiers_;
};

inline const detail::SharedClassifiers& detail::classifiers_of(
    const Operation& operation) noexcept {
  return operation.classifiers_;
}

/// The breaker, budget, limits and replicas of one dependency. Make one and keep it: what it learns
/// is what protects. It is also the `Operation` for calls that need none of their own.
class Guard : public Operation {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is out of range.
  explicit Guard(const GuardOptions& options);
  Guard() : Guard(GuardOptions{}) {}

  /// As for an operation. The operations that the new handle makes have its classifiers too.
  template <class... Classifiers>
  [[nodiscard]] Guard with_classifiers(Classifiers... classifiers) const {
    Guard handle = *this;
    handle.classifiers_ = std::make_shared<detail::GuardClassifiers>(std::move(classifiers)...);
    return handle;
  }

  /// A new operation that shares this guard's protection. Keep it too.
  [[nodiscard]] Operation operation(const OperationOptions& options) const;

  [[nodiscard]] GuardOptions options() const;

  /// Replaces every option but the clock, while calls are under way. What has been learned is kept.
  /// Overrides that were set through `Operation::reconfigure` on this handle are dropped. If it
  /// throws, nothing has changed.
  void reconfigure(const GuardOptions& options) const;

  /// Reports a health check of the endpoint with this address. Report the failed ones too: they
  /// show that the silence is the replica's, and not a pause of the checker.
  void report_health(std::string_view address, bool passed) const;

  /// Reports that the event loop which settles this guard's permits is `lag` behind, before it
  /// settles those that were held up. That time is then not taken for the dependency's.
  void report_lag(Duration lag) const;

  [[nodiscard]] Stats stats() const;
};

}  // namespace seawall
