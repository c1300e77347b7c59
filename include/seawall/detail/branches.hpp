// What the fan-outs for threads and for coroutines share.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <seawall/detail/recycled.hpp>
#include <seawall/detail/task.hpp>
#include <seawall/fallback.hpp>
#include <seawall/guard.hpp>

namespace seawall::detail {

/// One call of a fan-out, whatever it returns.
class AnyBranch {
 public:
  virtual ~AnyBranch() = default;

  /// Takes the call's result, waiting for it if it has to. Answers the error, or null if none.
  virtual const Error* collect() = 0;
};

/// `R` is a `Result` or a `Served`.
template <class R>
class BranchOf : public AnyBranch {
 public:
  std::optional<R> result;
};

template <class Take>
class TakenBranch final : public BranchOf<std::invoke_result_t<Take&>> {
 public:
  explicit TakenBranch(Take take) : take_(std::move(take)) {}

  const Error* collect() override {
    const auto& taken = this->result.emplace((*take_)());
    take_.reset();
    if constexpr (requires { taken.degraded(); }) {
      return taken.degraded() ? &taken.error() : nullptr;
    } else {
      return taken.ok() ? nullptr : &taken.error();
    }
  }

 private:
  std::optional<Take> take_;
};

[[noreturn]] void raise_not_collected();

/// The calls of one fan-out. It cancels them when it is destroyed.
class Branches {
 public:
  Branches(const std::optional<Context>& parent, Duration deadline);
  Branches(const Branches&) = delete;
  Branches& operator=(const Branches&) = delete;
  ~Branches() { stop_.request_stop(); }

  /// Puts a call's `options` under the fan-out's deadline and stop token.
  [[nodiscard]] CallOptions terms(const Operation& guard, const CallOptions& options,
                                  bool optional);
  [[nodiscard]] BranchRole role(bool optional) const;
  [[nodiscard]] const std::stop_source& stop_source() const noexcept { return stop_; }

  /// `call.get()` gives the `Result` of a call that has begun with `options`.
  template <class Call>
  auto add(Call call, const CallOptions& options, bool optional) {
    return keep([call = std::move(call)]() mutable { return call.get(); }, options, optional);
  }

  template <class Call, class Substitute>
  auto add_with_substitute(Call call, const CallOptions& options, Substitute substitute) {
    auto take = [call = std::move(call), substitute = std::move(substitute)]() mutable {
      return fall_back(call.get(), std::move(substitute));
    };
    return keep(std::move(take), options, true);
  }

  /// Collects every call that has been added since the last time.
  [[nodiscard]] Result<void> collect();

 private:
  struct Entry {
    std::shared_ptr<AnyBranch> branch;
    bool optional;
    bool repeatable;
  };

  struct Stopper {
    std::stop_source* source;
    void operator()() const noexcept { std::stop_source{*source}.request_stop(); }
  };

  template <class Take>
  std::shared_ptr<BranchOf<std::invoke_result_t<Take&>>> keep(Take take, const CallOptions& options,
                                                              bool optional) {
    auto branch = make_recycled<TakenBranch<Take>>(std::move(take));
    entries_.push_back({branch, optional, options.repeatable});
    return branch;
  }

  Context context_;
  /// Unset once the first call has turned it into the deadline of `context_`.
  std::optional<Duration> span_;
  std::stop_source stop_;
  std::stop_callback<Stopper> on_parent_stop_;
  std::vector<Entry> entries_;
  std::optional<Error> failure_;
  /// Whether a call that is not safe to repeat may have run.
  bool wrote_ = false;
};

}  // namespace seawall::detail
