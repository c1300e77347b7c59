// What `co_call` costs, as a multiple of the coroutine that it guards. Exits with 1 if a figure
// misses its target.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <tuple>

#include <boost/asio/io_context.hpp>

#include <seawall/asio.hpp>

namespace {

namespace asio = boost::asio;

/// The target is for many calls in flight. With few, their state stays in the processor's cache.
constexpr int many = 5000;
constexpr int few = 50;
constexpr long warm_up_calls = 4L * many;
constexpr long timed_calls = 20L * many;
constexpr double most_times_bare = 2;

using Work = asio::awaitable<int> (*)();

/// The least that an asynchronous call can do.
asio::awaitable<int> yield() {
  co_await asio::post(asio::use_awaitable);
  co_return 1;
}

/// A call that the reactor completes, as it does one over a network.
asio::awaitable<int> wait_a_millisecond() {
  asio::steady_timer timer{co_await asio::this_coro::executor, std::chrono::milliseconds{1}};
  co_await timer.async_wait(asio::use_awaitable);
  co_return 1;
}

struct Progress {
  long calls = 0;
  std::clock_t began = 0;
  std::clock_t ended = 0;
};

/// Without a guard, the bare coroutine.
asio::awaitable<void> keep_calling(const seawall::Guard* guard, Work work, Progress& progress) {
  const seawall::CallOptions options{.repeatable = true};
  while (progress.calls < warm_up_calls + timed_calls) {
    if (guard != nullptr) {
      const seawall::Result<int> result = co_await seawall::co_call(*guard, work, options);
      std::ignore = result.value();
    } else {
      co_await work();
    }
    if (++progress.calls == warm_up_calls) {
      progress.began = std::clock();
    } else if (progress.calls == warm_up_calls + timed_calls) {
      progress.ended = std::clock();
    }
  }
}

/// Of processor time. It throws if a call fails, since the figure would then mean nothing.
double nanoseconds_a_call(const seawall::Guard* guard, Work work, int in_flight) {
  asio::io_context io{1};
  Progress progress;
  for (int i = 0; i < in_flight; ++i) {
    asio::co_spawn(io, keep_calling(guard, work, progress), [](const std::exception_ptr& thrown) {
      if (thrown) {
        std::rethrow_exception(thrown);
      }
    });
  }
  io.run();
  return 1e9 * static_cast<double>(progress.ended - progress.began) / CLOCKS_PER_SEC / timed_calls;
}

bool print_row(const char* name, Work work, int in_flight) {
  std::array<double, 7> bare{};
  std::array<double, bare.size()> guarded{};
  for (std::size_t i = 0; i < bare.size(); ++i) {
    const seawall::Guard guard;
    bare[i] = nanoseconds_a_call(nullptr, work, in_flight);
    guarded[i] = nanoseconds_a_call(&guard, work, in_flight);
  }
  std::ranges::sort(bare);
  std::ranges::sort(guarded);
  constexpr std::size_t median = bare.size() / 2;
  const double times = guarded[median] / bare[median];
  const bool met = times <= most_times_bare;
  std::printf("co_call of a %-5s %4d in flight  %6.1f ns  %5.2f times the bare %.1f ns", name,
              in_flight, guarded[median], times, bare[median]);
  if (in_flight == many) {
    std::printf("  at most %.0f times: %s", most_times_bare, met ? "met" : "MISSED");
  }
  std::puts("");
  return met;
}

}  // namespace

int main() {
  print_row("post", yield, few);
  const bool post_met = print_row("post", yield, many);
  return print_row("timer", wait_a_millisecond, many) && post_met ? 0 : 1;
}
