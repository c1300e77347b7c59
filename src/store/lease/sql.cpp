// Leases as rows in SQLite or PostgreSQL. Nothing belongs to a connection, so a pooler is harmless,
// and a row is never deleted, so its token never starts again.
#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "store/backend.hpp"
#include "store/lease/clock.hpp"
#include "store/lease/engine.hpp"
#include "store/lease/schemas.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

constexpr std::string_view first_lease_tables = R"(
  CREATE TABLE seawall_leases (
    name TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    acquire_id TEXT NOT NULL,
    token BIGINT NOT NULL,
    boot TEXT NOT NULL,
    expires_ms BIGINT NOT NULL);
  CREATE TABLE seawall_jobs (
    lease TEXT NOT NULL,
    job TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (lease, job)))";
constexpr std::array lease_migrations{Migration{first_lease_tables, first_lease_tables}};
constexpr std::array<std::string_view, 2> lease_privileges{
    "SELECT, INSERT, UPDATE ON seawall_leases", "SELECT, INSERT, DELETE ON seawall_jobs"};

/// The store's clock, as SQL. PostgreSQL's is the server's. SQLite has no server, so its clock is
/// the time since this boot of the host, which nobody can set.
struct StoreClock {
  std::string boot;
  std::string now;
  /// A real clock may be most of a millisecond off its reading, so a lease gets its last one too.
  std::string outlasts = " >= ";

  static Answer<StoreClock> of(const Backend& backend, const Sql& sql) {
    if (is_manual(backend.clock())) {
      return StoreClock{"''", sql.clock(), " > "};
    }
    if (sql.engine() == Engine::postgres) {
      return StoreClock{"''", sql.clock()};
    }
    static const std::string boot_id = [] {
      std::string id;
      std::ifstream{"/proc/sys/kernel/random/boot_id"} >> id;
      return id;
    }();
    if (boot_id.empty()) {
      return Failure{Cause::refused, "leases need /proc/sys/kernel/random/boot_id to be readable"};
    }
    return StoreClock{"'" + boot_id + "'", std::to_string(in_milliseconds(uptime()))};
  }

  /// The condition that the row `l` has not expired.
  [[nodiscard]] std::string live() const {
    return "(l.boot = " + boot + " AND l.expires_ms" + outlasts + now + ")";
  }
};

std::string acquire_statement(const StoreClock& clock) {
  const std::string same_claim = "(l.owner = $2 AND l.acquire_id = $3)";
  const std::string expiry = clock.now + " + $4";
  const std::string token = "CASE WHEN l.token < $5 THEN $5 WHEN " + same_claim + " AND " +
                            clock.live() + " THEN l.token ELSE l.token + 1 END";
  // PostgreSQL locks a conflicting row before it evaluates the update, so the clock is fresh.
  return "INSERT INTO seawall_leases AS l VALUES ($1, $2, $3, $5, " + clock.boot + ", " + expiry +
         ") ON CONFLICT (name) DO UPDATE SET owner = $2, acquire_id = $3, boot = excluded.boot,"
         " token = " +
         token + ", expires_ms = CASE WHEN l.boot = excluded.boot AND l.expires_ms > " + expiry +
         " THEN l.expires_ms ELSE " + expiry +
         " END"
         " WHERE " +
         same_claim + " OR NOT " + clock.live() + " RETURNING token";
}

std::string update_statement(const StoreClock& clock, const std::string& expiry) {
  return "UPDATE seawall_leases AS l SET expires_ms = " + expiry +
         " WHERE name = $1 AND owner = $2 AND acquire_id = $3 AND token = $4 AND " + clock.live() +
         " RETURNING token";
}

