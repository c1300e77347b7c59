// The interface of every concurrency limit: fixed, adaptive, Vegas and AIMD.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <seawall/events.hpp>
#include <seawall/options.hpp>
#include <seawall/stats.hpp>

#include "base/ids.hpp"
#include "base/random.hpp"
#include "base/time.hpp"

namespace seawall::engine {

/// What the end of an attempt says about the dependency's load.
enum class LoadSignal : std::uint8_t {
  answered,
  timed_out,
  abandoned,   ///< Given up too soon to blame the dependency, which may still be working on it.
  overloaded,  ///< Refused by the dependency.
  shed,        ///< Refused by a Seawall on the dependency's side, which keeps its queue short.
  nothing,
};

struct LoadSample {
  LoadSignal signal = LoadSignal::nothing;
  /// Without the time that the caller or the driver took.
  Duration latency{};
  /// The slot was kept after its caller had gone.
  bool caller_left = false;
};

/// The calls that a limit can tell apart.
struct Flow {
  OperationId operation = 0;
  Criticality criticality = Criticality::critical;
};

/// Decides how many attempts may be in flight. The flows that share one limit, and one queue for
/// it, are a *partition*. Only the adaptive limit has more than one. Not thread-safe.
class Limiter {
 public:
  static constexpr std::size_t most_partitions = 16;

  /// What the limiter needs to know of an attempt when it ends.
  struct Entry {
    Flow flow{};
    TimePoint sent{};
    /// The limiter's own numbering.
    std::uint64_t sequence = 0;
  };

  /// What a partition's queue is told.
  struct Capacity {
    double slots = 0;
    /// How long an attempt holds one. Zero if that is not known.
    Duration latency{};
    /// Whether calls are refused once no slot has come free for long. An adaptive limit instead
    /// expects such a pause, while the dependency works off its own queue.
    bool fails_fast = false;
  };

  /// What a partition's queue tells.
  struct Demand {
    int waiting = 0;
    bool shedding = false;
  };

  struct Change {
    EventKind kind = EventKind::limit_changed;
    /// Unset if the limit covers several operations.
    std::optional<OperationId> operation{};
    int limit = 0;
    std::string cause{};
    /// One that has had most of the slot-time. The limiter leaves this to its owner.
    CallerId caller = anonymous_caller;
  };

  virtual ~Limiter() = default;

  /// An attempt is wanted, whether or not it will be admitted.
  virtual void arrive(Flow /*flow*/, TimePoint /*now*/) {}
  [[nodiscard]] virtual bool has_room(Flow flow, TimePoint now) const = 0;
  [[nodiscard]] virtual Entry admit(Flow flow, TimePoint now) = 0;
  virtual void release(const Entry& entry, const LoadSample& sample, TimePoint now) = 0;

  /// Unset while nothing limits the flow.
  [[nodiscard]] virtual std::optional<std::size_t> partition_of(Flow flow) const = 0;
  [[nodiscard]] virtual Capacity capacity(std::size_t partition) const = 0;
  virtual void note_demand(std::size_t /*partition*/, Demand /*demand*/, TimePoint /*now*/) {}

  /// Whether calls are waiting or about to, which is before any is refused.
  [[nodiscard]] virtual bool under_pressure() const = 0;
  /// Whether the flow's slots should stay taken until the dependency answers, even if the caller
  /// has left.
  [[nodiscard]] virtual bool outlasts_callers(Flow /*flow*/) const { return false; }

  /// Moves out the oldest change that has not been reported yet.
  [[nodiscard]] virtual std::optional<Change> take_change() { return std::nullopt; }
  /// Fills in the fields that are about limits. `operations` is indexed by `OperationId`.
  virtual void report(Stats& stats, std::span<OperationStats> operations, TimePoint now) = 0;
};

}  // namespace seawall::engine
