#include <latch>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <seawall/pacer.hpp>
#include <seawall/thread_pool.hpp>

#include "support/child.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;
using test::in_child;

Duration backoff_of_a_failing_call() {
  Duration backoff{};
  std::stop_source stop;
  const auto note_and_stop = [&](const Event& event) {
    backoff = event.wait;
    stop.request_stop();
  };
  const Guard guard{{.retry = {.base = 1s, .cap = 10s}, .on_event = note_and_stop}};
  (void)guard.call([] { throw std::runtime_error{"down"}; },
                   {.parent = Context{.stop = stop.get_token()}, .repeatable = true});
  return backoff;
}

TEST(AfterFork, EachChildDrawsItsOwnJitter) {
  constexpr std::size_t processes = 5;
  void* shared = mmap(nullptr, processes * sizeof(Duration), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const std::span backoffs{static_cast<Duration*>(shared), processes};
  (void)backoff_of_a_failing_call();
  for (Duration& backoff : backoffs.subspan(1)) {
    in_child([&] { backoff = backoff_of_a_failing_call(); });
  }
  backoffs[0] = backoff_of_a_failing_call();
  EXPECT_EQ(std::set<Duration>(backoffs.begin(), backoffs.end()).size(), processes);
  munmap(shared, backoffs.size_bytes());
}

TEST(AfterFork, APoolRunsTheChildsTasksAndLeavesTheParentsToTheParent) {
  if (!test::children_can_start_threads) {
    GTEST_SKIP();
  }
  std::latch forked{1};
  std::latch started{1};
  std::optional<ThreadPool> pool{ThreadPoolOptions{.threads = 1, .queue = 0}};
  // A thread that is starting holds locks of ASan's, which a child would never see released.
  auto parents = pool->submit([&] {
    started.count_down();
    forked.wait();
  });
  started.wait();
  in_child([&] {
    EXPECT_EQ(*pool->call([] { return 7; }), 7);
    const Error inherited = parents.get().error();
    EXPECT_EQ(inherited.reason, Reason::cancelled);
    EXPECT_TRUE(inherited.may_have_run);
    pool.reset();
  });
  in_child([&] { pool.reset(); });
  forked.count_down();
  EXPECT_TRUE(parents.get());
}

TEST(AfterFork, APoolThatWasShutDownStaysSo) {
  ThreadPool pool;
  pool.shutdown();
  in_child([&] { EXPECT_EQ(pool.call([] {}).error().reason, Reason::cancelled); });
}

TEST(AfterFork, APacersSlotsAreFreeAndAnInheritedTurnAddsNone) {
  ManualClock clock;
  const Pacer pacer{{.clock = clock}};
  std::optional parents{pacer.acquire()};
  in_child([&] {
    clock.advance(1s);
    const auto own = pacer.try_acquire();
    EXPECT_TRUE(own);
    parents.reset();
    clock.advance(1s);
    EXPECT_EQ(pacer.try_acquire().error().reason, Reason::bulkhead_full);
  });
}

}  // namespace
}  // namespace seawall
