// Guarded calls for Boost.Asio 1.81 or later: coroutines, completion tokens and fan-out.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/async_result.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <seawall/detail/asio_driver.hpp>
#include <seawall/fan_out.hpp>
#include <seawall/guard.hpp>

namespace seawall {

namespace detail {

// g++ 12 runs the destructors of an aggregate's members twice if it is a temporary of a `co_await`
// expression. That corrupts the heap in silence, so `co_call` makes it an error instead.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool co_await_destroys_twice = true;
#else
inline constexpr bool co_await_destroys_twice = false;
#endif

/// What cannot be copied has to pass, since `std::move` of a variable looks like a temporary.
template <class Argument>
inline constexpr bool survives_co_await =
    !co_await_destroys_twice || std::is_lvalue_reference_v<Argument> ||
    std::is_trivially_destructible_v<Argument> || !std::is_copy_constructible_v<Argument>;

/// Resumes a coroutine once it, and every call that it waits for, has arrived.
struct Join {
  /// Answers whether this was the last.
  bool arrive() noexcept { return awaited.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  std::atomic<std::size_t> awaited = 1;
  Continuation waiter;
};

/// Where a call of a fan-out leaves its result.
template <class T>
struct ResultBox {
  Result<T> get() { return std::move(**result); }

  std::shared_ptr<std::optional<Result<T>>> result = make_recycled<std::optional<Result<T>>>();
};

}  // namespace detail

/// `Operation::call` for a coroutine. `function` takes a `const Attempt&` or nothing, and returns a
/// `boost::asio::awaitable`. The classifiers are the same.
///
/// Attempts run on a strand of the calling coroutine's executor, and several may be under way if
/// the guard hedges. One that times out or loses a hedge gets a terminal cancellation, and the
/// caller does not wait for it to end. `function` is kept until every attempt has ended, so what an
/// attempt uses after being cancelled must be captured by value, or outlive the executor's work.
///
/// A terminal or partial cancellation of the caller, or a stop of `options.parent`, ends the call
/// with `Reason::cancelled`. Thread-safe.
template <class Function, class... Classifiers>
[[nodiscard]] boost::asio::awaitable<Result<detail::AwaitedOf<Function>>> co_call(
    const Operation& operation, Function&& function, const CallOptions& options = {},
    Classifiers&&... classifiers) {
  static_assert(
      (detail::survives_co_await<Function> && ... && detail::survives_co_await<Classifiers>),
      "seawall: g++ 12 destroys the captures of a lambda twice if it is written inside a "
      "co_await expression. Put it in a variable first, and pass that without std::move.");
  return detail::await_asio_call({}, detail::CallTerms{operation, options},
                                 std::decay_t<Function>{std::forward<Function>(function)},
                                 std::make_tuple(std::forward<Classifiers>(classifiers)...));
}

template <class Function, class... Classifiers>
requires detail::co_await_destroys_twice boost::asio::awaitable<Result<detail::AwaitedOf<Function>>>
co_call(const Operation& /*operation*/, Function&& /*function*/, CallOptions&& /*options*/,
        Classifiers&&... /*classifiers*/) {
  static_assert(
      std::is_void_v<Function>,
      "seawall: g++ 12 destroys the parent in a CallOptions twice if it is written inside "
      "a co_await expression. Put the options in a variable first.");
  return {};
}

/// `co_call` for any completion token, which comes last, after any classifiers. Attempts run on a
/// strand of `executor`. The completion signature is `void(Result<T>)`.
template <class Function, class... ClassifiersThenToken>
auto async_call(const boost::asio::any_io_executor& executor, const Operation& operation,
                Function function, const CallOptions& options, ClassifiersThenToken&&... rest) {
  static_assert(sizeof...(rest) > 0, "seawall: the last argument is a completion token");
  using Rest = std::tuple<ClassifiersThenToken...>;
  constexpr std::size_t last = sizeof...(rest) - 1;
  auto given = std::forward_as_tuple(std::forward<ClassifiersThenToken>(rest)...);
  auto classifiers = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::make_tuple(std::get<Index>(std::move(given))...);
  }
  (std::make_index_sequence<last>{});

