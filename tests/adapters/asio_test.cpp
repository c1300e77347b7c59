#include <atomic>
#include <thread>
#include <vector>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <gtest/gtest.h>

#include <seawall/asio.hpp>

namespace seawall {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

// One type of function and one of handler for most tests, since each pair is a driver to compile.
using Function = std::function<awaitable<int>(const Attempt&)>;
using Handler = std::function<void(Result<int>)>;

awaitable<int> answer(int value) { co_return value; }

awaitable<int> fail() {
  throw std::runtime_error{"broken"};
  co_return 0;
}

class Asio : public testing::Test {
 protected:
  Guard guard_with(GuardOptions options) {
    options.clock = clock;
    return Guard{options};
  }

  /// Starts a call and runs the loop until it has nothing to do. The result is set when it ends.
  std::optional<Result<int>>& start(const Operation& operation, Function function,
                                    const CallOptions& options = {}) {
    auto& result = *results_.emplace_back(std::make_unique<std::optional<Result<int>>>());
    Handler keep = [&result](Result<int> ending) { result.emplace(std::move(ending)); };
    async_call(io.get_executor(), operation, std::move(function), options,
               asio::bind_cancellation_slot(signal.slot(), std::move(keep)));
    pass(0s);
    return result;
  }

  void pass(Duration span) {
    clock.advance(span);
    io.restart();
    io.poll();
  }

  /// An attempt that ends when `gate` is cancelled, or when it is.
  awaitable<int> wait_at_gate(const Attempt& attempt) {
    co_await gate.async_wait(asio::as_tuple(use_awaitable));
    cancelled += attempt.context().stop.stop_requested() ? 1 : 0;
    co_return attempt.number();
  }

  Function waiting() {
    return [this](const Attempt& attempt) { return wait_at_gate(attempt); };
  }

  static Function prompt() {
    return [](const Attempt& attempt) { return answer(attempt.number()); };
  }

  static std::optional<Reason> reason(const std::optional<Result<int>>& result) {
    return result && !result->ok() ? std::optional{result->error().reason} : std::nullopt;
  }

  static std::optional<int> value(const std::optional<Result<int>>& result) {
    return result && result->ok() ? std::optional{result->value()} : std::nullopt;
  }

  ManualClock clock;
  asio::cancellation_signal signal;
  asio::io_context io;
  asio::steady_timer gate{io, TimePoint::max()};
  int cancelled = 0;

