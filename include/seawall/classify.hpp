// Turns what a guarded function returns or throws into an outcome.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <seawall/detail/status.hpp>
#include <seawall/outcome.hpp>
#include <seawall/result.hpp>

namespace seawall {

template <class T>
class Served;

namespace detail {

template <class T>
inline constexpr bool tells_of_failure =
    std::is_same_v<T, std::errc> || std::is_same_v<T, std::exception_ptr> ||
    std::is_convertible_v<const T&, std::error_code>;

/// A pair or a tuple with an error among its elements, as Asio's `as_tuple` makes.
template <class>
inline constexpr bool has_error_element = false;
template <class... Elements>
inline constexpr bool has_error_element<std::tuple<Elements...>> =
    (tells_of_failure<std::remove_cvref_t<Elements>> || ...);
template <class First, class Second>
inline constexpr bool has_error_element<std::pair<First, Second>> =
    has_error_element<std::tuple<First, Second>>;

/// The verdict on `error`, which is known to stand for a failure.
template <class E>
[[nodiscard]] Verdict judge_failure(const E& error);

/// Whether a `T` stands for work that has yet to end, as a future or an awaitable does.
template <class T>
constexpr bool is_pending() {
  constexpr bool waits = requires(T & value) { value.wait(), value.get(); };
  constexpr bool polls = requires(T & value) { value.ready(), std::move(value).get(); };
  constexpr bool awaiter = requires(T & value) { value.await_ready(); };
  constexpr bool awaitable = requires(T & value) { std::move(value).operator co_await(); };
  constexpr bool coroutine = requires { typename T::promise_type; };
  return waits || polls || awaiter || awaitable || coroutine;
}

}  // namespace detail

/// The classifier that calls use unless they are given another.
///
/// | The function | Outcome |
/// |---|---|
/// | returns an error code, or throws it as a `system_error` | by the code; most are `transient` |
/// | throws a `logic_error`, a `bad_alloc` or another fault of this process | `ignored` |
/// | throws anything else | `transient` |
/// | returns something with a `Verdict` named `verdict`, such as a `CurlReply` | that |
/// | returns a pair or a tuple with an error code or an `exception_ptr` in it | by that |
/// | returns an `expected` with an error, or something false that has `error()` | by the error |
/// | returns a status whose `ok()` is false | by gRPC's or Abseil's code; else `transient` |
/// | returns or throws the failure of another guard | that failure's, with no further retries |
/// | returns `bool` or an enumeration | does not compile: only you know which values are failures |
/// | returns a future or an awaitable | does not compile: the work has not ended yet |
/// | returns anything else, an empty `optional` or pointer included | `success` |
///
/// It never answers `not_sent`, since a function may have done other things before it failed to
/// connect.
struct DefaultClassifier {
  [[nodiscard]] Verdict operator()(const std::exception_ptr& exception) const noexcept;
  [[nodiscard]] Verdict operator()(const std::error_code& code) const noexcept;
  [[nodiscard]] Verdict operator()(const Error& error) const noexcept;

  template <class T>
  [[nodiscard]] Verdict operator()(const Result<T>& result) const noexcept {
    return result ? Verdict{} : (*this)(result.error());
  }

  template <class T>
  [[nodiscard]] Verdict operator()(const Served<T>& served) const noexcept {
    return served ? Verdict{} : (*this)(served.error());
  }

  template <class T>
  [[nodiscard]] Verdict operator()(const T& value) const {
    if constexpr (std::is_same_v<T, std::errc>) {
      return (*this)(std::make_error_code(value));
    } else if constexpr (std::is_convertible_v<const T&, std::error_code>) {
      const std::error_code code = value;
      return (*this)(code);
    } else if constexpr (requires { requires std::is_same_v<decltype(value.verdict), Verdict>; }) {
      return value.verdict;
    } else if constexpr (detail::has_error_element<T>) {
      return std::apply([this](const auto&... each) { return this->first_error(each...); }, value);
    } else if constexpr (requires { value.has_value(), value.error(); }) {
      return value.has_value() ? Verdict{} : detail::judge_failure(value.error());
    } else if constexpr (requires { static_cast<bool>(value.ok()); }) {
      return value.ok() ? Verdict{} : detail::judge_failure(value);
    } else if constexpr (requires { static_cast<bool>(value), value.error(); }) {
      return static_cast<bool>(value) ? Verdict{} : detail::judge_failure(value.error());
    } else {
      static_assert(!std::is_same_v<T, bool> && !std::is_enum_v<T>,
                    "seawall: a bool or an enumeration may stand for a failure. Pass this call a "
                    "classifier that says which values do, or seawall::any_value if none does.");
      static_assert(!detail::is_pending<T>(),
                    "seawall: a future or an awaitable has not failed yet, so the guard would see "
                    "only successes. Wait for it inside the function, or use co_call or a Permit.");
      return {};
    }
  }

 private:
  [[nodiscard]] static Verdict first_error() noexcept { return {}; }

