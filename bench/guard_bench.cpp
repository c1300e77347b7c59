// What a guard adds to a call, in units of B: two readings of the steady clock in the same run.
// Exits with 1 if a figure misses its target.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>

#include <seawall/guard.hpp>

namespace {

using namespace seawall;
using namespace std::chrono_literals;

void two_clock_readings(benchmark::State& state) {
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
  }
}

/// The figure would mean nothing if a call had ended in another way.
void expect(bool as_meant) {
  if (!as_meant) {
    throw std::logic_error("a call did not end as the benchmark means it to");
  }
}

/// Times what `call` does before and after a function that works for `length`.
void around_work(benchmark::State& state, Duration length, const auto& call) {
  using std::chrono::steady_clock;
  while (state.KeepRunning()) {
    TimePoint began{};
    TimePoint ended{};
    const TimePoint before = steady_clock::now();
    const bool succeeded = call([&] {
      for (began = ended = steady_clock::now(); ended < began + length;) {
        ended = steady_clock::now();
      }
      return 1;
    });
    const std::chrono::duration<double> outside = (steady_clock::now() - before) - (ended - began);
    state.SetIterationTime(outside.count());
    expect(succeeded);
  }
}

void bare_calls(benchmark::State& state) {
  around_work(state, 1ms, [](const auto& work) { return work() == 1; });
}

/// Made anew for each repetition, and shared by its threads.
std::optional<Guard> shared_guard;

void guarded_calls_of(benchmark::State& state, Duration length) {
  around_work(state, length,
              [](const auto& work) { return shared_guard->call(work, {.repeatable = true}).ok(); });
}

void guarded_calls(benchmark::State& state) { guarded_calls_of(state, 1ms); }

/// These run the same code, and find it in the processor's caches.
void short_calls(benchmark::State& state) { guarded_calls_of(state, 10us); }

void limited_calls(benchmark::State& state) {
  guarded_calls(state);
  expect(shared_guard->stats().limit.has_value());
}

/// A guard's first calls make room for what it learns.
void make_guard(const GuardOptions& options) {
  shared_guard.emplace(options);
  for (const auto until = std::chrono::steady_clock::now() + 20ms;
       std::chrono::steady_clock::now() < until; std::this_thread::sleep_for(1ms)) {
    shared_guard->acquire()->settle(Outcome::success);
  }
}

void default_guard(const benchmark::State& /*state*/) { make_guard({}); }

void four_mechanisms(const benchmark::State& /*state*/) {
  make_guard({.throttle = off, .concurrency = {.limit = 100}, .rate_limit = {{.rate = {1e9, 1s}}}});
}

/// Timeouts bring in the adaptive limit. Its floor keeps the threads from waiting for each other.
void limited_guard(const benchmark::State& /*state*/) {
  make_guard({.concurrency = {.min_limit = 4}});
  std::vector<Permit> permits;
  std::generate_n(std::back_inserter(permits), 6, [] { return *shared_guard->acquire(); });
  std::this_thread::sleep_for(30ms);
  for (Permit& permit : permits) {
    permit.settle(Outcome::timeout);
  }
  // The next call waits until the dependency can have finished with those.
  expect(shared_guard->call([] { return 1; }).ok());
}

void calls(benchmark::State& state, const Guard& guard, Reason refusal) {
  while (state.KeepRunning()) {
    const Result<int> result = guard.call([] { return 1; }, {.repeatable = true});
    expect(!result && result.error().reason == refusal);
  }
}

void open_breaker(benchmark::State& state) {
  const Guard guard{{.breaker = {.min_calls = 1, .open_for = 1h}}};
  guard.acquire()->settle(Outcome::transient);
  calls(state, guard, Reason::breaker_open);
}

void rate_limit(benchmark::State& state) {
  const Guard guard{{.rate_limit = {{.rate = {1, 1h}}}}};
  guard.acquire()->settle(Outcome::success);
  calls(state, guard, Reason::rate_limited);
}

