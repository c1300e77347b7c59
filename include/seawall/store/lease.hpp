// One holder at a time: leases, and leader election.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/clock.hpp>
#include <seawall/context.hpp>
#include <seawall/store/answer.hpp>
#include <seawall/store/store.hpp>
#include <seawall/units.hpp>

namespace seawall::store {

class LeaseEngine;
class LeaseRenewer;

struct LeaseOptions {
  /// How long a lease outlives its last renewal, from 100 ms to 24 hours. A shorter one is taken
  /// over sooner after a crash, and lost sooner when the store is slow.
  Duration ttl = std::chrono::seconds{10};
  /// Who others are told holds the lease. Empty means HOST:PID. It need not be unique.
  std::string owner{};
  /// A Redis store that keeps waiters away from the real one. It grants nothing, and is passed by
  /// when it fails.
  std::optional<Store> soft_lock{};
};

struct AcquireOptions {
  /// How long to keep trying while the lease is taken or the store is away. `off` is for ever.
  Duration wait{};
  /// Ends the wait. It has no effect on a lease once that is granted.
  std::stop_token stop{};
  /// While a grant lives, the same owner with the same id gets it again, with the same token: that
  /// settles an `unknown`. Two workers must never share one. Empty means a new, random one.
  std::string acquire_id{};
};

struct Holder {
  std::string name{};
  std::string owner{};
  std::int64_t token = 0;
  /// Until expiry, by the store's clock.
  Duration remaining{};
};

/// What the store found when a lease was given back.
enum class Release : std::uint8_t {
  released,  ///< It still had this grant.
  gone,      ///< The grant had expired, or was released before.
};

/// A turn, which two threads of its own keep alive until it is released or lost. A paused holder
/// can always act too late, so pass `token` to whatever is written. Thread-safe. One that was moved
/// from can only be assigned to or destroyed. After `fork` the parent keeps it: in the child it is
/// not held, its stop token is stopped, and destroying it releases nothing.
class Lease {
 public:
  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease&& other) noexcept;
  /// Releases. It must not run inside a callback of `stop_token`.
  ~Lease();

  /// Positive, and higher than that of every earlier grant of this name.
  [[nodiscard]] std::int64_t token() const noexcept;

  /// Stopped a third of the TTL before expiry, whatever the store or the network is doing, and at
  /// once if the store says that the lease is gone. Releasing stops it too.
  [[nodiscard]] std::stop_token stop_token() const noexcept;

  /// Reads the clock, so it is right even straight after a pause. Once false, it stays false.
  [[nodiscard]] bool held() const;

  /// How long, at least, until somebody else can be granted the lease.
  [[nodiscard]] Duration remaining() const;

  /// Ends the turn, and says whether the store still had this grant. It never touches a
  /// successor's. After a failure the lease expires by itself.
  Answer<Release> release(const Context& context = {});

 private:
  friend class Leases;

  struct Delete {
    void operator()(LeaseRenewer* renewer) const noexcept;
  };

  explicit Lease(std::unique_ptr<LeaseRenewer> renewer) noexcept;

  std::unique_ptr<LeaseRenewer, Delete> renewer_;
};

}  // namespace seawall::store

template <>
inline constexpr bool seawall::detail::is_held<seawall::store::Lease> = true;
template <>
inline constexpr bool seawall::detail::may_say_no<std::optional<seawall::store::Holder>> = true;

namespace seawall::store {

/// The leases in a SQLite, PostgreSQL or etcd store. A name, an owner and an acquire id are each 1
/// to 255 bytes of UTF-8 without control characters. A handle: copies are cheap and thread-safe.
class Leases {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is wrong.
  explicit Leases(const Store& store, const LeaseOptions& options = {});

  /// Fails with `Cause::taken` if somebody else holds the lease. `context` ends the wait, and has
  /// no effect on a lease once that is granted.
  [[nodiscard]] Answer<Lease> acquire(std::string_view name, const AcquireOptions& options = {},
                                      const Context& context = {}) const;

  /// Stands for election until `stop`, and runs `term` on this thread each time it wins. The
  /// lease's token numbers the term. `term` must return when the lease's stop token says so, which
  /// `stop` also causes; returning sooner resigns. Only `Cause::refused` ends the campaign early.
  Answer<void> lead(std::string_view name, const std::stop_token& stop,
                    const std::function<void(const Lease&)>& term) const;

  /// Who holds the lease, or leads, if anybody does. It may have changed by the time it is read.
  [[nodiscard]] Answer<std::optional<Holder>> holder(std::string_view name,
                                                     const Context& context = {}) const;
  /// The first 1,000 by name.
  [[nodiscard]] Answer<std::vector<Holder>> holders(const Context& context = {}) const;

 private:
  std::shared_ptr<LeaseEngine> engine_;
  std::string owner_;
  Duration ttl_;
  Duration timeout_;
  Clock clock_;
};

}  // namespace seawall::store
