#include "store/backend.hpp"

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <tuple>

#include "base/check.hpp"
#include "store/component.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {

extern "C" {
[[gnu::weak]] extern const Component<Sql> seawall_sqlite;
[[gnu::weak]] extern const Component<Sql> seawall_postgres;
[[gnu::weak]] extern const Component<Redis> seawall_redis;
}

namespace {

constexpr int most_connections = 1024;

const Component<Sql>* sql_component(Engine engine) {
  return engine == Engine::sqlite ? &seawall_sqlite : &seawall_postgres;
}

std::size_t pool_size(const Url& url, int connections) {
  if (connections < 1 || connections > most_connections) {
    throw std::invalid_argument{"a store's connections must be from 1 to " +
                                std::to_string(most_connections)};
  }
  // SQLite has one writer, and threads wait for it better here than by polling the file's lock.
  return url.engine == Engine::sqlite ? 1 : connections;
}

}  // namespace

void missing_component(Engine engine) {
  const std::string name{to_string(engine)};
  throw std::invalid_argument{"this program was built without " + name +
                              " support; link it with seawall::" + name};
}

Backend::Backend(const StoreOptions& options)
    : url_(parse_url(options.url)),
      timeout_(options.timeout),
      connections_(options.connections),
      connect_sql_([this](TimePoint deadline) {
        return sql_component(url_.engine)->connect(url_, deadline);
      }),
      pool_(pool_size(url_, options.connections)) {
  if (timeout_ <= Duration::zero()) {
    throw std::invalid_argument{"a store's timeout must be more than zero"};
  }
  if ((speaks_sql() && sql_component(url_.engine) == nullptr) ||
      (url_.engine == Engine::redis && &seawall_redis == nullptr)) {
    missing_component(url_.engine);
  }
  if (url_.engine == Engine::sqlite) {
    // The file is opened later, when the working directory may be another.
    url_.path = std::filesystem::absolute(url_.path);
    at_fork_.emplace(
        library::AtFork::Handlers{.before = [this] { close_before_fork(); },
                                  .in_parent = [this] { held_for_fork_.reset(); },
                                  .in_child = [this] { std::ignore = held_for_fork_.release(); }});
  }
}

// Its calls wait only for each other, and a timeout would make a test depend on the machine's
// speed.
Backend::Backend(std::function<std::unique_ptr<Sql>()> connect, Clock clock)
    : url_{.engine = Engine::sqlite, .shown = "memory"},
      timeout_(off),
      connections_(1),
      clock_(std::move(clock)),
      connect_sql_([connect = std::move(connect)](TimePoint) { return connect(); }),
      pool_(1) {}

Answer<void> Backend::run(const Schema& schema, TimePoint deadline, bool transactional,
                          const std::function<Answer<void>(Sql&)>& work) {
  SEAWALL_CHECK(speaks_sql());
  const auto loan = borrow(deadline);
  SEAWALL_RETURN_IF_FAILED(loan);
  Slot& slot = **loan;
  // Closing is the one sure way to end a transaction that a failure or an exception left open.
  const auto close_if_busy = [](Slot* used) {
    if (used->sql && used->sql->in_transaction()) {
      used->sql.reset();
    }
  };
  const std::unique_ptr<Slot, decltype(close_if_busy)> on_exit{&slot, close_if_busy};

  Answer<void> answer = prepare_sql(slot, schema, deadline);
  if (answer) {
    const auto body = [&] { return work(*slot.sql); };
    answer = transactional ? slot.sql->transact(deadline, body) : body();
  }
  return answer ? answer : named(answer.error());
}

Answer<std::vector<RedisReply>> Backend::redis(std::span<const RedisCommand> commands,
                                               TimePoint deadline) {
  SEAWALL_CHECK(url_.engine == Engine::redis);
  const auto loan = borrow(deadline);
  SEAWALL_RETURN_IF_FAILED(loan);
  std::unique_ptr<Redis>& connection = (*loan)->redis;
  if (!connection || !connection->usable()) {
    connection.reset();
    auto opened = seawall_redis.connect(url_, deadline);
    if (!opened) {
      return named(opened.error());
    }
    connection = std::move(*opened);
  }
  auto replies = connection->run(commands, deadline);
  if (!replies) {
    return named(replies.error());
  }
  return replies;
}

Answer<Pool<Backend::Slot>::Loan> Backend::borrow(TimePoint deadline) {
  auto loan = pool_.borrow(deadline);
  if (!loan) {
    return named({Cause::unavailable, "every connection stayed busy until the deadline"});
  }
  return loan;
}

Answer<void> Backend::prepare_sql(Slot& slot, const Schema& schema, TimePoint deadline) const {
  if (!slot.sql || !slot.sql->usable()) {
    slot = {};
    auto opened = connect_sql_(deadline);
    SEAWALL_RETURN_IF_FAILED(opened);
    slot.sql = std::move(*opened);
  }
  if (std::ranges::count(slot.migrated, &schema) > 0) {
    return {};
  }
  auto migrated = migrate(*slot.sql, schema, deadline);
  if (migrated) {
    slot.migrated.push_back(&schema);
  }
  return migrated;
}

// SQLite notes in memory which file locks the process holds. A child inherits the notes without the
// locks, so no connection may be open, let alone in a transaction, during a fork. One whose file is
// missing stays open, since opening it again would make an empty file.
void Backend::close_before_fork() {
  held_for_fork_ = pool_.borrow(TimePoint::max());
  if (std::error_code ignored; std::filesystem::exists(url_.path, ignored)) {
    held_for_fork_->sql.reset();
  }
}

Failure Backend::named(Failure failure) const {
  failure.message = url_.shown + ": " + failure.message;
  return failure;
}

Answer<Borrowed> Access::enter(const Transaction& transaction, const Schema& schema,
                               const Context& context) {
  const auto deadline = deadline_for(context, transaction.timeout_, transaction.clock_);
  SEAWALL_RETURN_IF_FAILED(deadline);
  const Borrowed borrowed{*transaction.sql_, *deadline, transaction.timeout_};
  if (!borrowed.sql.usable()) {
    return Failure{Cause::unavailable, "the application's connection is broken"};
  }
  if (!borrowed.sql.in_transaction()) {
    return Failure{
        Cause::refused,
        "no transaction is open on the connection; run BEGIN first, or on SQLite BEGIN IMMEDIATE"};
  }
  SEAWALL_RETURN_IF_FAILED(migrate(borrowed.sql, schema, borrowed.deadline));
  return borrowed;
}

Store::Store(const StoreOptions& options) : backend_(std::make_shared<Backend>(options)) {}

const std::string& Store::name() const { return Access::backend(*this)->url().shown; }

}  // namespace seawall::store
