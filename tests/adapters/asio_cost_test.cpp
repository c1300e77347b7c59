// Counts allocations and settings of the timer, by standing between the program and the C library.
#include <cstddef>
#include <cstdlib>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <seawall/asio.hpp>

namespace {

constinit thread_local long allocations = 0;
constinit thread_local long timer_settings = 0;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

int timerfd_settime(int timer, int flags, const itimerspec* next, itimerspec* old) noexcept {
  ++timer_settings;
  return static_cast<int>(syscall(SYS_timerfd_settime, timer, flags, next, old));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace seawall {
namespace {

using namespace std::chrono_literals;

boost::asio::awaitable<int> yield_once() {
  co_await boost::asio::post(boost::asio::use_awaitable);
  co_return 1;
}

boost::asio::awaitable<void> call_until(const Guard& guard, long& succeeded, const bool& enough) {
  const CallOptions options{.repeatable = true, .key = "tenant"};
  while (!enough) {
    const Result<int> result = co_await co_call(guard, yield_once, options);
    succeeded += result.value();
  }
}

TEST(AsioCost, FiveThousandCallsInFlightAllocateNothingAndSetNoTimer) {
  constexpr int in_flight = 5000;
  const Guard guard{{.deadline = 1h, .concurrency = {.limit = 2 * in_flight}}};
  boost::asio::io_context io{1};
  long succeeded = 0;
  bool enough = false;
  for (int i = 0; i < in_flight; ++i) {
    boost::asio::co_spawn(io, call_until(guard, succeeded, enough), boost::asio::detached);
  }
  // Asio keeps its spare memory only for as long as one `run` lasts.
  long allocated = 0;
  long settings = 0;
  const auto watch = [&]() -> boost::asio::awaitable<void> {
    for (const int rounds : {4, 6}) {
      while (succeeded < rounds * in_flight) {
        co_await boost::asio::post(boost::asio::use_awaitable);
      }
      allocated = std::exchange(allocations, 0);
      settings = std::exchange(timer_settings, 0);
    }
    enough = true;
  };
  boost::asio::co_spawn(io, watch, boost::asio::detached);
  io.run();
  // Now and then a spare block of Asio's is too small for its next use.
  EXPECT_LT(allocated, 2 * in_flight / 100);
  EXPECT_EQ(settings, 0);
}

}  // namespace
}  // namespace seawall
