// Every wait is a poll with a deadline: libpq's blocking calls, and its cancel request, all hang
// when packets are dropped.
#include <algorithm>
#include <stdexcept>

#include <libpq-fe.h>
#include <poll.h>
#include <sys/socket.h>

#include <seawall/store/store.hpp>

#include "store/component.hpp"
#include "store/deadline.hpp"
#include "store/postgres/dial.hpp"
#include "store/sql.hpp"

namespace seawall::store {
namespace {

using postgres::first_line;
using postgres::Handle;
using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr Oid bytea_type = 17;
constexpr Oid bigint_type = 20;
constexpr Oid text_type = 25;
constexpr std::string_view read_only_state = "25006";

/// Parameters in the parallel arrays that libpq takes.
struct Arguments {
  explicit Arguments(std::span<const Parameter> parameters) {
    digits.reserve(parameters.size());
    for (const Parameter& parameter : parameters) {
      std::visit([this](auto value) { add(value); }, parameter);
    }
  }

  void add(std::int64_t number) {
    add(bigint_type, digits.emplace_back(std::to_string(number)).c_str(), 0, false);
  }
  void add(std::string_view text, Oid type = text_type) {
    add(type, text.empty() ? "" : text.data(), text.size(), true);
  }
  void add(Bytes bytes) { add(bytes.data, bytea_type); }
  void add(Oid type, const char* value, std::size_t size, bool binary) {
    types.push_back(type);
    values.push_back(value);
    sizes.push_back(static_cast<int>(size));
    formats.push_back(binary ? 1 : 0);
  }

  std::vector<std::string> digits;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
};

std::optional<std::string> read_value(const PGresult* reply, int row, int column) {
  if (PQgetisnull(reply, row, column) != 0) {
    return std::nullopt;
  }
  const char* text = PQgetvalue(reply, row, column);
  if (PQftype(reply, column) != bytea_type) {
    return text;
  }
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes{
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem};
  if (!bytes) {
    throw std::bad_alloc{};
  }
  return std::string{reinterpret_cast<const char*>(bytes.get()), size};
}

Failure failure_of(const PGresult* reply) {
  const char* state = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  const char* severity = PQresultErrorField(reply, PG_DIAG_SEVERITY_NONLOCALIZED);
  const std::string message = first_line(PQresultErrorMessage(reply));
  // A connection's last words do not say whether a commit came before them.
  if (state == nullptr || severity == nullptr || std::string_view{severity} != "ERROR") {
    return {Cause::unknown, message};
  }
  const std::string_view code{state};
  // A pooler or a coordinator has lost the server behind it, or says outright that it cannot tell.
  if (code.starts_with("08") || code == "40003") {
    return {Cause::unknown, message};
  }
  // Conflicts, shortages, lock and statement timeouts, and a standby that is not promoted yet.
  const bool passing = code.starts_with("40") || code.starts_with("53") || code == "55P03" ||
                       code.starts_with("57") || code == read_only_state;
  return {passing ? Cause::unavailable : Cause::refused, message};
}

bool says_read_only(const PGresult* reply) {
  const char* state = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  return state != nullptr && state == read_only_state;
}

Answer<Rows> read_reply(const PGresult* reply) {
  if (PQresultStatus(reply) == PGRES_FATAL_ERROR) {
    return failure_of(reply);
  }
  Rows rows(PQntuples(reply));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(reply); ++column) {
      rows[row].columns.push_back(read_value(reply, row, column));
    }
  }
  return rows;
}

class Postgres final : public Sql {
 public:
  enum class Owner : std::uint8_t { pool, application };

  Postgres(Handle handle, Owner owner) : handle_(std::move(handle)), owner_(owner) {}

