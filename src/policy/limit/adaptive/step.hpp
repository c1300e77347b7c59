// The decisions: pure functions from a limit and a window of measurements to a limit and a reason.
#pragma once

#include <cstdint>

namespace seawall::engine {

enum class LimitReason : std::uint8_t {
  // Why a limit is imposed
  queue_found,
  stalled,
  spillover,
  // Why the queue limit moves
  short_queue,
  long_queue,
  failing,
  slower,
  quicker,
  // Why the protective limit is imposed, or moves
  others_delayed,
  outranked,
  others_well,
  // Why a limit stays
  no_effect,
  no_evidence,
};

template <class State>
struct LimitStep {
  State next;
  LimitReason reason = LimitReason::no_evidence;
};

/// The limit that keeps a partition's own latency near its baseline. Stretches are logarithms.
struct QueueLimit {
  double limit = 0;
  /// While it is being cut: the limit and the stretch at which that began. Otherwise zero.
  double cut_from = 0;
  double stretch_then = 0;
  /// Halving it did not lower latency, so the partition's own attempts are not the cause. It stays
  /// until a probe shows what is. `stretch_then` is then the stretch at half.
  bool held = false;
};

struct QueueWindow {
  double stretch = 0;
  /// Its standard error, with that of the baseline.
  double error = 0;
  int samples = 0;
  /// The shares of the attempts that timed out, and that the dependency refused.
  double timeouts = 0;
  double refusals = 0;
  /// The logarithm of the stretch to aim at.
  double target = 0;
  /// While nothing fails, the limit goes up to this, whatever the latency.
  double floor = 0;
  /// Whether calls had to wait for this limit.
  bool reached = true;
  bool baseline_trusted = true;
  /// Whether a higher latency may be accepted without a probe.
  bool may_accept_slower = false;
  /// Whether it goes down to one attempt even if that does not lower latency.
  bool yields = false;
  /// Whether it began far too low on purpose, and doubles while latency is under the target.
  bool slow_start = false;
};

/// The stretch that a limit of this size aims at.
[[nodiscard]] double target_stretch(double limit, bool baseline_trusted = true) noexcept;

/// After `slower` and `quicker`, the window's latency is the new baseline.
[[nodiscard]] LimitStep<QueueLimit> step(QueueLimit state, const QueueWindow& window) noexcept;

/// The limit that keeps a partition from delaying other flows.
struct ProtectiveLimit {
  enum class Trend : std::uint8_t { rising, falling, falling_from_severe_harm };

  double limit = 0;
  Trend trend = Trend::rising;
  /// Where it last did harm. Zero if it has done none.
  double harmful_load = 0;
  /// How often in a row that harm was severe.
  int relapses = 0;
};

struct ProtectiveWindow {
  /// In seconds, as is the time for which one of the partition's attempts holds its slot.
  double length = 0;
  double slot_time = 0;
  /// The others' mean latency as a multiple of their baselines.
  double stretch = 1;
  /// Some of the others have timed out or stalled.
  bool severe = false;
  /// Calls that outrank this partition's are short of capacity.
  bool outranked = false;
  /// Whether the partition's attempts take far longer than the others'.
  bool slow = false;
  /// Its attempts: those in flight, their usual number, and what all of its calls would need.
  double load = 0;
  double usual_load = 0;
  double demand = 0;
  /// Whether calls had to wait for this limit, and nothing speaks against raising it.
  bool may_rise = true;
};

[[nodiscard]] LimitStep<ProtectiveLimit> step(ProtectiveLimit state,
                                              const ProtectiveWindow& window) noexcept;

}  // namespace seawall::engine
