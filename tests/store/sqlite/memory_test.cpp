#include <future>
#include <optional>
#include <stdexcept>

#include <gtest/gtest.h>

#include <seawall/store.hpp>

namespace seawall::store {
namespace {

using namespace std::chrono_literals;

class InMemory : public testing::Test {
 protected:
  KeyStatus pay(const Context& context = {}) const {
    const Effect pays{.perform = [] { return Finding::happened("paid"); }};
    return run_once(store, {.id = "k", .keep = 1h}, pays, context)->status;
  }

  Write raise(std::int64_t token) const {
    return *store.transact([&](const Transaction& open) { return fence.raise(open, token); });
  }

  ManualClock clock;
  MemoryStore store{clock};
  Leases leases{store, {.ttl = 9s}};
  Fence fence{"stock"};
};

TEST_F(InMemory, AResultIsKeptExactlyAsLongAsItsClockSays) {
  EXPECT_EQ(pay(), KeyStatus::ran);
  clock.advance(1h - 1ms);
  EXPECT_EQ(pay(), KeyStatus::replayed);
  clock.advance(1ms);
  EXPECT_EQ(pay(), KeyStatus::ran);
}

TEST_F(InMemory, AnAttemptBecomesUnknownWhenItsTimeIsUp) {
  const auto slow = [&] {
    EXPECT_EQ(pay(), KeyStatus::in_flight);
    clock.advance(5s);
    EXPECT_EQ(pay(), KeyStatus::unknown);
    return Finding::unknown();
  };
  EXPECT_TRUE(run_once(store, {"k"}, {.perform = slow, .finish_within = 5s}).ok());
}

TEST_F(InMemory, ARequestsDeadlineIsATimeOfItsClock) {
  const Context request{.deadline = clock.now() + 1ns};
  const auto raise_in_time = [&](const Transaction& open) { return fence.raise(open, 1, request); };
  EXPECT_EQ(pay(request), KeyStatus::ran);
  EXPECT_TRUE(leases.holders(request).ok());
  EXPECT_TRUE(store.transact(raise_in_time).ok());
  clock.advance(1ns);
  EXPECT_THROW(pay(request), StoreFailed);
  EXPECT_FALSE(leases.holders(request).ok());
  EXPECT_FALSE(store.transact(raise_in_time).ok());
}

TEST_F(InMemory, CopiesShareTheirContentsAndOtherStoresDoNot) {
  const Lease held = leases.acquire("job").value();
  EXPECT_TRUE(Leases{Store{store}}.holder("job")->has_value());
  EXPECT_FALSE(Leases{MemoryStore{clock}}.holder("job")->has_value());
}

TEST_F(InMemory, ALeaseLastsThroughShortStepsAndIsFreeOnceReleased) {
  Lease lease = leases.acquire("job").value();
  for (int step = 0; step < 10; ++step) {
    clock.advance(6s - 1ms);
  }
  EXPECT_TRUE(lease.held());
  EXPECT_EQ(lease.remaining(), 9s);
  EXPECT_EQ(leases.acquire("job").error().cause, Cause::taken);
  EXPECT_EQ(*lease.release(), Release::released);
  EXPECT_EQ(leases.acquire("job").value().token(), 2);
}

TEST_F(InMemory, APausedHolderIsStoppedThenReplacedAndThenFencedOff) {
  const Lease paused = leases.acquire("job").value();
  EXPECT_EQ(raise(paused.token()), Write::applied);
  clock.advance(6s);
  EXPECT_TRUE(paused.stop_token().stop_requested());
  clock.advance(3s - 1ms);
  EXPECT_EQ(leases.acquire("job").error().cause, Cause::taken);
  clock.advance(1ms);
  const Lease successor = leases.acquire("job").value();
  EXPECT_EQ(raise(successor.token()), Write::applied);
  EXPECT_EQ(raise(paused.token()), Write::stale);
}

TEST_F(InMemory, AWaitEndsByItsClockOrWithTheLease) {
  std::optional<Lease> held = leases.acquire("job").value();
  const auto wait = [&](Duration patience) {
    return std::async(std::launch::async,
                      [this, patience] { return leases.acquire("job", {.wait = patience}); });
  };
  auto patient = wait(off);
  auto hasty = wait(10min);
  while (hasty.wait_for(0s) != std::future_status::ready) {
    clock.advance(5s);
  }
  EXPECT_EQ(hasty.get().error().cause, Cause::taken);
  held.reset();
  EXPECT_EQ(patient.get().value().token(), 2);
}

TEST_F(InMemory, ATransactionThatThrowsTakesItsKeyAndItsFenceBack) {
  const auto place = [](const Transaction& open) {
    return run_once(open, {.id = "k", .keep = 1s}, [] { return "placed"; })->status;
  };
  const auto fails = [&](const Transaction& open) {
    place(open);
    (void)fence.raise(open, 9);
    throw std::domain_error{"declined"};
  };
  EXPECT_THROW(store.transact(fails), std::domain_error);
  EXPECT_EQ(raise(1), Write::applied);
  EXPECT_EQ(store.transact(place), KeyStatus::ran);
  EXPECT_EQ(store.transact(place), KeyStatus::replayed);
  clock.advance(1s);
  EXPECT_EQ(store.transact(place), KeyStatus::ran);
}

TEST(InMemoryInRealTime, ALeaseIsHeldAndReleased) {
  const Leases leases{MemoryStore{}, {.ttl = 1h}};
  Lease lease = leases.acquire("job").value();
  EXPECT_EQ(leases.acquire("job").error().cause, Cause::taken);
  EXPECT_EQ(*lease.release(), Release::released);
}

}  // namespace
}  // namespace seawall::store