 private:
  std::vector<std::unique_ptr<std::optional<Result<int>>>> results_;
};

TEST_F(Asio, AFailedAttemptIsRetriedAfterTheBackoff) {
  const auto second_works = [](const Attempt& attempt) {
    return attempt.number() == 1 ? fail() : answer(7);
  };
  auto& result = start(guard_with({}), second_works, {.repeatable = true});
  EXPECT_FALSE(result);
  pass(1s);
  EXPECT_EQ(value(result), 7);
}

TEST_F(Asio, AThrownErrorCodeIsJudgedByItsValue) {
  const auto forbidden = [](const Attempt& /*attempt*/) -> awaitable<int> {
    throw boost::system::system_error{asio::error::access_denied};
    co_return 0;
  };
  const auto& result = start(guard_with({}), forbidden, {.repeatable = true});
  ASSERT_TRUE(result);
  EXPECT_EQ(result->error().outcome, Outcome::permanent);
}

TEST_F(Asio, ATimedOutAttemptIsCancelledAndAnotherFollows) {
  auto& result = start(guard_with({.attempt_timeout = 5s}), waiting(), {.repeatable = true});
  pass(5s);
  EXPECT_EQ(cancelled, 1);
  pass(1s);
  gate.cancel();
  pass(0s);
  EXPECT_EQ(value(result), 2);
}

TEST_F(Asio, TheCallerIsReleasedOnTimeThoughTheAttemptIgnoresCancellation) {
  std::string endpoint_at_end;
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watch = captured;
  Function deaf = [&, captured = std::move(captured)](const Attempt& attempt) -> awaitable<int> {
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
    co_await wait_at_gate(attempt);
    endpoint_at_end = attempt.endpoint();
    co_return *captured;
  };
  const std::string address(40, 'a');
  auto& result = start(guard_with({.deadline = 1s, .endpoints = {{address}}}), std::move(deaf));
  pass(1s);
  EXPECT_EQ(reason(result), Reason::timeout);
  EXPECT_FALSE(watch.expired());

  gate.cancel();
  pass(0s);
  EXPECT_EQ(endpoint_at_end, address);
  EXPECT_TRUE(watch.expired());
}

TEST_F(Asio, TheCallersCancellationSlotEndsTheCallAndItsAttempt) {
  auto& result = start(guard_with({}), waiting());
  signal.emit(asio::cancellation_type::total);
  pass(0s);
  EXPECT_FALSE(result);

  signal.emit(asio::cancellation_type::terminal);
  pass(0s);
  EXPECT_EQ(reason(result), Reason::cancelled);
  EXPECT_EQ(cancelled, 1);
  EXPECT_FALSE(signal.slot().has_handler());
}

TEST_F(Asio, TheParentsStopEndsTheCallAndRefusesLaterOnes) {
  const Guard guard = guard_with({});
  std::stop_source stop;
  const CallOptions options{.parent = Context{.stop = stop.get_token()}};
  auto& result = start(guard, waiting(), options);
  std::jthread{[&] { stop.request_stop(); }}.join();
  pass(0s);
  EXPECT_EQ(reason(result), Reason::cancelled);
  EXPECT_EQ(cancelled, 1);
  EXPECT_EQ(reason(start(guard, prompt(), options)), Reason::cancelled);
}

TEST_F(Asio, AQueuedCallGoesWhenASlotIsFreed) {
  const Guard guard = guard_with({.concurrency = {.limit = 1, .max_wait = 10s}});
  auto& first = start(guard, waiting());
  auto& second = start(guard, prompt());
  EXPECT_FALSE(second);
  gate.cancel();
  pass(0s);
  EXPECT_EQ(value(first), 1);
  EXPECT_EQ(value(second), 1);
}

TEST_F(Asio, ADeferredCallOwnsItsKey) {
  const Guard guard = guard_with({.concurrency = {.per_key = 1}});
  const std::string tenant(40, 't');
  start(guard, waiting(), {.key = tenant});

  std::string key = tenant;
  auto later = async_call(io.get_executor(), guard, prompt(), {.key = key}, asio::deferred);
  key.assign(40, 'x');
  std::optional<Result<int>> result;
  Handler keep = [&](Result<int> ending) { result.emplace(std::move(ending)); };
  std::move(later)(asio::bind_cancellation_slot(asio::cancellation_slot{}, std::move(keep)));
  pass(0s);
  EXPECT_EQ(reason(result), Reason::bulkhead_full);
}

TEST_F(Asio, DestroyingTheLoopFreesWhatItsCallsHeld) {
  const Guard guard = guard_with({.concurrency = {.limit = 1, .max_wait = 10s}});
  {
    asio::io_context doomed;
    const Function hang = [](const Attempt&) -> awaitable<int> {
      asio::steady_timer never{co_await asio::this_coro::executor, TimePoint::max()};
      co_await never.async_wait(use_awaitable);
      co_return 0;
    };
    for (int i = 0; i < 3; ++i) {
      async_call(doomed.get_executor(), guard, hang, {}, asio::detached);
    }
    doomed.poll();
    EXPECT_THROW((void)guard.try_acquire().value(), CallFailed);
  }
  EXPECT_TRUE(guard.try_acquire());
}

awaitable<void> try_every_kind_of_result(Guard guard, bool& finished) {
  const auto boxed = []() -> awaitable<std::unique_ptr<int>> {
    co_return std::make_unique<int>(3);
  };
  const auto box = co_await co_call(guard, boxed);
  EXPECT_EQ(**box, 3);

  const auto nothing = []() -> awaitable<void> { co_await fail(); };
  const CallOptions repeatable{.repeatable = true};
  const Result<void> thrown =
      co_await co_call(guard, nothing, repeatable, catching<std::exception>(Outcome::permanent));
  EXPECT_EQ(thrown.error().attempts, 1);
  EXPECT_THROW(thrown.value(), std::runtime_error);

  using Coded = std::tuple<boost::system::error_code, int>;
  const auto coded = []() -> awaitable<Coded> { co_return Coded{asio::error::timed_out, 0}; };
  const auto tuple = co_await co_call(guard, coded);
  EXPECT_EQ(tuple.error().outcome, Outcome::timeout);
  finished = true;
}

TEST_F(Asio, ACoroutineGetsMoveOnlyValuesExceptionsAndErrorsInTuples) {
  bool finished = false;
  asio::co_spawn(io, try_every_kind_of_result(guard_with({}), finished), asio::detached);
  io.run();
  EXPECT_TRUE(finished);
}

TEST_F(Asio, AClassifierJudgesValuesAndItsOwnExceptionIsTheResult) {
  const auto judge = [](int number) {
    return number == 1 ? Outcome::transient : throw std::logic_error{"misjudged"};
  };
  std::optional<Error> error;
  async_call(io.get_executor(), guard_with({}), prompt(), {.repeatable = true}, judge,
             [&](const Result<int>& result) { error = result.error(); });
  pass(0s);
  pass(1s);
  EXPECT_EQ(error.value_or(Error{}).message(),
            "failed (ignored) after 2 attempts, may have run: misjudged");
}

TEST_F(Asio, AGuardsClassifiersJudgeValuesAndComeBeforeTheUsualOneForErrorCodes) {
  const Guard guard =
      guard_with({}).with_classifiers([](int) { return Outcome::permanent; },
                                      catching<boost::system::system_error>(Outcome::ignored));
  EXPECT_EQ(start(guard, prompt())->error().status, 1);
  const auto reset = [](const Attempt& /*attempt*/) -> awaitable<int> {
    throw boost::system::system_error{asio::error::connection_reset};
    co_return 0;
  };
  EXPECT_EQ(start(guard, reset)->error().outcome, Outcome::ignored);
}

TEST_F(Asio, NothingOfOneCallsCancellationReachesTheCallsBeforeOrAfterIt) {
  const Guard guard = guard_with({.deadline = 1s});
  // While this is under way, the other calls all use one lane.
  async_call(io.get_executor(), guard_with({.deadline = off}), waiting(), {}, asio::detached);
  Context kept;
  start(guard, [&](const Attempt& attempt) -> awaitable<int> {
    kept = attempt.context();
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
    co_return 1;
  });
  start(guard, waiting());
  pass(1s);
  EXPECT_EQ(cancelled, 1);
  EXPECT_FALSE(kept.stop.stop_requested());

  auto& last = start(guard, waiting());
  gate.cancel();
  pass(0s);
  EXPECT_EQ(value(last), 1);
  EXPECT_EQ(cancelled, 1);
}

TEST_F(Asio, AShortDeadlineIsKeptOnALaneThatLastHadALongOne) {
  const Guard guard{{.deadline = 1h}};
  async_call(io.get_executor(), guard, waiting(), {}, asio::detached);
  start(guard, [](const Attempt&) -> awaitable<int> {
    co_await asio::post(co_await asio::this_coro::executor, use_awaitable);
    co_return 1;
  });
  auto& result = start(guard, waiting(), {.deadline = 50ms});
  while (!result) {
    io.run_one();
  }
  EXPECT_FALSE(result->ok());
}

TEST_F(Asio, AnAttemptThatFailsAsItsParentIsStoppedIsCancelledAndFreesItsSlot) {
  const Guard guard = guard_with({.concurrency = {.limit = 1}});
  std::stop_source stop;
  const Function stopped_meanwhile = [&stop](const Attempt&) {
    stop.request_stop();
    return fail();
  };
  const auto& result =
      start(guard, stopped_meanwhile, {.parent = Context{.stop = stop.get_token()}});
  ASSERT_EQ(reason(result), Reason::cancelled);
  EXPECT_TRUE(result->error().outcome_unknown());
  EXPECT_EQ(value(start(guard, prompt())), 1);
}

class AsioFanOut : public Asio {
 protected:
  /// Runs `fan.wait()` until the loop has nothing to do.
  void await(CoFanOut& fan) {
    const auto wait = [this, &fan]() -> awaitable<void> { done.emplace(co_await fan.wait()); };
    asio::co_spawn(io, wait, asio::bind_cancellation_slot(signal.slot(), asio::detached));
    pass(0s);
  }

