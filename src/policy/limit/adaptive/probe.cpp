#include "policy/limit/adaptive/probe.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

Duration probe_period(double latency) noexcept {
  const double least =
      std::clamp(tuning::probe_period_latencies * latency, tuning::least_probe_period, 1e5);
  return from_seconds(std::exp2(std::ceil(std::log2(least))));
}

void Probe::begin_if_due(double limit, double latency, Duration offset, TimePoint now) noexcept {
  const Duration period = probe_period(latency);
  const Duration length = scaled(period, tuning::probe_length);
  const Duration shared = now.time_since_epoch() + offset;
  const TimePoint tick = now - (shared % period + period) % period;
  if (result_at_ != never || tick <= start_ || now - tick > length / 4) {
    return;
  }
  limit_ = limit;
  start_ = tick;
  settled_at_ = after(now, from_seconds(latency));
  measured_from_ = never;
  end_ = after(tick, length);
  result_at_ = after(end_, from_seconds(tuning::overdue_stretch * latency));
  result_.common = shared / period % 2 == 0;
}

void Probe::note_load(int load, TimePoint now) noexcept {
  if (now < end_ && load < limit_) {
    measured_from_ = std::min(measured_from_, std::max(now, settled_at_));
  }
}

void Probe::add(TimePoint sent, double stretch) noexcept {
  if (sent >= measured_from_ && sent < end_) {
    result_.stretch.add(stretch);
  }
}

std::optional<Probe::Result> Probe::take_result(TimePoint now) noexcept {
  if (now < result_at_) {
    return std::nullopt;
  }
  result_at_ = measured_from_ = never;
  if (result_.stretch.count() < tuning::least_samples / 2) {
    return std::nullopt;
  }
  return std::exchange(result_, {});
}

}  // namespace seawall::engine