  template <class First, class... Rest>
  [[nodiscard]] Verdict first_error(const First& first, const Rest&... rest) const {
    if constexpr (detail::tells_of_failure<First>) {
      if (const Verdict verdict = (*this)(first); verdict.outcome != Outcome::success) {
        return verdict;
      }
    }
    return first_error(rest...);
  }
};

/// A classifier for which whatever is returned is a success.
inline constexpr auto any_value = [](const auto& /*value*/) { return Outcome::success; };

namespace detail {

template <class E>
Verdict judge_failure(const E& error) {
  Verdict verdict;
  if constexpr (tells_of_failure<E> || std::is_same_v<E, Error>) {
    verdict = DefaultClassifier{}(error);
  } else if constexpr (requires {
                         requires tells_of_failure<std::decay_t<decltype(error.error())>>;
                       }) {
    verdict = DefaultClassifier{}(error.error());
  } else {
    verdict = judge_status(error);
  }
  return verdict.outcome == Outcome::success ? Verdict{.outcome = Outcome::transient} : verdict;
}

inline Verdict to_verdict(Outcome outcome) noexcept { return {.outcome = outcome}; }
inline Verdict to_verdict(const Verdict& verdict) noexcept { return verdict; }

template <class Exception, class Judge>
struct Catcher {
  Judge judge;
};

template <class>
inline constexpr bool is_catcher = false;
template <class Exception, class Judge>
inline constexpr bool is_catcher<Catcher<Exception, Judge>> = true;

template <class Exception, class Judge>
bool try_catcher(const std::exception_ptr& exception, const Catcher<Exception, Judge>& catcher,
                 Verdict& verdict) {
  try {
    std::rethrow_exception(exception);
  } catch (const Exception& caught) {
    if constexpr (std::is_invocable_v<const Judge&, const Exception&>) {
      verdict = to_verdict(catcher.judge(caught));
    } else {
      verdict = to_verdict(catcher.judge);
    }
    return true;
  } catch (...) {
    return false;
  }
}

template <class Other>
bool try_catcher(const std::exception_ptr& /*exception*/, const Other& /*classifier*/,
                 Verdict& /*verdict*/) {
  return false;
}

/// The classifiers that were set on a guard, with their types erased.
class GuardClassifiers {
 public:
  template <class... Classifiers>
  explicit GuardClassifiers(Classifiers... classifiers) {
    (add(std::move(classifiers)), ...);
  }

  /// `usual`, unless a classifier takes a `T`.
  template <class T>
  [[nodiscard]] Verdict judge(const T& value, const Verdict& usual) const {
    for (const auto& [type, classify] : of_values_) {
      if (type == &type_tag<T>) {
        return classify(std::addressof(value), usual);
      }
    }
    return usual;
  }

  [[nodiscard]] bool try_catchers(const std::exception_ptr& exception, Verdict& verdict) const {
    for (const auto& catcher : of_exceptions_) {
      if (catcher(exception, verdict)) {
        return true;
      }
    }
    return false;
  }

 private:
  /// Its address stands for `T`, also in a program that is built without RTTI.
  template <class T>
  static inline char type_tag = 0;

  template <class Answer, class Value, class... Usual>
  static std::remove_cvref_t<Value> parameter_of(const std::function<Answer(Value, Usual...)>&);

  template <class Classifier>
  void add(Classifier classifier) {
    if constexpr (is_catcher<Classifier>) {
      of_exceptions_.emplace_back([classifier](const std::exception_ptr& thrown, Verdict& verdict) {
        return try_catcher(thrown, classifier, verdict);
      });
    } else if constexpr (requires { std::function{classifier}; }) {
      using T = decltype(parameter_of(std::function{classifier}));
      of_values_.emplace_back(&type_tag<T>, [classifier](const void* value, const Verdict& usual) {
        if constexpr (std::is_invocable_v<const Classifier&, const T&>) {
          return to_verdict(classifier(*static_cast<const T*>(value)));
        } else {
          return to_verdict(classifier(*static_cast<const T*>(value), usual));
        }
      });
    } else {
      static_assert(never_true<Classifier>,
                    "seawall: a guard's classifier is chosen by the type that it takes, so write "
                    "that type in place of auto");
    }
  }

  std::vector<std::pair<const char*, std::function<Verdict(const void*, const Verdict&)>>>
      of_values_;
  std::vector<std::function<bool(const std::exception_ptr&, Verdict&)>> of_exceptions_;
};

/// Null if the guard has none. A call passes it on after its own classifiers, as one more.
using SharedClassifiers = std::shared_ptr<const GuardClassifiers>;

template <>
inline constexpr bool is_catcher<SharedClassifiers> = true;

inline bool try_catcher(const std::exception_ptr& exception, const SharedClassifiers& guard,
                        Verdict& verdict) {
  return guard && guard->try_catchers(exception, verdict);
}

/// Asks the call's one classifier that is not a `catching`, or else the guard's, or the default.
template <class T>
Verdict classify_value(const T& value) {
  return DefaultClassifier{}(value);
}

template <class T, class First, class... Rest>
Verdict classify_value(const T& value, const First& first, const Rest&... rest) {
  if constexpr (std::is_same_v<First, SharedClassifiers>) {
    const Verdict usual = classify_value(value);
    return first ? first->judge(value, usual) : usual;
  } else if constexpr (is_catcher<First>) {
    return classify_value(value, rest...);
  } else {
    static_assert((is_catcher<Rest> && ...), "seawall: pass one classifier for returned values");
    return to_verdict(first(value));
  }
}

/// Asks the first `catching` that matches, or else the default. An exception leaves no value to
/// return, so a `success` becomes `permanent`: the dependency is fine, and the call has failed.
template <class... Classifiers>
Verdict classify_exception(const std::exception_ptr& exception, const Classifiers&... classifiers) {
  Verdict verdict;
  if (!(try_catcher(exception, classifiers, verdict) || ...)) {
    verdict = DefaultClassifier{}(exception);
  }
  if (verdict.outcome == Outcome::success) {
    verdict.outcome = Outcome::permanent;
  }
  return verdict;
}

}  // namespace detail

/// A classifier for one type of exception. `judge` is an `Outcome`, a `Verdict`, or a function from
/// the exception to either: `catching<NotFound>(Outcome::permanent)`.
template <class Exception, class Judge>
[[nodiscard]] constexpr detail::Catcher<Exception, Judge> catching(Judge judge) {
  return {std::move(judge)};
}

}  // namespace seawall
