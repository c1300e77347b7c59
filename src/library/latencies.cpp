#include <numeric>

#include <seawall/stats.hpp>

#include "base/time.hpp"

namespace seawall {

std::optional<Duration> Latencies::quantile(double rank) const {
  const std::uint64_t total = std::reduce(counts.begin(), counts.end());
  if (total == 0) {
    return std::nullopt;
  }
  double left = rank * static_cast<double>(total);
  Duration lower{};
  for (std::size_t index = 0; index < bounds.size(); ++index) {
    const auto here = static_cast<double>(counts[index]);
    if (here > 0 && left <= here) {
      return lower + engine::scaled(bounds[index] - lower, left / here);
    }
    left -= here;
    lower = bounds[index];
  }
  return lower;
}

}  // namespace seawall