  using Signature = void(Result<detail::AwaitedOf<Function>>);
  return boost::asio::async_initiate<std::tuple_element_t<last, Rest>, Signature>(
      detail::StartAsioCall{}, std::get<last>(given), executor,
      detail::CallTerms{operation, options}, std::move(function), std::move(classifiers));
}

/// `FanOut` for a coroutine. Functions and classifiers are those of `co_call`, and each call has a
/// strand of `executor` to itself. A call begins when it is added.
///
/// Make one for each request, and use it in one coroutine. Destroying it cancels the calls that are
/// still under way.
class CoFanOut {
 public:
  explicit CoFanOut(boost::asio::any_io_executor executor, const FanOutOptions& options = {})
      : executor_(std::move(executor)), branches_(options.parent, options.deadline) {}

  template <class Function, class... Classifiers>
  Branch<Result<detail::AwaitedOf<Function>>> required(const Operation& guard, Function function,
                                                       const CallOptions& options = {},
                                                       Classifiers... classifiers) {
    return Branch{
        branches_.add(begin(false, guard, std::move(function), options, std::move(classifiers)...),
                      options, false)};
  }

  /// `substitute` is as for `fall_back`, and is used by `wait`. The call is `sheddable` unless its
  /// options say otherwise.
  template <class Function, class Substitute = detail::AwaitedOf<Function>, class... Classifiers>
  requires(!std::is_void_v<detail::AwaitedOf<Function>>)
      Branch<Served<detail::AwaitedOf<Function>>> optional(const Operation& guard,
                                                           Function function, Substitute substitute,
                                                           const CallOptions& options = {},
                                                           Classifiers... classifiers) {
    return Branch{branches_.add_with_substitute(
        begin(true, guard, std::move(function), options, std::move(classifiers)...), options,
        std::move(substitute))};
  }

  /// For a function that returns nothing, and so needs no substitute.
  template <class Function, class... Classifiers>
  requires std::is_void_v<detail::AwaitedOf<Function>> Branch<Result<void>> optional(
      const Operation& guard, Function function, const CallOptions& options = {},
      Classifiers... classifiers) {
    return Branch{
        branches_.add(begin(true, guard, std::move(function), options, std::move(classifiers)...),
                      options, true)};
  }

  /// As `FanOut::wait`. A terminal or partial cancellation of the coroutine cancels every call.
  [[nodiscard]] boost::asio::awaitable<Result<void>> wait() {
    // The calls own the join from here on, so that destroying them destroys this coroutine.
    const auto park = [this](auto handler) {
      const auto join = std::exchange(join_, nullptr);
      if (auto slot = boost::asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
        detail::cancel_through(slot,
                               [stop = branches_.stop_source()]() mutable { stop.request_stop(); });
      }
      join->waiter.keep(
          [handler = std::move(handler)]() mutable { boost::asio::dispatch(std::move(handler)); });
      if (join->arrive()) {
        boost::asio::post(executor_, [join] { join->waiter.resume(); });
      }
    };
    if (join_) {
      co_await boost::asio::async_initiate<const boost::asio::deferred_t&, void()>(
          park, boost::asio::deferred);
    }
    co_return branches_.collect();
  }

 private:
  template <class Function, class... Classifiers>
  auto begin(bool optional, const Operation& guard, Function function, const CallOptions& options,
             Classifiers... classifiers) {
    using T = detail::AwaitedOf<Function>;
    detail::CallTerms terms{guard, branches_.terms(guard, options, optional)};
    if (!join_) {
      join_ = std::make_shared<detail::Join>();
    }
    detail::ResultBox<T> box;
    auto on_end = [join = join_, kept = box.result,
                   stop = branches_.role(optional).stopped_by_failure](Result<T>&& result) mutable {
      if (const auto& own = kept->emplace(std::move(result)); !own.ok()) {
        stop.request_stop();
      }
      if (join->arrive()) {
        join->waiter.resume();
      }
    };
    ++join_->awaited;
    try {
      detail::start_asio_call(executor_, {}, std::move(on_end), std::move(terms),
                              std::move(function), std::make_tuple(std::move(classifiers)...));
    } catch (...) {
      --join_->awaited;
      throw;
    }
    return box;
  }

  boost::asio::any_io_executor executor_;
  detail::Branches branches_;
  /// Null unless a call has begun since the last `wait`.
  std::shared_ptr<detail::Join> join_;
};

}  // namespace seawall
