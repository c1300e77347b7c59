// Two properties of the default guard, over random services, mixes of operations and fleets.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "policy/limit/adaptive/overload/playback.hpp"

namespace seawall::rehearsal {
namespace {

/// How one operation's share of the workers grows.
enum class Growth : std::uint8_t { more_calls, slower, noisy_caller };

/// A service at 20 to 65% load, of which one operation then takes more. Times are in seconds.
class RandomSystem {
 public:
  /// A `crowded` fleet has up to two proxies for each worker, and any other at most one for three.
  RandomSystem(std::uint64_t seed, bool crowded) : seed_(seed), random_(seed) {
    workers_ = static_cast<int>(between(4, 161));
    work_ = std::max(between(0.002, 0.2), workers_ / 2400.0);
    spread_ = 0.1 + 0.7 * random_.fraction();
    shared_cores_ = random_.chance(0.2);
    const double most = std::min(crowded ? 2.0 * workers_ : workers_ / 3.0, 50.0);
    proxies_ = crowded || random_.chance(0.4)
                   ? static_cast<int>(between(crowded ? most / 6 : 1, most + 1))
                   : 1;
    load_ = 0.2 + 0.45 * random_.fraction();
    draw_operations();
    growth_ = static_cast<Growth>(random_.below(3));
  }

  /// The share of all calls that succeed, when the load grows to no more than 85%.
  [[nodiscard]] double success_when_coping(bool guarded) const {
    const double added = (0.85 - load_) * engine::Random{seed_}.fraction();
    Playback playback{scenario(added, 4, 30 * beat()), seed_, guarded ? 1U : 0U};
    playback.finish();
    return playback.model().recording.total(0s, engine::forever).success();
  }

  /// The share of the others' calls that succeed, once the load has grown to 150 to 500%.
  [[nodiscard]] double others_success_under_overload() const {
    const double added = 1.5 + 3.5 * engine::Random{seed_}.fraction() - load_;
    const double slowest = culprit().work * (growth_ == Growth::slower ? factor(added) : 1);
    const double settled = onset() + std::max(12 * beat(), 6 * slowest);
    Playback playback{scenario(added, 1, settled + std::max(16 * beat(), 10 * slowest)), seed_, 1};
    playback.finish();
    RequestCounts others;
    for (std::size_t load = growth_ == Growth::noisy_caller ? 0 : 1; load < operations_.size();
         ++load) {
      others += playback.model().recording.total(engine::from_seconds(settled), engine::forever,
                                                 {.load = load});
    }
    return others.success();
  }

  [[nodiscard]] std::string describe() const {
    return fmt::format(
        "seed {}: {} {}, {:.0f} ms, spread {:.2f}, {} proxies, load {:.2f}, growth {}", seed_,
        workers_, shared_cores_ ? "cores" : "workers", work_ * 1000, spread_, proxies_, load_,
        static_cast<int>(growth_));
  }

 private:
  struct Operation {
    double work = 0;
    double rate = 0;
    bool holds_worker = true;
  };

  /// Uniform in the logarithm.
  double between(double least, double most) {
    return least * std::pow(most / least, random_.fraction());
  }

  void draw_operations() {
    std::vector<double> weights(2 + random_.below(4));
    double total = 0;
    for (double& weight : weights) {
      total += weight = between(1, 5);
    }
    for (const double weight : weights) {
      const double work = work_ * (operations_.empty() ? 1 : between(0.5, workers_ >= 8 ? 20 : 4));
      operations_.push_back({work, load_ * weight / total * workers_ / work});
    }
    std::swap(operations_[0],
              operations_[random_.below(static_cast<std::uint32_t>(weights.size()))]);
    if (random_.chance(0.5)) {  // Cache hits
      operations_.push_back({work_ / 20, between(0.05, 0.5) * workers_ / work_, false});
    }
    if (random_.chance(0.3)) {  // Long polls
      operations_.push_back({60 * work_, 0.02 * workers_ / work_, false});
    }
  }

  [[nodiscard]] const Operation& culprit() const { return operations_.front(); }
  [[nodiscard]] double beat() const { return std::max(0.5, 25 * work_); }
  [[nodiscard]] double onset() const { return 10 * beat(); }
  [[nodiscard]] double factor(double added_load) const {
    return 1 + added_load * workers_ / (culprit().rate * culprit().work);
  }

