// What the proxy counts. Each worker counts on cache lines of its own, and readers add up.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/sharded.hpp"
#include "guard/traffic_meter.hpp"
#include "metrics/process_stats.hpp"

namespace seawall::proxy {

using engine::Traffic;
using engine::TrafficMeter;

/// Counts the errors that the proxy answers before a request reaches a guard. Thread-safe.
class Rejections {
 public:
  static constexpr auto reasons = metrics::rejection_reasons;
  using Totals = metrics::Rejections;

  void add(unsigned shard, std::string_view reason) noexcept;
  [[nodiscard]] Totals read() const noexcept;

 private:
  engine::Sharded<std::array<std::atomic<std::uint64_t>, reasons.size()>> shards_;
};

}  // namespace seawall::proxy
