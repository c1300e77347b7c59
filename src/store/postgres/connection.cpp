#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <stdexcept>
#include <thread>

#include <seawall/store/store.hpp>

#include "store/component.hpp"
#include "store/deadline.hpp"
#include "store/postgres/dial.hpp"
#include "store/random_id.hpp"
#include "store/return_if_failed.hpp"
#include "store/sql.hpp"

namespace seawall::store {
namespace {

using postgres::PgSession;
using std::chrono::milliseconds;

/// Between probes of one unfinished transaction. The pause doubles from the first to the second.
constexpr Duration shortest_probe_pause = milliseconds{100};
constexpr Duration longest_probe_pause = milliseconds{1600};
/// Between any two probes of a process, so that connections that stall together probe in turn.
constexpr Duration probe_spacing = milliseconds{20};

/// As PostgreSQL's settings take it, to which 0 means no limit.
std::string time_limit(TimePoint deadline) {
  return std::to_string(std::max(milliseconds_until(deadline), 1));
}

bool take_turn_to_probe() {
  static std::atomic<TimePoint> next_turn{};
  TimePoint turn = next_turn;
  return now() >= turn && next_turn.compare_exchange_strong(turn, deadline_in(probe_spacing));
}

class Postgres : public Sql {
 public:
  [[nodiscard]] Engine engine() const noexcept final { return Engine::postgres; }
  [[nodiscard]] std::string clock() const final {
    return "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";
  }

 protected:
  /// The settings are local to the transaction, so that they work behind a pooler.
  [[nodiscard]] std::string begin_statement(TimePoint deadline) const override {
    const std::string limit = time_limit(deadline);
    return "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = " + limit +
           "; SET LOCAL idle_in_transaction_session_timeout = " + limit +
           "; SELECT set_config('synchronous_commit', 'on', true)"
           " WHERE current_setting('synchronous_commit') IN ('off', 'local')";
  }
};

/// The application's connection, which is left in the mode that it was in.
class BorrowedPostgres final : public Postgres {
 public:
  explicit BorrowedPostgres(PGconn* connection) : session_({connection, [](PGconn*) {}}) {}

  [[nodiscard]] bool in_transaction() const noexcept override { return session_.in_transaction(); }
  [[nodiscard]] bool usable() noexcept override { return session_.alive(); }

  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline) override {
    const int was_nonblocking = PQisnonblocking(session_.get());
    PQsetnonblocking(session_.get(), 1);
    Answer<Rows> answer = session_.execute(statement, parameters, deadline);
    if (session_.unanswered()) {
      session_.abandon();
    }
    PQsetnonblocking(session_.get(), was_nonblocking);
    return answer;
  }

 private:
  PgSession session_;
};

/// A connection of Seawall's own, which has at most one transaction on the server at a time.
///
/// Closing a connection does not end a backend that is stalled in a commit, and a new connection
/// would only stall another. So after a transaction has gone unanswered, nothing is sent until it
/// has ended. That shows either by its late answer, or by a probe: each transaction holds an
/// advisory lock, and a new connection tries to take it. Both ways work behind a pooler.
class OwnPostgres final : public Postgres {
 public:
  OwnPostgres(Url url, PgSession session) : url_(std::move(url)), session_(std::move(session)) {}

  [[nodiscard]] bool in_transaction() const noexcept override {
    return !unfinished_ && session_.in_transaction();
  }
  [[nodiscard]] bool usable() noexcept override {
    return unfinished_ || (session_.alive() && !session_.outdated());
  }

  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline) override {
    return exchange<Rows>(deadline, [&] {
      return session_.idle() && !parameters.empty()
                 ? execute_alone(
                       {statement, {std::vector<Parameter>(parameters.begin(), parameters.end())}},
                       deadline)
                 : session_.execute(statement, parameters, deadline);
    });
  }

  Answer<std::vector<Rows>> run_all(std::span<const Query> queries, TimePoint deadline) override {
    if (std::ranges::all_of(queries, [](const Query& query) { return query.inputs.empty(); })) {
      return std::vector<Rows>(queries.size());
    }
    return exchange<std::vector<Rows>>(deadline,
                                       [&] { return session_.execute_all(queries, deadline); });
  }

