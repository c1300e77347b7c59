// The parts of a call on Boost.Asio that depend on its types.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/system/system_error.hpp>

#include <seawall/detail/asio_lane.hpp>

namespace seawall::detail {

/// The first parameter of a coroutine whose frame is `Recycled`. Asio keeps only two spare frames
/// on a thread, and the guarded function needs those.
struct RecycledFrame {};

template <class T>
using AsioPromise = typename std::coroutine_traits<boost::asio::awaitable<T>>::promise_type;

template <class T>
struct RecycledPromise : AsioPromise<T> {
  static void* operator new(std::size_t size) { return allocate_recycled(size); }
  static void operator delete(void* frame, std::size_t size) { recycle(frame, size); }

  /// An `awaitable` suspends only a coroutine whose handle has Asio's own type.
  template <class Value>
  struct Awaiter {
    explicit Awaiter(boost::asio::awaitable<Value> given) noexcept : awaited(std::move(given)) {}
    [[nodiscard]] bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<> caller) {
      awaited.await_suspend(std::coroutine_handle<AsioPromise<T>>::from_address(caller.address()));
    }
    Value await_resume() { return awaited.await_resume(); }

    boost::asio::awaitable<Value> awaited;
  };

  using AsioPromise<T>::await_transform;
  template <class Value>
  auto await_transform(boost::asio::awaitable<Value> awaited) const {
    return Awaiter<Value>{AsioPromise<T>::await_transform(std::move(awaited))};
  }
};

}  // namespace seawall::detail

template <class T, class... Parameters>
struct std::coroutine_traits<boost::asio::awaitable<T>, seawall::detail::RecycledFrame,
                             Parameters...> {
  using promise_type = seawall::detail::RecycledPromise<T>;
};

namespace seawall::detail {

template <class Returned>
struct Awaited {
  static_assert(std::is_void_v<Returned*>,
                "seawall: an asynchronous guarded function returns a boost::asio::awaitable");
};

template <class T>
struct Awaited<boost::asio::awaitable<T>> {
  using type = T;
};

template <class Function>
using AwaitedOf = typename Awaited<ValueOf<Function>>::type;

/// `Handler` runs on the call's strand.
template <class Handler, class Function, class... Classifiers>
class AsioCall final : public AnyAsioCall {
 public:
  AsioCall(Handler&& handler, Function&& function, std::tuple<Classifiers...>&& classifiers)
      : handler_(std::move(handler)),
        function_(std::move(function)),
        classifiers_(std::move(classifiers)) {}

  boost::asio::awaitable<void> attempt(AttemptRunner& runner, const AsyncCall& call) override {
    return run({}, *this, runner, call);
  }

  void complete(Ending&& ending) override {
    Handler handler = std::move(*handler_);
    handler_.reset();
    std::move(handler)(std::move(last_).finish(std::move(ending)));
  }

  void drop_handler() noexcept override { handler_.reset(); }

 private:
  using T = AwaitedOf<Function>;

  static boost::asio::awaitable<void> run(RecycledFrame /*frame*/, AsioCall& self,
                                          AttemptRunner& runner, const AsyncCall& call) {
    const auto wanted = [&runner] { return runner.state == AttemptRunner::State::running; };
    try {
      if constexpr (std::is_void_v<T>) {
        co_await invoke_attempt(self.function_, runner.terms.attempt);
        if (wanted()) {
          self.last_.keep_value();
        }
      } else {
        T value = co_await invoke_attempt(self.function_, runner.terms.attempt);
        if (wanted()) {
          self.last_.keep_value(std::move(value));
        }
      }
    } catch (...) {
      if (wanted()) {
        self.last_.keep_exception(std::current_exception());
      }
    }
    if (wanted()) {
      runner.verdict = self.classify(call.classifiers());
    }
  }

  /// A classifier that throws has no caller to throw to, so its exception becomes the result.
  Verdict classify(const SharedClassifiers& of_guard) {
    // Boost's `system_error` is not derived from the standard one.
    const auto by_code = catching<boost::system::system_error>(
        [](const auto& error) { return judge_failure(error.code()); });
    try {
      return std::apply(
          [&](const auto&... own) { return last_.classify(own..., of_guard, by_code); },
          classifiers_);
    } catch (...) {
      last_.keep_exception(std::current_exception());
      return {.outcome = Outcome::ignored};
    }
  }

  std::optional<Handler> handler_;
  Function function_;
  std::tuple<Classifiers...> classifiers_;
  AttemptResult<T> last_;
};

/// `total` asks for a promise that nothing has happened, and a remote call cannot give it.
template <class Cancel>
void cancel_through(boost::asio::cancellation_slot slot, Cancel cancel) {
  using Type = boost::asio::cancellation_type;
  slot.assign([cancel = std::move(cancel)](Type type) mutable {
    if ((type & (Type::terminal | Type::partial)) != Type::none) {
      cancel();
    }
  });
}

/// `handler` takes the `Result`, and runs on a strand of `executor`.
template <class Handler, class Function, class... Classifiers>
void start_asio_call(const boost::asio::any_io_executor& executor,
                     boost::asio::cancellation_slot slot, Handler handler, CallTerms&& terms,
                     Function&& function, std::tuple<Classifiers...>&& classifiers) {
  auto typed = std::make_unique<AsioCall<Handler, Function, Classifiers...>>(
      std::move(handler), std::forward<Function>(function), std::move(classifiers));
  Lane& lane = LanePool::begin(executor, std::move(terms));
  if (slot.is_connected()) {
    cancel_through(slot, lane.call().canceller());
  }
  lane.start(std::move(typed));
}

/// The attempts run on the coroutine's own executor, so their strand can resume it directly.
template <class Function, class... Classifiers>
boost::asio::awaitable<Result<AwaitedOf<Function>>> await_asio_call(
    RecycledFrame /*frame*/, CallTerms terms, Function function,
    std::tuple<Classifiers...> classifiers) {
  const auto start = [&](auto handler) {
    const boost::asio::any_io_executor executor = boost::asio::get_associated_executor(handler);
    const auto slot = boost::asio::get_associated_cancellation_slot(handler);
    start_asio_call(executor, slot, std::move(handler), std::move(terms), std::move(function),
                    std::move(classifiers));
  };
  using Signature = void(Result<AwaitedOf<Function>>);
  co_return co_await boost::asio::async_initiate<const boost::asio::deferred_t&, Signature>(
      start, boost::asio::deferred);
}

/// The initiation of a call whose handler may have an executor of its own.
struct StartAsioCall {
  template <class Handler, class Function, class... Classifiers>
  void operator()(Handler handler, const boost::asio::any_io_executor& executor, CallTerms terms,
                  Function function, std::tuple<Classifiers...> classifiers) const {
    const auto slot = boost::asio::get_associated_cancellation_slot(handler);
    auto work =
        boost::asio::make_work_guard(boost::asio::get_associated_executor(handler, executor));
    auto deliver = [handler = std::move(handler), work = std::move(work)](auto result) mutable {
      boost::asio::post(work.get_executor(),
                        [handler = std::move(handler), result = std::move(result)]() mutable {
                          boost::asio::get_associated_cancellation_slot(handler).clear();
                          std::move(handler)(std::move(result));
                        });
    };
    start_asio_call(executor, slot, std::move(deliver), std::move(terms), std::move(function),
                    std::move(classifiers));
  }
};

}  // namespace seawall::detail