  Guard guard = guard_with({.name = "shop"});
  std::optional<Result<void>> done;
  Function failing = [](const Attempt&) { return fail(); };
};

TEST_F(AsioFanOut, OptionalCallsThatFailOrOutlastTheDeadlineAreReplaced) {
  CoFanOut fan{io.get_executor(), {.deadline = 300ms}};
  const auto needed = fan.required(guard, prompt());
  const auto broken = fan.optional(guard, failing, 7);
  const auto slow = fan.optional(guard, waiting(), 8);
  await(fan);
  EXPECT_FALSE(done);
  pass(300ms);
  ASSERT_TRUE(done && done->ok());
  EXPECT_EQ(*needed + *broken + *slow, 16);
  EXPECT_EQ(cancelled, 1);

  fan.required(guard, prompt());
  await(fan);
  EXPECT_EQ(done->error().reason, Reason::expired);
}

TEST_F(AsioFanOut, ARequiredFailureCancelsTheRestAndIsTheError) {
  CoFanOut fan{io.get_executor()};
  const auto other = fan.required(guard, waiting());
  const auto extra = fan.optional(guard, waiting(), 7);
  pass(0s);
  fan.required(guard, failing);
  pass(0s);
  EXPECT_EQ(cancelled, 2);
  await(fan);
  ASSERT_TRUE(done);
  EXPECT_EQ(done->error().message(),
            "guard \"shop\": failed (transient) after 1 attempt, may have run: broken");
  EXPECT_EQ(other.result().error().reason, Reason::cancelled);
  EXPECT_EQ(*extra, 7);
}

TEST_F(AsioFanOut, CancellingTheCoroutineOrDestroyingTheFanOutCancelsItsCalls) {
  CoFanOut fan{io.get_executor()};
  fan.required(guard, waiting());
  {
    CoFanOut dropped{io.get_executor()};
    dropped.required(guard, waiting());
    await(fan);
  }
  pass(0s);
  EXPECT_EQ(cancelled, 1);
  signal.emit(asio::cancellation_type::terminal);
  pass(0s);
  EXPECT_EQ(cancelled, 2);
  ASSERT_TRUE(done);
  EXPECT_EQ(done->error().reason, Reason::cancelled);
}

awaitable<int> hang_for_ever(const Attempt& /*attempt*/) {
  asio::steady_timer never{co_await asio::this_coro::executor, TimePoint::max()};
  co_await never.async_wait(use_awaitable);
  co_return 0;
}

awaitable<void> wait_for_a_hang(Guard guard, std::shared_ptr<int> /*held*/) {
  CoFanOut fan{co_await asio::this_coro::executor};
  fan.required(guard, Function{hang_for_ever});
  std::ignore = co_await fan.wait();
}

TEST_F(AsioFanOut, DestroyingTheLoopDestroysACoroutineThatWaits) {
  const auto held = std::make_shared<int>();
  {
    asio::io_context doomed;
    asio::co_spawn(doomed, wait_for_a_hang(guard, held), asio::detached);
    doomed.poll();
    EXPECT_GT(held.use_count(), 1);
  }
  EXPECT_EQ(held.use_count(), 1);
}

awaitable<int> read_a_byte(const Attempt& attempt) {
  const auto port = static_cast<std::uint16_t>(std::stoi(std::string{attempt.endpoint()}));
  const tcp::endpoint address{asio::ip::address_v4::loopback(), port};
  tcp::socket socket{co_await asio::this_coro::executor};
  co_await socket.async_connect(address, use_awaitable);
  char byte = 0;
  co_await asio::async_read(socket, asio::buffer(&byte, 1), use_awaitable);
  co_return byte;
}

/// Keeps its first caller waiting, answers the second, and sees how the first connection ends.
awaitable<void> serve_only_the_second(tcp::acceptor& acceptor,
                                      boost::system::error_code& first_end) {
  tcp::socket first = co_await acceptor.async_accept(use_awaitable);
  tcp::socket second = co_await acceptor.async_accept(use_awaitable);
  char byte = 42;
  co_await asio::async_write(second, asio::buffer(&byte, 1), use_awaitable);
  const auto [error, size] =
      co_await asio::async_read(first, asio::buffer(&byte, 1), asio::as_tuple(use_awaitable));
  first_end = error;
}

TEST_F(Asio, AHedgeWinsOverARealSocketAndTheLosersConnectionCloses) {
  tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};
  boost::system::error_code first_end;
  asio::co_spawn(io, serve_only_the_second(acceptor, first_end), asio::detached);
  const Guard guard{{.hedge = {.after = 10ms},
                     .endpoints = {{std::to_string(acceptor.local_endpoint().port())}}}};
  auto& result = start(guard, read_a_byte, {.repeatable = true});
  io.restart();
  io.run();
  EXPECT_EQ(value(result), 42);
  EXPECT_EQ(first_end, asio::error::eof);
}

