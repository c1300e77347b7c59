// A service of random shape behind a default guard, as a test fixture. Its scenario is built in
// code, because the times, rates and bounds all follow from the shape.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <ranges>

#include "policy/limit/adaptive/overload/playback.hpp"
#include "rehearsal/verdict/measure.hpp"

namespace seawall::rehearsal {

/// The guard is never told these.
struct ServiceShape {
  int workers = 16;
  double service_time = 0.02;
  /// The log-normal spread of the work.
  double sigma = 0.5;

  [[nodiscard]] double capacity() const { return workers / service_time; }
  [[nodiscard]] double timeout() const { return std::max(0.25, 25 * service_time); }

  /// The unit of time in these tests: long enough for the limiter to act, and for shares measured
  /// over a few of them to rise above chance.
  [[nodiscard]] double beat() const {
    return std::max({0.5, 25 * service_time, 600 * (std::exp(sigma * sigma) - 0.9) / capacity()});
  }

  /// 1 to 1,000 workers, 0.2 ms to 2 s, light to heavy tails, and at most `calls` calls in a beat.
  static ServiceShape draw(engine::Random& random, double calls) {
    while (true) {
      const ServiceShape shape{.workers = static_cast<int>(std::pow(1001, random.fraction())),
                               .service_time = 0.0002 * std::pow(10'000, random.fraction()),
                               .sigma = 0.1 + 0.8 * random.fraction()};
      if (shape.capacity() * shape.beat() <= calls) {
        return shape;
      }
    }
  }
};

inline std::ostream& operator<<(std::ostream& out, const ServiceShape& shape) {
  return out << shape.workers << " workers, " << shape.service_time * 1000 << " ms, sigma "
             << shape.sigma;
}

/// A multiple of the service's capacity, which changes once, at a time in beats.
struct LoadStep {
  double at = 0;
  double before = 0;
  double after = 0;
};

/// How callers differ from the usual ones. They send no deadline.
struct CallerOptions {
  /// By default, the shape's.
  std::optional<Distribution> work{};
  bool holds_worker = true;
  double cost = 1;
  /// In seconds. By default, the shape's.
  std::optional<double> timeout{};
  int attempts = 1;
  Criticality criticality = Criticality::critical;
  bool own_route = false;
};

/// Runs each test on a few shapes. With --gtest_shuffle every repetition draws other shapes, from
/// the whole range. Times are in beats.
class RandomShape : public testing::TestWithParam<int> {
 protected:
  RandomShape() : shape(ServiceShape::draw(random, GTEST_FLAG_GET(shuffle) ? 6'000 : 1'500)) {
    scenario_.load.clear();
    guard.upstreams.front().guard.on_event = [this](const Event& event) {
      breaker_openings += event.kind == EventKind::breaker_opened;
    };
  }

  static std::uint64_t seed() {
    const bool sweeping = GTEST_FLAG_GET(shuffle);
    return GetParam() + 1000 * (sweeping ? testing::UnitTest::GetInstance()->random_seed() : 0);
  }

  static LoadStep steady(double load) { return {0, load, load}; }
  static LoadStep step(double at, double before, double after) { return {at, before, after}; }
  static Distribution lognormal(double mean, double sigma) {
    return {.mean = engine::from_seconds(mean), .spread = sigma};
  }

  /// Adds an entry to the load, with an operation of its own, and returns its index.
  std::size_t offer(const LoadStep& load, const CallerOptions& callers = {}) {
    const std::size_t index = scenario_.load.size();
    service.operations.push_back(
        {.work = callers.work.value_or(lognormal(shape.service_time, shape.sigma)),
         .holds_worker = callers.holds_worker});
    const CallSpec call{.operation = index,
                        .path = callers.own_route ? "/own" : "/",
                        .cost = callers.cost,
                        .timeout = engine::from_seconds(callers.timeout.value_or(shape.timeout())),
                        .attempts = callers.attempts};
    scenario_.load.push_back({.calls = {call}, .rate = load.after * shape.capacity(), .mix = {}});
    scenario_.load.back().mix.at(static_cast<std::size_t>(callers.criticality)) = 1;
    scale_load(index, 0, load.at, load.before / load.after);
    return index;
  }