  [[nodiscard]] Engine engine() const noexcept override { return Engine::postgres; }
  [[nodiscard]] bool in_transaction() const noexcept override {
    const auto status = PQtransactionStatus(pg());
    return status != PQTRANS_IDLE && status != PQTRANS_UNKNOWN;
  }
  [[nodiscard]] bool usable() noexcept override {
    while (PQstatus(pg()) == CONNECTION_OK && readable(PQsocket(pg())) &&
           PQconsumeInput(pg()) != 0) {
    }
    return PQstatus(pg()) == CONNECTION_OK && !demoted_;
  }
  [[nodiscard]] std::string clock() const override {
    return "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";
  }

  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline) override {
    if (now() >= deadline) {
      return Failure{Cause::unavailable, "the deadline passed before the statement was sent"};
    }
    const int was_nonblocking = PQisnonblocking(pg());
    PQsetnonblocking(pg(), 1);
    Answer<Rows> answer = send(statement, parameters)
                              ? receive(deadline)
                              : Failure{Cause::unavailable, first_line(PQerrorMessage(pg()))};
    PQsetnonblocking(pg(), was_nonblocking);
    return answer;
  }

 private:
  [[nodiscard]] PGconn* pg() const noexcept { return handle_.get(); }

  /// The settings are local to the transaction, so that they work behind a pooler.
  [[nodiscard]] std::string begin_statement(TimePoint deadline) const override {
    const std::string limit = std::to_string(std::max(milliseconds_until(deadline), 1));
    return "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = " + limit +
           "; SET LOCAL idle_in_transaction_session_timeout = " + limit +
           "; SELECT set_config('synchronous_commit', 'on', true)"
           " WHERE current_setting('synchronous_commit') = 'off'";
  }

  bool send(const std::string& statement, std::span<const Parameter> parameters) {
    if (parameters.empty()) {
      return PQsendQuery(pg(), statement.c_str()) != 0;
    }
    const Arguments arguments{parameters};
    return PQsendQueryParams(pg(), statement.c_str(), static_cast<int>(parameters.size()),
                             arguments.types.data(), arguments.values.data(),
                             arguments.sizes.data(), arguments.formats.data(), 0) != 0;
  }

  Answer<Rows> receive(TimePoint deadline) {
    Answer<Rows> answer = Rows{};
    while (true) {
      if (const auto ready = await_reply(deadline); !ready) {
        abandon();
        return ready.error();
      }
      const Reply reply{PQgetResult(pg()), PQclear};
      if (!reply) {
        return answer;
      }
      demoted_ = demoted_ || (owner_ == Owner::pool && says_read_only(reply.get()));
      if (answer) {
        answer = read_reply(reply.get());
      }
    }
  }

  Answer<void> await_reply(TimePoint deadline) {
    while (PQisBusy(pg()) != 0) {
      const short events = PQflush(pg()) > 0 ? POLLIN | POLLOUT : POLLIN;
      if (PQsocket(pg()) >= 0 && !wait_for(PQsocket(pg()), events, deadline)) {
        return Failure{Cause::unknown, "no answer came before the deadline"};
      }
      if (PQconsumeInput(pg()) == 0) {
        return Failure{Cause::unknown, first_line(PQerrorMessage(pg()))};
      }
    }
    return {};
  }

  /// Breaks the connection without freeing it, since it may be the application's.
  void abandon() {
    shutdown(PQsocket(pg()), SHUT_RDWR);
    (void)usable();
  }

  Handle handle_;
  Owner owner_;
  /// The server has stopped taking writes, and a new connection may find the one that does.
  bool demoted_ = false;
};

Answer<std::unique_ptr<Sql>> connect(const Url& url, TimePoint deadline) {
  auto handle = postgres::dial(url, deadline);
  if (!handle) {
    return handle.error();
  }
  return std::unique_ptr<Sql>{
      std::make_unique<Postgres>(*std::move(handle), Postgres::Owner::pool)};
}

}  // namespace

extern "C" const Component<Sql> seawall_postgres{connect};

Transaction::Transaction(pg_conn* connection, Duration timeout) : timeout_(timeout) {
  if (connection == nullptr) {
    throw std::invalid_argument{"a transaction needs a connection"};
  }
  sql_ =
      std::make_shared<Postgres>(Handle{connection, [](PGconn*) {}}, Postgres::Owner::application);
}

}  // namespace seawall::store
