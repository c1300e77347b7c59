// What lies behind the public `Store` and `Transaction`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <seawall/store/store.hpp>

#include "library/constructed.hpp"
#include "library/fork.hpp"
#include "store/deadline.hpp"
#include "store/idempotency/pending_writes.hpp"
#include "store/pool.hpp"
#include "store/redis.hpp"
#include "store/schema.hpp"
#include "store/sql.hpp"
#include "store/url.hpp"

namespace seawall::store {

/// Thread-safe. Each failure's message starts with the store's name.
class Backend {
 public:
  explicit Backend(const StoreOptions& options);
  /// Of a SQLite database in memory, which keeps its contents from one `connect` to the next.
  Backend(std::function<std::unique_ptr<Sql>()> connect, Clock clock);

  [[nodiscard]] const Url& url() const noexcept { return url_; }
  [[nodiscard]] Duration timeout() const noexcept { return timeout_; }
  [[nodiscard]] int connections() const noexcept { return connections_; }
  /// For a call that starts now.
  [[nodiscard]] TimePoint deadline() const noexcept { return deadline_in(timeout_); }
  /// The same on behalf of `context`, as `deadline_for`.
  [[nodiscard]] Answer<TimePoint> deadline(const Context& context) const {
    return deadline_for(context, timeout_, clock_);
  }
  /// That of its users. Only a store in memory can have a manual one.
  [[nodiscard]] const Clock& clock() const noexcept { return clock_; }
  [[nodiscard]] bool speaks_sql() const noexcept {
    return url_.engine == Engine::sqlite || url_.engine == Engine::postgres;
  }

  /// Calls `work(Sql&)` with a connection on which `schema` is up to date, and returns its
  /// `Answer`. The store must speak SQL.
  auto with_sql(const Schema& schema, TimePoint deadline, const auto& work) {
    return run_for_value(schema, deadline, /*transactional=*/false, work);
  }

  /// The same, inside `Sql::transact`.
  auto transact(const Schema& schema, TimePoint deadline, const auto& work) {
    return run_for_value(schema, deadline, /*transactional=*/true, work);
  }

  /// As `Redis::run`. The store must be Redis.
  Answer<std::vector<RedisReply>> redis(std::span<const RedisCommand> commands, TimePoint deadline);

  [[nodiscard]] PendingWrites& pending_writes() { return pending_writes_.get(); }

 private:
  struct Slot {
    std::unique_ptr<Sql> sql;
    std::unique_ptr<Redis> redis;
    /// Checked anew on each connection, since the database may have been replaced in between.
    std::vector<const Schema*> migrated;
  };

  template <class Work, class Result = std::invoke_result_t<Work, Sql&>>
  Result run_for_value(const Schema& schema, TimePoint deadline, bool transactional,
                       const Work& work) {
    Result result = Failure{};
    const auto ran = run(schema, deadline, transactional, [&](Sql& sql) {
      result = work(sql);
      return result.ok() ? Answer<void>{} : result.error();
    });
    return ran ? std::move(result) : ran.error();
  }

  Answer<void> run(const Schema& schema, TimePoint deadline, bool transactional,
                   const std::function<Answer<void>(Sql&)>& work);
  Answer<Pool<Slot>::Loan> borrow(TimePoint deadline);
  Answer<void> prepare_sql(Slot& slot, const Schema& schema, TimePoint deadline) const;
  [[nodiscard]] Failure named(Failure failure) const;
  void close_before_fork();

  Url url_;
  Duration timeout_;
  int connections_;
  Clock clock_;
  std::function<Answer<std::unique_ptr<Sql>>(TimePoint deadline)> connect_sql_;
  Pool<Slot> pool_;
  library::PerProcess<PendingWrites> pending_writes_{
      [] { return std::make_unique<PendingWrites>(); }};
  /// For SQLite only.
  Pool<Slot>::Loan held_for_fork_;
  std::optional<library::AtFork> at_fork_;
};

/// The application's connection, for the length of one call.
struct Borrowed {
  Sql& sql;
  TimePoint deadline;
  /// The transaction's own, for a step that the request's deadline must not cut short.
  Duration timeout;
};

struct Access {
  [[nodiscard]] static const std::shared_ptr<Backend>& backend(const Store& store) {
    return library::constructed(store.backend_, "Store");
  }

  /// Refuses unless a transaction is open, and brings `schema` up to date inside it.
  static Answer<Borrowed> enter(const Transaction& transaction, const Schema& schema,
                                const Context& context);
};

}  // namespace seawall::store
