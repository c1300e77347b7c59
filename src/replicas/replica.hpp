// All that is known of one replica.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "replicas/hidden_load.hpp"
#include "replicas/in_flight.hpp"
#include "replicas/outlier_stats.hpp"
#include "replicas/phi.hpp"
#include "replicas/slow_start.hpp"

namespace seawall::engine {

/// Names a replica for as long as its address stays in the set. The first configuration's endpoints
/// are numbered from 0, in their order.
using ReplicaId = std::uint16_t;

/// `local` is the guard's own zone, and every replica if zones are not in use.
enum class Locality : std::uint8_t { local, remote };

/// The replicas that a call has used lately.
class Tried {
 public:
  void add(ReplicaId id) noexcept { ids_[count_++ % ids_.size()] = id; }

  /// Whether the call's last attempt reached no replica. A replica that is believed to be unhealthy
  /// is then a better choice than one that has been tried.
  void set_unreached(bool unreached) noexcept { unreached_ = unreached; }
  [[nodiscard]] bool unreached() const noexcept { return unreached_; }

  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }

  [[nodiscard]] bool contains(ReplicaId id) const noexcept {
    for (std::size_t i = 0; i < count_ && i < ids_.size(); ++i) {
      if (ids_[i] == id) {
        return true;
      }
    }
    return false;
  }

 private:
  std::array<ReplicaId, 8> ids_{};
  std::uint16_t count_ = 0;
  bool unreached_ = false;
};

enum class OutlierStatus : std::uint8_t {
  normal,
  ejection_capped,  ///< An outlier that stays in rotation, because `max_ejected` has been reached.
  ejected,
};

/// Why an outlier was last ejected, and when it may return.
struct Ejection {
  EjectionCause cause = EjectionCause::none;
  /// Kept after the ejection ends, so that the next one can be twice as long.
  Duration length{};
  TimePoint probe_at{};
  TimePoint restored_at{};
  /// All replicas were outliers together, so no others can carry the load during a slow start.
  bool skip_slow_start = false;
};

/// What health checks have shown of one replica.
struct CheckHistory {
  /// Unset while health checks are off.
  std::optional<Phi> detector{};
  bool suspected = false;
  /// It was added to a running set, and has not passed a check yet.
  bool awaits_first_pass = false;
};

/// Never freed while its set lives, only reused for another address once no attempt is on it. So a
/// stale pointer is always safe to read through, and choosing needs no lock.
struct alignas(cache_line) Replica {
  explicit Replica(ReplicaId number) noexcept : id(number) {}

  /// Out of the rotation whatever its attempts show. Needs the set's mutex.
  [[nodiscard]] bool excluded() const noexcept { return health.suspected || drained; }
  [[nodiscard]] bool outlier() const noexcept { return status != OutlierStatus::normal; }
  [[nodiscard]] bool ejected() const noexcept { return status == OutlierStatus::ejected; }

  const ReplicaId id;
  RelaxedAtomic<Locality> locality;
  RelaxedAtomic<OutlierStatus> status;
  /// Choosing raises `in_flight` and then reads `listed`; reuse goes the other way round. Both are
  /// sequentially consistent, so at least one of them sees the other.
  std::atomic<bool> listed = false;
  /// Rises when `status` changes, so that reports of older attempts can be ignored.
  RelaxedAtomic<std::uint32_t> generation;
  HiddenLoad hidden_load;
  SlowStart slow_start;
  InFlight in_flight;
  OutlierStats outlier_stats;
  /// Constant while the replica is listed or has attempts in flight.
  std::string address;

  // The rest is guarded by the set's mutex.
  std::string zone;
  Ejection ejection;
  CheckHistory health;
  bool drained = false;
};

}  // namespace seawall::engine