  void scale_load(std::size_t load, double from, double to, double factor) {
    scenario_.faults.push_back({.kind = FaultKind::surge,
                                .at = time(from),
                                .until = time(to),
                                .load = load,
                                .factor = factor});
  }
  void pause(double at, Duration length) {
    scenario_.faults.push_back(
        {.kind = FaultKind::pause, .at = time(at), .until = time(at) + length});
  }
  /// From then until the next change.
  void change_service(double at, int workers, double slowdown = 1) {
    changes_[time(at)] = {workers, slowdown};
  }
  void at(double beats, std::function<void()> action) { actions_[time(beats)] = std::move(action); }

  /// Callers arrive for so long, and then every call runs to its end.
  void run(double beats) {
    scenario_.duration = time(beats);
    for (LoadSpec& load : scenario_.load) {
      load.until = scenario_.duration;
    }
    add_changes_as_faults();
    playback.emplace(scenario_, seed());
    for (const auto& [when, action] : actions_) {
      playback->run_until(when);
      action();
    }
    playback->finish();
  }

  [[nodiscard]] RequestCounts requests(std::size_t load, double from = 0) {
    const RunRecording& recording = playback->model().recording;
    return recording.total(recording.round_down(time(from)), scenario_.duration, {.load = load});
  }
  /// Timely successes, as a share of the capacity that the service started with.
  [[nodiscard]] double goodput(std::size_t load, double from, double to) {
    const Check check{.measure = Measure::goodput,
                      .filter = {.load = load},
                      .from = time(from),
                      .until = time(to)};
    return measure(scenario_, playback->model().recording, check).measured.value_or(0) /
           shape.capacity();
  }
  /// Of the successes, in seconds.
  [[nodiscard]] double latency(std::size_t load, double rank, double from = 0) {
    return engine::in_seconds(requests(load, from).latency.at({rank}).value_or(engine::forever));
  }
  /// In service times.
  [[nodiscard]] double median(std::size_t load, double from) {
    return latency(load, 50, from) / shape.service_time;
  }
  [[nodiscard]] Stats stats() { return playback->stats(); }
  [[nodiscard]] std::uint64_t refusals() {
    const ReasonCounts errors = stats().errors;
    return errors[Reason::shed] + errors[Reason::breaker_open] + errors[Reason::throttled];
  }

 private:
  [[nodiscard]] Duration time(double beats) const { return engine::from_seconds(beats * beat); }

  /// The service has the most workers that it ever needs, and faults kill the others.
  void add_changes_as_faults() {
    changes_.try_emplace(0s, shape.workers, 1);
    service.workers = std::ranges::max(changes_ | std::views::values).first;
    Duration until = scenario_.duration;
    for (const auto& [from, change] : changes_ | std::views::reverse) {
      const Ratio killed{1 - static_cast<double>(change.first) / service.workers};
      scenario_.faults.push_back(
          {.kind = FaultKind::kill, .at = from, .until = until, .workers = killed});
      scenario_.faults.push_back(
          {.kind = FaultKind::delay, .at = from, .until = until, .slowdown = change.second});
      until = from;
    }
  }

  Scenario scenario_ = load_scenario(SEAWALL_SCENARIOS "/random-shape.yaml");
  /// The workers and the slowdown, by the time from which they apply.
  std::map<Duration, std::pair<int, double>> changes_;
  std::map<Duration, std::function<void()>> actions_;

 protected:
  engine::Random random{seed()};
  const ServiceShape shape;
  const double beat = shape.beat();
  const testing::ScopedTrace trace{__FILE__, __LINE__, shape};
  int breaker_openings = 0;
  ServiceSpec& service = scenario_.services.front();
  config::Config& guard = scenario_.variants.front().guards.front().config;
  std::optional<Playback> playback;
};

inline constexpr int quick_shapes = 4;

}  // namespace seawall::rehearsal
