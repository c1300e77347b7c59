// Something to serve when a call fails, marked for what it is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <seawall/detail/last_good_store.hpp>
#include <seawall/guard.hpp>

namespace seawall {

namespace detail {
/// In the metrics of the operation that `error` came from.
void count_fallback(const Error& error) noexcept;
}  // namespace detail

/// Where a value came from.
enum class Source : std::uint8_t {
  live,        ///< The call itself.
  stale,       ///< An earlier call.
  substitute,  ///< The value or function given to `fall_back`.
};

/// A `Result` whose value may be a fallback.
template <class T>
class [[nodiscard]] Served {
 public:
  using value_type = T;

  Served(Result<T> result) : result_(std::move(result)), error_(result_.error()) {}
  /// A value that stands in for `error`.
  Served(T value, Error error, Source source, Duration age = {})
      : result_(std::move(value)), error_(std::move(error)), source_(source), age_(age) {}

  /// Whether there is a value, degraded or not.
  [[nodiscard]] bool ok() const noexcept { return result_.ok(); }
  explicit operator bool() const noexcept { return ok(); }

  [[nodiscard]] bool degraded() const noexcept { return source_ != Source::live; }
  [[nodiscard]] Source source() const noexcept { return source_; }
  /// How long ago a stale value was fetched. Zero for any other.
  [[nodiscard]] Duration age() const noexcept { return age_; }

  /// Whether the call failed, is not safe to repeat, and may have had its effect all the same.
  [[nodiscard]] bool outcome_unknown() const noexcept { return error_.outcome_unknown(); }

  /// Why the call failed. Meaningful if the result is `degraded()`, or not `ok()`.
  [[nodiscard]] const Error& error() const noexcept { return error_; }

  /// Without a value, these throw as those of `Result` do.
  [[nodiscard]] T& value() & { return result_.value(); }
  [[nodiscard]] const T& value() const& { return result_.value(); }
  [[nodiscard]] T&& value() && { return std::move(result_).value(); }
  [[nodiscard]] T& operator*() & { return value(); }
  [[nodiscard]] const T& operator*() const& { return value(); }
  [[nodiscard]] T&& operator*() && { return std::move(value()); }
  [[nodiscard]] T* operator->() { return &value(); }
  [[nodiscard]] const T* operator->() const { return &value(); }

  /// The value, or `other` if there is none.
  template <class Other = T>
  [[nodiscard]] T value_or(Other&& other) const& {
    return result_.value_or(std::forward<Other>(other));
  }
  template <class Other = T>
  [[nodiscard]] T value_or(Other&& other) && {
    return std::move(result_).value_or(std::forward<Other>(other));
  }

  /// The value or, without one, the failure that this caller's last attempt returned, if any.
  [[nodiscard]] const T* returned() const noexcept { return result_.returned(); }

 private:
  Result<T> result_;
  Error error_;
  Source source_ = Source::live;
  Duration age_{};
};

/// Puts `substitute` in the place of any error, so the result always has a value. It is a value, or
/// a function that takes the `Error` or nothing and is called only when needed. What it throws is
/// not caught. After a write, ask `outcome_unknown()`.
template <class T, class Substitute = T>
Served<T> fall_back(Served<T> served, Substitute&& substitute) {
  if (served) {
    return served;
  }
  const auto make = [&]() -> T {
    if constexpr (std::is_invocable_r_v<T, Substitute, const Error&>) {
      return std::forward<Substitute>(substitute)(served.error());
    } else if constexpr (std::is_invocable_r_v<T, Substitute>) {
      return std::forward<Substitute>(substitute)();
    } else {
      return std::forward<Substitute>(substitute);
    }
  };
  T value = make();
  detail::count_fallback(served.error());
  return {std::move(value), served.error(), Source::substitute};
}

template <class T, class Substitute = T>
Served<T> fall_back(Result<T> result, Substitute&& substitute) {
  return fall_back(Served<T>{std::move(result)}, std::forward<Substitute>(substitute));
}

struct LastGoodOptions {
  /// An older value is not served.
  DurationOption max_age = std::chrono::minutes{10};
  /// Keys remembered at once; the one used least recently goes first. A key of more than 4096 bytes
  /// is never remembered.
  int max_keys = 10'000;
  /// It must be the clock of the guards that it is used with.
  Clock clock{};
};

/// Remembers each key's last good value, to serve when a later call fails. It is not a cache: every
/// call asks the dependency. Repeatable calls for one key that overlap share one answer, so the key
/// must hold all that the answer depends on, the user included. No old value is served for a rate
/// limit, a cancellation, an answer such as a 404, or a call whose outcome is unknown.
///
/// `T` must be copyable. A handle: copies share one state, and all are thread-safe.
template <class T>
class LastGood {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is out of range.
  explicit LastGood(const LastGoodOptions& options) : store_(options) {}
  LastGood() : LastGood(LastGoodOptions{}) {}

  /// `guard.call(function, options, classifiers...)`, with the last good value behind it.
  template <class Function, class... Classifiers>
  Served<T> call(std::string_view key, const Operation& guard, Function&& function,
                 const CallOptions& options = {}, const Classifiers&... classifiers) const {
    const auto load = [&](const CallOptions& terms) {
      return guard.call(function, terms, classifiers...);
    };
    return serve(key, load, options, &guard);
  }

  /// The same for any other way of calling. `load` returns a `Result<T>`, and is given `options`
  /// less the time that has been spent waiting for another caller.
  template <class Load>
  Served<T> get(std::string_view key, Load&& load, const CallOptions& options = {}) const {
    return serve(key, load, options, nullptr);
  }

  /// For when the value is known to be wrong. A call that is under way does not restore it.
  void forget(std::string_view key) const { store_.forget(key); }

 private:
  template <class Load>
  Served<T> serve(std::string_view key, Load& load, const CallOptions& options,
                  const Operation* guard) const {
    using Answer = detail::LastGoodStore::Answer;
    std::optional<Result<T>> own;
    const Answer answer = store_.get(key, options, guard, [&](const CallOptions& terms) {
      const Result<T>& result = own.emplace(load(terms));
      return result ? Answer{.value = std::make_shared<const T>(*result)}
                    : Answer{.error = result.error()};
    });
    const auto* value = static_cast<const T*>(answer.value.get());
    if (answer.error && value != nullptr) {
      if (own) {
        detail::count_fallback(*answer.error);
      }
      return {*value, *answer.error, Source::stale, answer.age};
    }
    if (own) {
      return std::move(*own);
    }
    return answer.error ? Result<T>{*answer.error} : Result<T>{*value};
  }

  detail::LastGoodStore store_;
};

}  // namespace seawall
