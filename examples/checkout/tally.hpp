// What became of the orders of one phase.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "shop.hpp"

namespace checkout {

class Tally {
 public:
  void add(const Receipt& receipt, Duration latency) {
    ++orders_;
    succeeded_ += receipt.paid && latency < patience ? 1 : 0;
    coupons_ += receipt.served[0] ? 1 : 0;
    other_extras_ += (receipt.served >> 1).count();
    ++by_millisecond_[std::min(latency, patience) / 1ms];
  }

  void add(const Tally& other) {
    orders_ += other.orders_;
    succeeded_ += other.succeeded_;
    coupons_ += other.coupons_;
    other_extras_ += other.other_extras_;
    std::ranges::transform(by_millisecond_, other.by_millisecond_, by_millisecond_.begin(),
                           std::plus{});
  }

  [[nodiscard]] bool holds() const { return percent(succeeded_) >= 99.95 && percentile(99) < 300; }

  static void print_heading() {
    std::puts("phase            orders  succeeded     p50      p99  with coupons  other extras");
  }

  void print(const char* phase) const {
    std::printf("%-13s %9.0f %9.3f%% %4d ms %5d ms %12.2f%% %12.2f%%\n", phase,
                static_cast<double>(orders_), percent(succeeded_), percentile(50), percentile(99),
                percent(coupons_), percent(other_extras_) / (extras.size() - 1));
  }

 private:
  [[nodiscard]] double percent(std::uint64_t count) const {
    return orders_ == 0 ? 0 : 100 * static_cast<double>(count) / static_cast<double>(orders_);
  }

  /// In milliseconds, rounded up. Orders that failed count too.
  [[nodiscard]] int percentile(double rank) const {
    int milliseconds = 0;
    for (std::uint64_t seen = 0; seen < orders_ && percent(seen) < rank; ++milliseconds) {
      seen += by_millisecond_[milliseconds];
    }
    return milliseconds;
  }

  std::uint64_t orders_ = 0;
  std::uint64_t succeeded_ = 0;
  std::uint64_t coupons_ = 0;
  std::uint64_t other_extras_ = 0;
  std::vector<std::uint64_t> by_millisecond_ = std::vector<std::uint64_t>(patience / 1ms + 1);
};

}  // namespace checkout