awaitable<int> dawdle(const Attempt& attempt) {
  asio::steady_timer timer{co_await asio::this_coro::executor};
  timer.expires_after(attempt.number() == 1 ? 1ms : 0ms);
  co_await timer.async_wait(use_awaitable);
  co_return attempt.number();
}

TEST(AsioThreads, EveryCallEndsOnceAndNoSlotLeaksAmidTimeoutsHedgesAndStops) {
  constexpr int calls = 600;
  constexpr int limit = 8;
  const Guard guard{{.attempt_timeout = 1ms,
                     .hedge = {.after = 500us},
                     .breaker = off,
                     .concurrency = {.limit = limit, .max_wait = 20s}}};
  std::atomic<int> endings = 0;
  std::vector<std::stop_source> stops(calls);
  asio::thread_pool threads{4};
  for (int i = 0; i < calls; ++i) {
    Handler count = [&](const Result<int>&) { ++endings; };
    async_call(threads.get_executor(), guard, Function{dawdle},
               {.parent = Context{.stop = stops[i].get_token()}, .repeatable = true},
               asio::bind_cancellation_slot(asio::cancellation_slot{}, std::move(count)));
    if (i % 2 == 1) {
      stops[i / 2].request_stop();
    }
  }
  threads.join();
  EXPECT_EQ(endings, calls);

  std::vector<Result<Permit>> permits;
  while (permits.emplace_back(guard.try_acquire()) && permits.size() <= limit) {
  }
  EXPECT_EQ(permits.size(), limit + 1);
  EXPECT_FALSE(permits.back());
}

