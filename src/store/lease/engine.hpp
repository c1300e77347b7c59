// What a database has to do for leases.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/store/lease.hpp>

namespace seawall::store {

struct LeaseClaim {
  std::string name;
  std::string owner;
  std::string acquire_id;
  Duration ttl{};
  /// The token is raised to this if it would be lower. Only SQL stores read it.
  std::int64_t least_token = 1;
};

struct Grant {
  std::int64_t token = 0;
  /// No longer than the claim's, and the store keeps the lease at least this long.
  Duration ttl{};
  /// The engine's own reference to the grant, if it needs one.
  std::int64_t handle = 0;
};

inline constexpr std::int64_t most_holders_listed = 1000;
/// For each lease. The oldest are forgotten.
inline constexpr std::int64_t most_jobs_remembered = 10'000;

/// Thread-safe. Only the store's clock decides expiry, and every call is safe to repeat.
class LeaseEngine {
 public:
  LeaseEngine() = default;
  LeaseEngine(const LeaseEngine&) = delete;
  LeaseEngine& operator=(const LeaseEngine&) = delete;
  virtual ~LeaseEngine() = default;

  /// Repeating the claim of a live grant renews that grant.
  virtual Answer<Grant> acquire(const LeaseClaim& claim, TimePoint deadline) = 0;
  /// These say whether the grant was still alive, and change nothing if not.
  virtual Answer<bool> renew(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) = 0;
  virtual Answer<bool> release(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) = 0;

  /// Of one lease, or of all if `name` is empty.
  virtual Answer<std::vector<Holder>> holders(std::string_view name, TimePoint deadline) = 0;

  /// The jobs that have succeeded under a lease.
  virtual Answer<bool> is_done(std::string_view name, std::string_view job, TimePoint deadline) = 0;
  virtual Answer<void> mark_done(std::string_view name, std::string_view job,
                                 TimePoint deadline) = 0;
  /// The newest first.
  virtual Answer<std::vector<std::string>> done_jobs(std::string_view name, TimePoint deadline) = 0;
  /// Says whether the job was marked as done.
  virtual Answer<bool> forget(std::string_view name, std::string_view job, TimePoint deadline) = 0;
};

[[nodiscard]] std::string new_acquire_id();

/// Throws `std::invalid_argument` if the store cannot keep leases.
[[nodiscard]] std::unique_ptr<LeaseEngine> lease_engine(const Store& store);

[[nodiscard]] std::unique_ptr<LeaseEngine> sql_lease_engine(std::shared_ptr<Backend> backend);

/// Throws `std::invalid_argument` if the user's file of leases cannot be written.
[[nodiscard]] std::unique_ptr<LeaseEngine> default_lease_engine(
    const std::shared_ptr<Backend>& backend);

/// The type of `seawall_etcd` (see component.hpp).
struct EtcdComponent {
  std::unique_ptr<LeaseEngine> (*open)(const Backend& backend);
};

/// `scope` tells apart leases of one name in different stores.
[[nodiscard]] std::unique_ptr<LeaseEngine> behind_soft_lock(std::unique_ptr<LeaseEngine> engine,
                                                            std::shared_ptr<Backend> redis,
                                                            const std::string& scope);

[[nodiscard]] inline Failure taken(std::string_view name, std::string_view owner) {
  return {Cause::taken, "the lease \"" + std::string{name} + "\" is held by " + std::string{owner}};
}

}  // namespace seawall::store
