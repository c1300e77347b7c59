#include "proxy/resources/resource_limits.hpp"

#include <algorithm>

#include "net/acceptor.hpp"
#include "net/allowance.hpp"

namespace seawall::proxy {
namespace {

/// A stalled request holds a window, what is kept for a retry, a queue of output and one more read.
constexpr std::size_t buffers_per_request = 4;
/// These two are multiples of the ceiling, and keep memory within one and a half times it. At the
/// first, requests that hold more than their allowance are cut off. The second bounds what memory
/// would be if every request under way filled its buffers at the least allowance.
constexpr double exhausted_at = 1.125;
constexpr double most_committed = 1.3;

}  // namespace

void ResourceLimits::follow(const config::Config& config) {
  most_connections_ = config.limits.connections.value_or(net::Acceptor::most_connections());
  most_memory_ = memory_ceiling(config);
}

ConnectionAdmission ResourceLimits::admit_connection() {
  if (full()) {
    ++overflow_;
  } else if (!short_of_memory_) {
    return {.token = admitted_};
  }
  return {.token = holders(overflowing_) < most_overflowing ? overflowing_ : nullptr,
          .overflow = true};
}

void ResourceLimits::set_memory(std::size_t bytes) noexcept {
  memory_ = bytes;
  const auto committed =
      static_cast<double>(bytes + requests_ * buffers_per_request * net::Allowance::least);
  const std::size_t use = std::max(bytes, static_cast<std::size_t>(committed / most_committed));
  short_of_memory_ = use >= (short_of_memory_ ? most_memory_ / 10 * 9 : most_memory_.load());
}

bool ResourceLimits::out_of_memory() const noexcept {
  return static_cast<double>(memory_) >= static_cast<double>(most_memory_) * exhausted_at;
}

std::size_t ResourceLimits::allowance() const noexcept {
  const std::size_t ceiling = most_memory_;
  const std::size_t room = ceiling - std::min(ceiling, memory_.load());
  return room / (buffers_per_request * std::max<std::size_t>(requests_, 1));
}

}  // namespace seawall::proxy
