// A dependency's operations: their ids, names, counts and latencies.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <seawall/stats.hpp>

#include "base/check.hpp"
#include "base/ids.hpp"
#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "policy/failure_spread.hpp"
#include "policy/latency_profile.hpp"

namespace seawall::engine {

/// Shared by the operations that the table has no room for.
inline constexpr OperationId overflow_operation = 0;

/// What is known of the operation that has one id. Thread-safe.
class OperationRecord {
 public:
  /// Each call is `begun`, and later one of the others.
  enum class Calls : std::uint8_t { begun, succeeded, refused, failed, kinds };

  void count(unsigned shard, Calls kind) noexcept {
    counts_[shard][static_cast<std::size_t>(kind)].fetch_add(1, std::memory_order_relaxed);
  }

  [[nodiscard]] LatencyProfile& latency() noexcept { return latency_; }
  [[nodiscard]] FailureSpread& failure_spread() noexcept { return failure_spread_; }
  /// Never null. It may be asked for under any lock.
  [[nodiscard]] std::shared_ptr<const std::string> name() const;
  /// The name of the route within which it was learned, if it was.
  [[nodiscard]] std::string route() const;
  /// Whether the name is settled. Until then a learned one may hold what is really a parameter.
  [[nodiscard]] bool listed() const noexcept { return listed_; }
  /// Fills in the name and the counts.
  [[nodiscard]] OperationStats stats() const;

 private:
  friend class OperationTable;

  using Counts = std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Calls::kinds)>;

  void set_name(std::string name, std::string route = {});
  [[nodiscard]] std::uint64_t total(Calls kind) const noexcept;
  [[nodiscard]] bool has_calls_under_way() const noexcept;
  /// Calls under way stay counted as begun.
  void reset();

  Sharded<Counts> counts_;
  LatencyProfile latency_;
  FailureSpread failure_spread_;
  /// Changes when a lease ends, and when the id passes to another operation.
  RelaxedAtomic<std::uint32_t> tenure_;
  RelaxedAtomic<TimePoint> last_used_{TimePoint::min()};
  RelaxedAtomic<bool> listed_;
  /// Guarded by the table's mutex.
  int holders_ = 0;

  mutable std::mutex name_mutex_;
  std::shared_ptr<const std::string> name_;
  std::string route_;
};

/// Gives out at most `most_operations` ids. Once all are out, an idle operation loses its id to a
/// new one. Thread-safe.
class OperationTable {
 public:
  /// An id for as long as it is in use.
  struct Lease {
    OperationId id = overflow_operation;
    std::uint32_t tenure = 0;
  };

  /// An operation is idle once it has had no call for this long: the breaker's default window.
  static constexpr Duration idle_after = 10s;

  /// `on_assign` runs before an id is given to an operation, whether or not another had it before.
  /// It runs under the table's lock.
  explicit OperationTable(std::function<void(OperationId)> on_assign);

  /// `id` must have been given out. The reference lasts as long as the table.
  [[nodiscard]] OperationRecord& operator[](OperationId id) const noexcept {
    SEAWALL_DEBUG_CHECK(id < most_operations && records_[id] != nullptr);
    return *records_[id];
  }

  /// For an operation that a program declares: the id is its own until `release`. Operations with
  /// the same name, unless that is empty, are one.
  [[nodiscard]] OperationId hold(const std::string& name, TimePoint now);
  void release(OperationId id) noexcept;

  /// For an operation that was learned. It has no name, and is not listed, until `rename`.
  [[nodiscard]] std::optional<Lease> lease(TimePoint now);
  /// Returns whether the id is still the lease's.
  [[nodiscard]] bool renew(Lease lease, TimePoint now) const noexcept;
  void rename(Lease lease, std::string name, bool listed, std::string route = {});
  void end(Lease lease) noexcept;

  /// The operations that statistics show: those with a settled name that have had a call.
  [[nodiscard]] std::vector<OperationId> listed() const;

 private:
  [[nodiscard]] std::optional<OperationId> assign(TimePoint now);
  [[nodiscard]] std::optional<OperationId> find_vacancy(TimePoint now);

  std::function<void(OperationId)> on_assign_;
  mutable std::mutex mutex_;
  std::array<std::unique_ptr<OperationRecord>, most_operations> records_;
  OperationId size_ = 0;
  /// A search that finds no vacancy is not repeated before this.
  TimePoint next_search_ = TimePoint::min();
};

}  // namespace seawall::engine
