// The two ways to a database: Seawall's own connections, and a transaction of the application's.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include <seawall/clock.hpp>
#include <seawall/store/answer.hpp>
#include <seawall/units.hpp>

struct sqlite3;
struct pg_conn;

namespace seawall::store {

class Backend;
class Sql;
struct Access;

struct StoreOptions {
  /// `sqlite:FILE`, `postgres://...`, `redis://...` or `etcd://...`. With the default, leases are
  /// also taken in `~/.local/state/seawall/leases.db`, so that no working directory has its own.
  std::string url = "sqlite:seawall.db";
  /// The longest that one call to the store may take, connecting included.
  Duration timeout = std::chrono::seconds{2};
  /// The most connections open at once. SQLite has one, whatever this says.
  int connections = 8;
};

/// A database that Seawall connects to, when first needed and again after any loss. A handle:
/// copies share one set of connections, and all are thread-safe. A child of `fork` opens its own.
class Store {
 public:
  /// Throws `std::invalid_argument` if an option is wrong, or the database's component not linked.
  explicit Store(const StoreOptions& options);
  Store() : Store(StoreOptions{}) {}

  /// The URL without its password and parameters, for a log.
  [[nodiscard]] const std::string& name() const;

 private:
  friend struct Access;
  friend class MemoryStore;

  Store(std::in_place_t /*tag*/, std::shared_ptr<Backend> backend) noexcept
      : backend_(std::move(backend)) {}

  std::shared_ptr<Backend> backend_;
};

/// A transaction that the application has begun on its own connection, and will commit or roll back
/// itself. After any `Failure` it must roll back. As thread-safe as the connection is.
class Transaction {
 public:
  /// Begin with `BEGIN IMMEDIATE`. Waits are bounded by the connection's own busy timeout. In a
  /// test, a `ManualClock` decides when keys expire and deadlines pass.
  explicit Transaction(sqlite3* connection, Clock clock = {});
  /// A call that outlasts `timeout` breaks the connection, which rolls the transaction back.
  /// `PQreset` mends it.
  explicit Transaction(pg_conn* connection, Duration timeout = std::chrono::seconds{2});

 private:
  friend struct Access;

  std::shared_ptr<Sql> sql_;
  Duration timeout_ = off;
  Clock clock_;
};

}  // namespace seawall::store
