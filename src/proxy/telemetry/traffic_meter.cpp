#include "proxy/telemetry/traffic_meter.hpp"

#include <algorithm>

namespace seawall::proxy {

void Rejections::add(unsigned shard, std::string_view reason) noexcept {
  const auto index = std::find(reasons.begin(), reasons.end() - 1, reason) - reasons.begin();
  shards_[shard][index].fetch_add(1, std::memory_order_relaxed);
}

Rejections::Totals Rejections::read() const noexcept {
  Totals totals{};
  for (const auto& counts : shards_) {
    for (std::size_t index = 0; index < totals.size(); ++index) {
      totals[index] += counts[index];
    }
  }
  return totals;
}

}  // namespace seawall::proxy