  /// `patience` multiplies the callers' timeouts, which are 25 typical latencies or 5 of their own.
  [[nodiscard]] Scenario scenario(double added_load, double patience, double duration) const {
    const double slowdown = growth_ == Growth::slower ? std::min(factor(added_load), 1000.0) : 1;
    std::string operations;
    std::string loads;
    const auto add_load = [&](std::string_view name, std::size_t index, double rate, int callers,
                              double from) {
      const double own = operations_[index].work * (index == 0 && patience > 1 ? slowdown : 1);
      loads += fmt::format(
          "  - {{name: {}, to: app, operation: op{}, rate: {:f}/s, timeout: {:f}s, identities: {}, "
          "from: {:f}s}}\n",
          name, index, rate, patience * std::max({0.25, 25 * work_, 5 * own}), callers, from);
    };
    for (std::size_t index = 0; index < operations_.size(); ++index) {
      const Operation& each = operations_[index];
      operations += fmt::format(
          "      op{}: {{path: \"/{}/{{id}}\", work: {:f}s, holds_worker: {}}}\n", index,
          std::string(4, static_cast<char>('k' + index)), each.work, each.holds_worker);
      add_load(fmt::format("load{}", index), index, each.rate, 500, 0);
    }
    std::string fault;
    if (growth_ == Growth::noisy_caller) {
      add_load("noisy", 0, added_load * workers_ / culprit().work, 1, onset());
    } else if (growth_ == Growth::slower) {
      fault = fmt::format(
          "faults: {{kind: delay, service: app, operation: op0, slowdown: {:f}, at: {:f}s}}\n",
          slowdown, onset());
    } else {
      fault = fmt::format("faults: {{kind: surge, load: load0, factor: {:f}, at: {:f}s}}\n",
                          factor(added_load), onset());
    }
    return parse_scenario(
        fmt::format("duration: {:f}s\nservices:\n  app:\n    {}: {}\n    queue: 1000000\n"
                    "    work: {{mean: 1ms, spread: {:f}}}\n    operations:\n{}load:\n{}{}"
                    "steady: off\nhypothesis: {{success: 1%}}\nvariants:\n  unguarded: {{}}\n"
                    "  guarded: {{seawall: {{file: config/no-deadline.yaml, proxies: {}}}}}\n",
                    duration, shared_cores_ ? "cores" : "workers", workers_, spread_, operations,
                    loads, fault, proxies_),
        SEAWALL_SCENARIOS "/sweep.yaml");
  }

  std::uint64_t seed_;
  engine::Random random_;
  int workers_ = 0;
  double work_ = 0;
  double spread_ = 0;
  bool shared_cores_ = false;
  int proxies_ = 1;
  double load_ = 0;
  std::vector<Operation> operations_;
  Growth growth_ = Growth::more_calls;
};

/// Expects `holds` of 99% of so many systems. It may add to its second argument what it measured.
void expect_mostly(int runs, bool crowded, const auto& holds) {
  int passed = 0;
  for (int seed = 1; seed <= runs; ++seed) {
    const RandomSystem system{static_cast<std::uint64_t>(seed), crowded};
    std::string measured;
    if (holds(system, measured)) {
      ++passed;
    } else {
      std::cout << system.describe() << ": " << measured << '\n';
    }
  }
  std::cout << passed << " of " << runs << " pass\n";
  EXPECT_GE(100 * passed, 99 * runs);
}

bool does_no_harm(const RandomSystem& system, std::string& measured) {
  const double guarded = system.success_when_coping(true);
  measured = fmt::format("{:.2f}% succeed", 100 * guarded);
  // The unguarded service is needed only to tell whose the losses are.
  return guarded > 0.999 || guarded > system.success_when_coping(false) - 0.001;
}

bool isolates(const RandomSystem& system, std::string& measured) {
  const double others = system.others_success_under_overload();
  measured = fmt::format("{:.1f}% of the others succeed", 100 * others);
  return others >= 0.95;
}

/// The full sweeps take minutes, so the environment asks for them. docs/limiter.md has the
/// commands.
int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread sets it
  return text != nullptr ? std::stoi(text) : otherwise;
}

void sweep(const auto& holds) {
  expect_mostly(setting("SWEEP_RUNS", 12), setting("SWEEP_CROWDED", 0) != 0, holds);
}

TEST(Sweep, WhereTheServiceCopesTheGuardLosesNothing) { sweep(does_no_harm); }
TEST(Sweep, WhereOneOperationOrCallerOverloadsItTheOthersAreServed) { sweep(isolates); }

}  // namespace
}  // namespace seawall::rehearsal
