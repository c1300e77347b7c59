// checkout [ORDERS_PER_SECOND [SECONDS]] plays scenarios/checkout.yaml in real time, on two
// threads. It exits with 0 if, in each phase, 99.95% of the orders succeed and the p99 is under 300
// ms.
#include <charconv>
#include <cstring>
#include <ctime>
#include <future>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

#include "tally.hpp"

namespace checkout {
namespace {

constexpr int threads = 2;
constexpr std::array phases{"before", "coupons slow", "after"};
using Tallies = std::array<Tally, phases.size()>;

struct Plan {
  int rate = 0;
  Duration length{};
  TimePoint start = now();
  Outage outage{start + length / 6, start + length * 2 / 3};
};

/// One thread's share of the customers. They come at random, however the shop is doing.
class Till {
 public:
  Till(const Guards& guards, const Plan& plan) : guards_(guards), plan_(plan) {}

  Tallies run() {
    asio::co_spawn(io_, keep_open(), asio::detached);
    io_.run();
    return tallies_;
  }

 private:
  asio::awaitable<void> keep_open() {
    asio::steady_timer timer{io_};
    const std::function<void(Duration)> on_lag = [this](Duration lag) { guards_.report_lag(lag); };
    while (next_due_ < plan_.start + plan_.length || orders_ > 0) {
      co_await services_.agenda().tick(timer, on_lag);
      let_in();
    }
  }

  /// A thread that has fallen behind first finishes what it has begun, and then catches up at no
  /// more than twice the usual pace. A backlog that it took in at once would only slow it further.
  void let_in() {
    // As in the scenario: 150 for each 500 orders a second. An order waits until one is free.
    const std::size_t workers = std::max(plan_.rate * 150 / 500 / threads, 1);
    const TimePoint until = std::min(now(), plan_.start + plan_.length);
    int room = 1 + 2 * plan_.rate / threads / 1000;
    for (; room > 0 && next_due_ < until && orders_ < workers; --room) {
      ++orders_;
      asio::co_spawn(io_, serve(next_due_), asio::detached);
      next_due_ += std::chrono::duration_cast<Duration>(1s * gap_(services_.random()));
    }
  }

  /// Latency counts from when the order was due, so a thread that falls behind hides nothing.
  asio::awaitable<void> serve(TimePoint due) {
    const std::size_t phase =
        (due < plan_.outage.begins ? 0 : 1) + (due < plan_.outage.ends ? 0 : 1);
    const Receipt receipt = co_await place_order(guards_, services_);
    tallies_[phase].add(receipt, now() - due);
    --orders_;
  }

  const Guards& guards_;
  const Plan& plan_;
  asio::io_context io_{1};
  StandIns services_{plan_.outage};
  std::exponential_distribution<> gap_{static_cast<double>(plan_.rate) / threads};
  TimePoint next_due_ = plan_.start;
  std::size_t orders_ = 0;
  Tallies tallies_;
};

bool play(int rate, Duration length) {
  const Guards guards;
  const Plan plan{.rate = rate, .length = length};
  std::array<std::future<Tallies>, threads> tills;
  for (auto& till : tills) {
    till = std::async(std::launch::async, [&] { return Till{guards, plan}.run(); });
  }
  Tallies total;
  for (auto& till : tills) {
    const Tallies own = till.get();
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      total[phase].add(own[phase]);
    }
  }
  Tally::print_heading();
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    total[phase].print(phases[phase]);
  }
  const bool held = std::ranges::all_of(total, &Tally::holds);
  const auto processor_time = 1.0s * std::clock() / CLOCKS_PER_SEC;
  std::printf("%s, on %.2Lf cores.\n", held ? "Held" : "Did not hold",
              processor_time / (now() - plan.start));
  return held;
}

bool read_count(const char* text, int most, int& count) {
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), count);
  return error == std::errc{} && *end == '\0' && count >= 1 && count <= most;
}

}  // namespace
}  // namespace checkout

int main(int argc, char** argv) {
  int rate = 50'000;
  int seconds = 30;
  if (argc > 3 || (argc > 1 && !checkout::read_count(argv[1], 1'000'000, rate)) ||
      (argc > 2 && !checkout::read_count(argv[2], 3600, seconds))) {
    std::fputs("usage: checkout [ORDERS_PER_SECOND [SECONDS]], at most 1000000 and 3600\n", stderr);
    return 2;
  }
  return checkout::play(rate, std::chrono::seconds{seconds}) ? 0 : 1;
}
