// One worker's part in keeping the process below its memory ceiling.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "net/allowance.hpp"
#include "proxy/resources/resource_limits.hpp"

namespace seawall::proxy {

/// Tells the process what the worker has taken on, and sets the worker's allowance from what is
/// left. `requests` is always how many the worker has under way.
class MemoryShare {
 public:
  MemoryShare(ResourceLimits& resources, net::Allowance& allowance)
      : resources_(resources), allowance_(allowance) {}

  /// A flood would be far past the ceiling by the monitor's next look.
  void note_allocated(std::size_t bytes, std::size_t requests) {
    unmeasured_ += bytes;
    const bool surge = requests >= counted_ + requests_between_counts;
    if (surge) {
      unmeasured_ += (requests - counted_) * request_size;
    }
    if (unmeasured_ >= bytes_between_looks) {
      unmeasured_ = 0;
      // Only the monitor ends a shortage, so that it logs each.
      const std::size_t at_least = resources_.short_of_memory() ? resources_.memory() : 0;
      resources_.set_memory(std::max(resources_.measure_memory(), at_least));
    }
    if (surge || unmeasured_ == 0) {
      tighten(requests);
    }
  }

  /// Never raises the allowance, since every change is announced to every HTTP/2 peer.
  void tighten(std::size_t requests) { follow(requests, allowance_.bytes()); }
  void reset(std::size_t requests) { follow(requests, net::Allowance::most); }

 private:
  static constexpr std::size_t bytes_between_looks = std::size_t{512} * 1024;
  /// All workers write to one count, so each does so seldom.
  static constexpr std::size_t requests_between_counts = 16;
  /// About what a request's own objects take, in bytes.
  static constexpr std::size_t request_size = std::size_t{8} * 1024;

  void follow(std::size_t requests, std::size_t at_most) {
    resources_.count_requests(std::exchange(counted_, requests), requests);
    allowance_.set(std::min(resources_.allowance(), at_most), resources_.out_of_memory());
  }

  ResourceLimits& resources_;
  net::Allowance& allowance_;
  std::size_t unmeasured_ = 0;
  std::size_t counted_ = 0;
};

}  // namespace seawall::proxy
