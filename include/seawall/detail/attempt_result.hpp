// Runs a guarded function once, and keeps what came of it.
#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <seawall/classify.hpp>
#include <seawall/context.hpp>
#include <seawall/result.hpp>

namespace seawall::detail {

/// A guarded function may take the attempt, or nothing.
template <class Function>
decltype(auto) invoke_attempt(Function& function, const Attempt& attempt) {
  if constexpr (std::is_invocable_v<Function&, const Attempt&>) {
    return function(attempt);
  } else {
    static_assert(std::is_invocable_v<Function&>,
                  "seawall: a guarded function takes a const seawall::Attempt&, or nothing");
    return function();
  }
}

template <class Function>
using ValueOf = std::remove_cvref_t<decltype(invoke_attempt(std::declval<Function&>(),
                                                            std::declval<const Attempt&>()))>;

/// The HTTP status in what an attempt returned, in the forms that common clients have. Else 0.
template <class T>
int status_in(const T& value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return static_cast<int>(value);
  } else if constexpr (requires { requires std::is_integral_v<decltype(value.status)>; }) {
    return status_in(value.status);
  } else if constexpr (requires { requires std::is_integral_v<decltype(value.status_code)>; }) {
    return status_in(value.status_code);
  } else if constexpr (requires {
                         static_cast<bool>(value), *value;
                         requires std::is_integral_v<decltype(value->status)>;
                       }) {
    return value ? status_in(*value) : 0;
  } else {
    return 0;
  }
}

/// How the engine ended a call.
struct Ending {
  bool succeeded = false;
  /// Whether the last attempt's value or exception is the call's.
  bool answered = false;
  Error error{};
};

template <class T>
class AttemptResult {
 public:
  /// Forgets any earlier attempt. What a classifier throws is not caught.
  template <class Function, class... Classifiers>
  Verdict run(Function& function, const Attempt& attempt, const Classifiers&... classifiers) {
    forget();
    try {
      if constexpr (std::is_void_v<T>) {
        invoke_attempt(function, attempt);
      } else {
        value_.emplace(invoke_attempt(function, attempt));
      }
    } catch (...) {
      exception_ = std::current_exception();
      if (!exception_) {
        throw;  // Not a C++ exception: the thread is being cancelled.
      }
    }
    return classify(classifiers...);
  }

  /// For a driver that has run the attempt itself: it keeps what came of it, and then classifies.
  template <class... Value>
  void keep_value(Value&&... value) {
    forget();
    value_.emplace(std::forward<Value>(value)...);
  }
  void keep_exception(std::exception_ptr exception) noexcept {
    forget();
    exception_ = std::move(exception);
  }

  template <class... Classifiers>
  Verdict classify(const Classifiers&... classifiers) {
    Verdict verdict;
    if (exception_) {
      verdict = classify_exception(exception_, classifiers...);
    } else if constexpr (std::is_void_v<T>) {
      static_assert((is_catcher<Classifiers> && ...),
                    "seawall: a function that returns nothing takes only `catching` classifiers");
    } else {
      verdict = classify_value(*value_, classifiers...);
      if (verdict.outcome != Outcome::success && verdict.status == 0) {
        verdict.status = status_in(*value_);
      }
    }
    status_ = verdict.status;
    cause_ = verdict.cause;
    return verdict;
  }

  /// The call's result, given that this holds the attempt that ended last.
  Result<T> finish(Ending&& ending) && {
    if (ending.succeeded) {
      if constexpr (std::is_void_v<T>) {
        return {};
      } else {
        return std::move(*value_);
      }
    }
    if (ending.answered) {
      ending.error.exception = std::move(exception_);
      ending.error.status = status_;
      ending.error.cause = cause_;
      if constexpr (!std::is_void_v<T>) {
        if (value_) {
          return {std::move(ending.error), std::move(*value_)};
        }
      }
    }
    return std::move(ending.error);
  }

 private:
  void forget() noexcept {
    value_.reset();
    exception_ = nullptr;
    status_ = 0;
    cause_ = nullptr;
  }

  std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value_;
  std::exception_ptr exception_;
  int status_ = 0;
  const char* cause_ = nullptr;
};

}  // namespace seawall::detail