class SqlLeases final : public LeaseEngine {
 public:
  explicit SqlLeases(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  Answer<Grant> acquire(const LeaseClaim& claim, TimePoint deadline) override {
    // Looking first means that waiters take no lock that the holder's renewal would wait for.
    const auto rival = read(
        [](const StoreClock& clock) {
          return "SELECT owner FROM seawall_leases AS l WHERE name = $1 AND " + clock.live() +
                 " AND NOT (owner = $2 AND acquire_id = $3)";
        },
        {claim.name, claim.owner, claim.acquire_id}, deadline);
    SEAWALL_RETURN_IF_FAILED(rival);
    if (!rival->empty()) {
      return taken(claim.name, rival->front().text(0));
    }
    const auto won = write(
        acquire_statement,
        {claim.name, claim.owner, claim.acquire_id, in_milliseconds(claim.ttl), claim.least_token},
        deadline);
    SEAWALL_RETURN_IF_FAILED(won);
    if (won->empty()) {
      return taken(claim.name, "somebody who was faster");
    }
    return Grant{.token = won->front().integer(0), .ttl = claim.ttl};
  }

  Answer<bool> renew(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    return any_row(write(
        [](const StoreClock& clock) {
          // A delayed renewal must not shorten the expiry that a later one has set.
          const std::string expiry = clock.now + " + $5";
          return update_statement(clock, "CASE WHEN expires_ms > " + expiry +
                                             " THEN expires_ms ELSE " + expiry + " END");
        },
        {claim.name, claim.owner, claim.acquire_id, grant.token, in_milliseconds(claim.ttl)},
        deadline));
  }

  Answer<bool> release(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    return any_row(write([](const StoreClock& clock) { return update_statement(clock, "0"); },
                         {claim.name, claim.owner, claim.acquire_id, grant.token}, deadline));
  }

  Answer<std::vector<Holder>> holders(std::string_view name, TimePoint deadline) override {
    const auto rows = read(
        [](const StoreClock& clock) {
          return "SELECT name, owner, token, expires_ms - " + clock.now +
                 " FROM seawall_leases AS l WHERE ($1 = '' OR name = $1) AND " + clock.live() +
                 " ORDER BY name LIMIT $2";
        },
        {name, most_holders_listed}, deadline);
    SEAWALL_RETURN_IF_FAILED(rows);
    std::vector<Holder> found;
    for (const Row& row : *rows) {
      found.push_back({row.text(0), row.text(1), row.integer(2),
                       std::chrono::milliseconds{std::max<std::int64_t>(row.integer(3), 0)}});
    }
    return found;
  }

  Answer<bool> is_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    return any_row(read(
        [](const StoreClock&) -> std::string {
          return "SELECT 1 FROM seawall_jobs WHERE lease = $1 AND job = $2";
        },
        {name, job}, deadline));
  }

  Answer<void> mark_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    return backend_->transact(lease_schema, deadline, [&](Sql& sql) {
      const auto added = sql.run(
          "INSERT INTO seawall_jobs SELECT $1, $2, coalesce(max(number), 0) + 1 FROM seawall_jobs"
          " WHERE lease = $1 ON CONFLICT DO NOTHING RETURNING number",
          {name, job}, deadline);
      if (!added || added->empty()) {
        return without_rows(added);
      }
      return without_rows(sql.run("DELETE FROM seawall_jobs WHERE lease = $1 AND number <= $2",
                                  {name, added->front().integer(0) - most_jobs_remembered},
                                  deadline));
    });
  }

  Answer<std::vector<std::string>> done_jobs(std::string_view name, TimePoint deadline) override {
    const auto rows = read(
        [](const StoreClock&) -> std::string {
          return "SELECT job FROM seawall_jobs WHERE lease = $1 ORDER BY number DESC";
        },
        {name}, deadline);
    SEAWALL_RETURN_IF_FAILED(rows);
    std::vector<std::string> jobs;
    for (const Row& row : *rows) {
      jobs.push_back(row.text(0));
    }
    return jobs;
  }

  Answer<bool> forget(std::string_view name, std::string_view job, TimePoint deadline) override {
    return any_row(write(
        [](const StoreClock&) -> std::string {
          return "DELETE FROM seawall_jobs WHERE lease = $1 AND job = $2 RETURNING 1";
        },
        {name, job}, deadline));
  }

 private:
  /// Called after any wait for a connection or for SQLite's write lock, so that its time is
  /// current.
  using Statement = std::string (*)(const StoreClock&);
  using Parameters = std::initializer_list<Parameter>;

  [[nodiscard]] auto running(Statement statement, Parameters parameters, TimePoint deadline) const {
    return [=, this](Sql& sql) -> Answer<Rows> {
      const auto clock = StoreClock::of(*backend_, sql);
      return clock ? sql.run(statement(*clock), parameters, deadline) : clock.error();
    };
  }

  Answer<Rows> read(Statement statement, Parameters parameters, TimePoint deadline) {
    const auto rows =
        backend_->with_sql(lease_schema, deadline, running(statement, parameters, deadline));
    return rows ? rows : uncommitted(rows.error());
  }

  Answer<Rows> write(Statement statement, Parameters parameters, TimePoint deadline) {
    return backend_->transact(lease_schema, deadline, running(statement, parameters, deadline));
  }

  std::shared_ptr<Backend> backend_;
};

}  // namespace

const Schema lease_schema{"leases", lease_migrations, lease_privileges};

std::unique_ptr<LeaseEngine> sql_lease_engine(std::shared_ptr<Backend> backend) {
  return std::make_unique<SqlLeases>(std::move(backend));
}

}  // namespace seawall::store
