// A failure detector for anything that sends heartbeats.
#pragma once

#include <memory>
#include <optional>

#include <seawall/clock.hpp>
#include <seawall/units.hpp>

namespace seawall {

struct PhiOptions {
  /// The gap expected between heartbeats. The detector then learns from the last hundred.
  DurationOption interval = std::chrono::seconds{1};
  /// The suspicion at which the peer is suspected: a mistake has odds of 1 in 10^phi.
  double phi = 8;
  /// The least jitter assumed, however punctual the heartbeats. Lower values notice a failure
  /// sooner, and mistake a hiccup for one. Left unset, half of `interval` and at least 10 ms.
  std::optional<DurationOption> min_deviation{};
};

/// Tells how unusual a peer's silence is, given the gaps between its heartbeats so far. Silence
/// counts from construction, so a peer that never speaks is suspected too. Thread-safe.
class PhiDetector {
 public:
  /// Throws `std::invalid_argument`, naming the option that is out of range.
  explicit PhiDetector(const PhiOptions& options = {}, Clock clock = {});
  /// A detector that was moved from can only be assigned to or destroyed.
  PhiDetector(PhiDetector&& other) noexcept;
  PhiDetector& operator=(PhiDetector&& other) noexcept;
  ~PhiDetector();

  /// The peer was heard from just now. A gap that ends under suspicion is not learned from.
  void heartbeat();

  /// The suspicion now: finite, not negative, and rising until the next heartbeat.
  [[nodiscard]] double phi() const;

  /// Whether the suspicion has reached `PhiOptions::phi`.
  [[nodiscard]] bool suspected() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace seawall
