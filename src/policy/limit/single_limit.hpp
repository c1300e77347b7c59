// One limit for all flows together: a fixed number, or one that Vegas or AIMD moves.
#pragma once

#include <algorithm>
#include <memory>

#include "base/check.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// By itself it is a fixed limit.
class SingleLimit : public Limiter {
 public:
  struct Sample {
    Duration latency{};
    /// Attempts in flight when this one started, itself included.
    int in_flight = 0;
    /// It timed out, or was refused as overload.
    bool dropped = false;
  };

  explicit SingleLimit(int limit) noexcept : limit_(limit) {}

  /// At least 1.
  [[nodiscard]] int limit() const noexcept { return limit_; }
  void set_limit(int limit) noexcept { limit_ = std::max(limit, floor_); }
  void set_floor(int floor) noexcept {
    floor_ = std::max(floor, 1);
    set_limit(limit_);
  }
  /// Where an algorithm moves the limit.
  virtual void record(const Sample& /*sample*/) {}

  [[nodiscard]] bool has_room(Flow /*flow*/, TimePoint /*now*/) const final {
    return in_flight_ < limit_;
  }
  [[nodiscard]] Entry admit(Flow flow, TimePoint now) final {
    return {.flow = flow, .sent = now, .sequence = static_cast<std::uint64_t>(++in_flight_)};
  }
  void release(const Entry& entry, const LoadSample& sample, TimePoint /*now*/) final {
    SEAWALL_DEBUG_CHECK(in_flight_ > 0);
    --in_flight_;
    if (sample.signal != LoadSignal::abandoned && sample.signal != LoadSignal::nothing) {
      record({.latency = sample.latency,
              .in_flight = static_cast<int>(entry.sequence),
              .dropped = sample.signal != LoadSignal::answered});
    }
  }

  [[nodiscard]] std::optional<std::size_t> partition_of(Flow /*flow*/) const final { return 0; }
  [[nodiscard]] Capacity capacity(std::size_t /*partition*/) const final {
    return {.slots = static_cast<double>(limit_), .fails_fast = true};
  }
  /// From nine tenths of the slots. A single attempt is never pressure, even under a limit of 1.
  [[nodiscard]] bool under_pressure() const final {
    return in_flight_ >= std::max(limit_ - limit_ / 10, 2);
  }
  void report(Stats& stats, std::span<OperationStats> /*operations*/, TimePoint /*now*/) final {
    stats.limit = limit_;
  }

 private:
  int limit_;
  int floor_ = 1;
  int in_flight_ = 0;
};

inline constexpr int usual_first_limit = 20;
inline constexpr int highest_limiter_limit = 1'000;

[[nodiscard]] std::unique_ptr<SingleLimit> make_vegas(int first_limit, Random random);
[[nodiscard]] std::unique_ptr<SingleLimit> make_aimd(int first_limit);

}  // namespace seawall::engine