void full_bulkhead(benchmark::State& state) {
  const Guard guard{{.concurrency = {.limit = 1, .queue = 0}}};
  const Result<Permit> held = guard.acquire();
  calls(state, guard, Reason::bulkhead_full);
}

struct Figure {
  const char* name;
  void (*run)(benchmark::State&);
  int threads;
  /// In units of B.
  double target;
  /// Set for a guard around calls that work, from whose figure `timing` is taken off.
  void (*prepare)(const benchmark::State&) = nullptr;
};

constexpr Figure unit{"B", two_clock_readings, 1, 1};
constexpr Figure timing{"the timing of a call", bare_calls, 1, 1, [](const benchmark::State&) {}};

constexpr std::array figures{
    Figure{"default guard", guarded_calls, 1, 2.5, default_guard},
    Figure{"  on two threads", guarded_calls, 2, 4, default_guard},
    Figure{"  around calls of 10 us", short_calls, 1, 2.5, default_guard},
    Figure{"with a limit in force", limited_calls, 1, 2.5, limited_guard},
    Figure{"  the same on two threads", limited_calls, 2, 4, limited_guard},
    Figure{"retry, breaker, rate limit, bulkhead", guarded_calls, 1, 2, four_mechanisms},
    Figure{"  those on two threads", guarded_calls, 2, 3, four_mechanisms},
    Figure{"refusal: open breaker", open_breaker, 1, 1},
    Figure{"refusal: rate limit", rate_limit, 1, 1},
    Figure{"refusal: full bulkhead", full_bulkhead, 1, 1},
};

void schedule(const Figure& figure) {
  auto* run = benchmark::RegisterBenchmark(figure.name, figure.run);
  run->Threads(figure.threads)->Repetitions(21);
  if (figure.prepare != nullptr) {
    run->Setup(figure.prepare)->UseManualTime()->Iterations(100);
  } else {
    run->UseRealTime()->MinTime(0.02);
  }
}

/// Keeps the time that one call takes on the thread that makes it, for each repetition.
class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) {
        const double each = run.GetAdjustedRealTime() * static_cast<double>(run.threads);
        nanoseconds_[run.run_name.function_name].push_back(each);
      }
    }
  }

  [[nodiscard]] std::optional<double> median(const Figure& figure) {
    std::vector<double>& times = nanoseconds_[figure.name];
    std::ranges::sort(times);
    return times.empty() ? std::nullopt : std::optional{times[times.size() / 2]};
  }

 private:
  std::map<std::string, std::vector<double>> nanoseconds_;
};

bool print_figures(Collector& collector) {
  const auto b = collector.median(unit);
  const auto overhead = collector.median(timing);
  std::printf("%-38s %6.1f ns\n", unit.name, b.value_or(0));
  bool all_met = true;
  for (const Figure& figure : figures) {
    const auto measured = collector.median(figure);
    if (!b || !overhead || !measured) {
      std::printf("%-38s not measured\n", figure.name);
      all_met = false;
      continue;
    }
    const double time = *measured - (figure.prepare != nullptr ? *overhead : 0);
    const bool met = time / *b <= figure.target;
    std::printf("%-38s %6.1f ns  %5.2f B  at most %.1f B: %s\n", figure.name, time, time / *b,
                figure.target, met ? "met" : "MISSED");
    all_met = all_met && met;
  }
  return all_met;
}

}  // namespace

int main(int argc, char** argv) {
  // Short repetitions in random order, so that a busy spell of the machine spoils no figure alone.
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  std::vector<char*> arguments{argv, argv + argc};
  arguments.insert(arguments.begin() + 1, interleave.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) {
    return 2;
  }
  schedule(unit);
  schedule(timing);
  std::ranges::for_each(figures, schedule);
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  return print_figures(collector) ? 0 : 1;
}