awaitable<int> dawdle_and_fail(const Attempt& attempt) {
  co_await dawdle(attempt);
  co_return co_await fail();
}

awaitable<void> fail_together(Guard guard, std::atomic<int>& failures) {
  for (int i = 0; i < 20; ++i) {
    CoFanOut fan{co_await asio::this_coro::executor};
    for (int call = 0; call < 4; ++call) {
      fan.required(guard, Function{dawdle_and_fail});
    }
    const Result<void> done = co_await fan.wait();
    failures += !done && done.error().reason == Reason::failed ? 1 : 0;
  }
}

TEST(AsioThreads, RequiredCallsMayFailAtTheSameMoment) {
  const Guard guard{{.breaker = off, .concurrency = off}};
  std::atomic<int> failures = 0;
  asio::thread_pool threads{4};
  for (int i = 0; i < 10; ++i) {
    asio::co_spawn(threads.get_executor(), fail_together(guard, failures), asio::detached);
  }
  threads.join();
  EXPECT_EQ(failures, 200);
}

awaitable<void> fan_out_repeatedly(Guard guard, std::atomic<int>& orders) {
  const CallOptions repeatable{.repeatable = true};
  const Function nested = [guard, repeatable](const Attempt&) -> awaitable<int> {
    const Function inner{dawdle};
    co_return (co_await co_call(guard, inner, repeatable)).value_or(0);
  };
  for (int i = 0; i < 20; ++i) {
    CoFanOut fan{co_await asio::this_coro::executor};
    const auto extra = fan.optional(guard, nested, 0, repeatable);
    const auto needed = fan.required(guard, Function{dawdle}, repeatable);
    const Result<void> done = co_await fan.wait();
    orders += done.ok() == needed.result().ok() && extra.result().ok() ? 1 : 0;
  }
}

TEST(AsioThreads, FanOutsWithNestedCallsAllEndOnALoopWithSeveralThreads) {
  const Guard guard{{.attempt_timeout = 2ms,
                     .retry = {.base = 100us},
                     .hedge = {.after = 500us},
                     .breaker = off,
                     .concurrency = off}};
  asio::io_context io;
  std::atomic<int> orders = 0;
  for (int i = 0; i < 10; ++i) {
    const asio::any_io_executor plain = io.get_executor();
    asio::co_spawn(i % 2 == 0 ? plain : asio::make_strand(io), fan_out_repeatedly(guard, orders),
                   asio::detached);
  }
  {
    std::vector<std::jthread> threads(4);
    for (auto& thread : threads) {
      thread = std::jthread{[&io] { io.run(); }};
    }
  }
  EXPECT_EQ(orders, 200);
}

}  // namespace
}  // namespace seawall