 private:
  /// A transaction that may still be running on the server.
  struct Unfinished {
    TimePoint next_probe;
    Duration pause = shortest_probe_pause;
  };

  [[nodiscard]] std::string begin_statement(TimePoint deadline) const override {
    return Postgres::begin_statement(deadline) + "; SELECT pg_advisory_xact_lock(" + lock_ + ')';
  }

  /// Outside a transaction a statement has no time limit on the server, so each one that timed out
  /// behind a lock would leave a backend waiting. A pipeline is a transaction of its own.
  Answer<Rows> execute_alone(Query query, TimePoint deadline) {
    const std::string limit = time_limit(deadline);
    const std::array queries{Query{"SELECT set_config('statement_timeout', $1, true)", {{limit}}},
                             std::move(query)};
    auto answers = session_.execute_all(queries, deadline);
    return answers ? Answer<Rows>{std::move(answers->back())} : answers.error();
  }

  template <class Value>
  Answer<Value> exchange(TimePoint deadline, const std::function<Answer<Value>()>& send) {
    SEAWALL_RETURN_IF_FAILED(await_unfinished(deadline));
    const bool holds_lock = session_.in_transaction();
    Answer<Value> answer = send();
    if (holds_lock && !answer && answer.error().cause == Cause::unknown && !session_.idle()) {
      unfinished_ = {session_.unanswered() ? deadline_in(shortest_probe_pause) : now()};
    } else if (session_.unanswered()) {
      session_.abandon();
    }
    return answer;
  }

  Answer<void> await_unfinished(TimePoint deadline) {
    while (unfinished_) {
      await_late_answer(std::min(deadline, unfinished_->next_probe));
      if (!unfinished_) {
        break;
      }
      if (now() >= deadline) {
        return Failure{Cause::unavailable, "an earlier transaction has not ended on the server"};
      }
      if (!take_turn_to_probe()) {
        unfinished_->next_probe = deadline_in(probe_spacing);
      } else if (auto probed = probe(deadline); !probed) {
        return probed;
      }
    }
    return {};
  }

  void await_late_answer(TimePoint until) {
    if (!session_.unanswered()) {
      session_.abandon();
      std::this_thread::sleep_until(until);
      return;
    }
    session_.skip_answer(until);
    if (session_.unanswered()) {
      return;
    }
    if (session_.idle()) {
      unfinished_.reset();
    } else {
      // The server rolls back when its client has gone.
      session_.abandon();
    }
  }

  /// Goes on with the probe's connection if the transaction has ended, and closes it otherwise.
  Answer<void> probe(TimePoint deadline) {
    auto fresh = postgres::dial(url_, deadline);
    const Answer<Rows> locked =
        fresh ? fresh->execute("SELECT 1 WHERE pg_try_advisory_xact_lock(" + lock_ + ')', {},
                               deadline)
              : fresh.error();
    if (!locked) {
      return uncommitted(locked.error());
    }
    if (locked->empty()) {
      unfinished_->next_probe = deadline_in(unfinished_->pause);
      unfinished_->pause = std::min(2 * unfinished_->pause, longest_probe_pause);
    } else {
      session_ = std::move(*fresh);
      unfinished_.reset();
    }
    return {};
  }

  Url url_;
  PgSession session_;
  std::string lock_ = std::to_string(random_id());
  std::optional<Unfinished> unfinished_;
};

Answer<std::unique_ptr<Sql>> connect(const Url& url, TimePoint deadline) {
  auto session = postgres::dial(url, deadline);
  SEAWALL_RETURN_IF_FAILED(session);
  return std::unique_ptr<Sql>{std::make_unique<OwnPostgres>(url, std::move(*session))};
}

}  // namespace

extern "C" const Component<Sql> seawall_postgres{connect};

Transaction::Transaction(pg_conn* connection, Duration timeout) : timeout_(timeout) {
  if (connection == nullptr) {
    throw std::invalid_argument{"a transaction needs a connection"};
  }
  sql_ = std::make_shared<BorrowedPostgres>(connection);
}

}  // namespace seawall::store
