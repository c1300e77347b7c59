#include "admin/pace.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace seawall::admin {
namespace {

using namespace std::chrono_literals;

/// The factor by which the engine too tells a late attempt from an impatient caller.
constexpr double slow_factor = 4;
/// Less than this is not felt, however quick the usual answer is.
constexpr Duration least_added_latency = 100ms;
/// Ten minutes of readings, so that a gradual slowdown stands out too.
constexpr int usual_readings = 600;
/// Fewer than this do not show what is usual.
constexpr int least_readings = 3;
/// Three readings in a row. One pause of a garbage collector spoils two at most.
constexpr Duration least_slowdown = 1500ms;
/// Without further answers, nothing shows that it is still slow.
constexpr Duration slowdown_memory = 30s;
/// After this long the slower latency is the usual one.
constexpr Duration longest_slowdown = 1h;
/// Few requests of an ordinary service take this long.
constexpr Duration least_stall = 5s;
/// Chance hardly ever puts more in flight than twice the average and this many.
constexpr double chance_in_flight = 4;

}  // namespace

bool is_slow(Duration wait, Duration usual) {
  return wait >= std::max(engine::scaled(usual, slow_factor), usual + least_added_latency);
}

void Pace::add(const Reading& reading) {
  now_ = reading.at;
  follow_load(reading);
  if (reading.latency) {
    follow_latency(std::max<Duration>(*reading.latency, 1us));
  }
}

void Pace::follow_latency(Duration latency) {
  latency_ = latency;
  answered_at_ = now_;
  const auto usual = usual_latency();
  const bool slow = usual && is_slow(latency, *usual);
  if (!learned() && (slow || stall_)) {
    // The quickest answers come first. Of long polls, they say nothing of the ones that still wait.
    readings_ = 0;
  } else if (slow) {
    slow_since_ = slow_since_.value_or(now_);
    if (now_ - *slow_since_ < longest_slowdown) {
      return;
    }
    readings_ = 0;
  }
  slow_since_.reset();
  readings_ = std::min(readings_ + 1, usual_readings);
  log_usual_ += (std::log(engine::in_seconds(latency)) - log_usual_) / readings_;
}

// By Little's law, the requests that end account for the number in flight. Any more are stuck.
void Pace::follow_load(const Reading& reading) {
  const double expected = reading.accounted_for ? 2 * *reading.accounted_for + chance_in_flight : 0;
  if (reading.in_flight <= expected) {
    stall_.reset();
  } else if (!stall_) {
    stall_ = {.since = now_, .in_flight = reading.in_flight};
  } else {
    stall_->in_flight = reading.in_flight;
    stall_->silent = stall_->silent && !reading.accounted_for;
  }
}

std::optional<Duration> Pace::usual_latency() const {
  return readings_ > 0 ? std::optional{engine::from_seconds(std::exp(log_usual_))} : std::nullopt;
}

bool Pace::learned() const { return readings_ >= least_readings; }

std::optional<Pace::Slowdown> Pace::slowdown() const {
  if (!slow_since_ || answered_at_ - *slow_since_ < least_slowdown ||
      now_ - answered_at_ > std::max(slowdown_memory, 2 * latency_)) {
    return std::nullopt;
  }
  return Slowdown{.since = *slow_since_, .latency = latency_, .usual = *usual_latency()};
}

std::optional<Pace::Stall> Pace::stall() const {
  const Duration expected = std::max(latency_, usual_latency().value_or(0s));
  const Duration patience = std::max(least_stall, engine::scaled(expected, slow_factor));
  return stall_ && now_ - stall_->since >= patience ? stall_ : std::nullopt;
}

}  // namespace seawall::admin
