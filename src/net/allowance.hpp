// How much of a body one stream may hold while its receiver is not taking it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <utility>

#include <boost/intrusive/list.hpp>

namespace seawall::net {

/// Bounds each read from a socket, each HTTP/2 window and each queue of output on one loop. Whoever
/// runs the loop lowers it as memory fills, so that many stalled streams cost no more than a few.
class Allowance {
 public:
  /// A queue of this size and one more read fit in the smallest block.
  static constexpr std::size_t least = std::size_t{2} * 1024;
  /// Keeps 250 MB/s flowing over a round trip of 1 ms.
  static constexpr std::size_t most = std::size_t{256} * 1024;

  /// Is called, for as long as it lasts, when `bytes` has changed.
  class Listener : public boost::intrusive::list_base_hook<
                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    Listener(Allowance& allowance, std::function<void()> on_change)
        : on_change_(std::move(on_change)) {
      allowance.listeners_.push_back(*this);
    }

   private:
    friend class Allowance;

    std::function<void()> on_change_;
  };

  /// A power of two, so that it seldom changes.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  /// Whether memory is tight, and `held` is more than one stream's part of it.
  [[nodiscard]] bool exceeded_by(std::size_t held) const noexcept {
    return bytes_ < most && held > bytes_;
  }
  /// Memory is far past its ceiling, so what peers were promised earlier can no longer be kept.
  [[nodiscard]] bool exhausted() const noexcept { return exhausted_; }

  void set(std::size_t bytes, bool exhausted) {
    exhausted_ = exhausted;
    const std::size_t rounded = std::bit_floor(std::clamp(bytes, least, most));
    if (std::exchange(bytes_, rounded) != rounded) {
      for (const Listener& listener : listeners_) {
        listener.on_change_();
      }
    }
  }

 private:
  std::size_t bytes_ = most;
  bool exhausted_ = false;
  boost::intrusive::list<Listener, boost::intrusive::constant_time_size<false>> listeners_;
};

}  // namespace seawall::net
