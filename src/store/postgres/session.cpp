#include "store/postgres/session.hpp"

#include <algorithm>

#include <poll.h>
#include <sys/socket.h>

#include "store/deadline.hpp"
#include "store/postgres/statement.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store::postgres {
namespace {

using PgResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr std::string_view read_only_state = "25006";
constexpr std::string_view deadlock_state = "40P01";
constexpr std::string_view no_such_table_state = "42P01";
constexpr std::string_view no_privilege_state = "42501";
constexpr std::string_view no_usable_schema_state = "3F000";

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
  // An error that ends the connection does not say whether a commit came before it.
  if (state == nullptr || severity == nullptr || std::string_view{severity} != "ERROR") {
    return {Cause::unknown, message};
  }
  const std::string_view code{state};
  // A pooler or a coordinator has lost the server behind it, or says outright that it cannot tell.
  if (code.starts_with("08") || code == "40003") {
    return {Cause::unknown, message};
  }
  if (code == no_privilege_state || code == no_usable_schema_state) {
    return {Cause::refused, message +
                                "; to make Seawall's tables and let a role use them, run `seawall "
                                "schema apply --store URL --grant ROLE` as the database's owner"};
  }
  // Conflicts, shortages, lock and statement timeouts, and a standby that is not promoted yet.
  const bool transient = code.starts_with("40") || code.starts_with("53") || code == "55P03" ||
                         code.starts_with("57") || code == read_only_state;
  return {.cause = transient ? Cause::unavailable : Cause::refused,
          .message = message,
          .deadlock = code == deadlock_state};
}

bool calls_for_new_connection(const PGresult* reply) {
  const char* state = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  return state != nullptr && (state == read_only_state || state == no_such_table_state);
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

Failure too_late_to_send() {
  return {Cause::unavailable, "the deadline passed before the statement was sent"};
}

}  // namespace

bool PgSession::alive() const noexcept {
  while (PQstatus(get()) == CONNECTION_OK && readable(PQsocket(get())) &&
         PQconsumeInput(get()) != 0) {
  }
  return PQstatus(get()) == CONNECTION_OK;
}

bool PgSession::idle() const noexcept { return PQtransactionStatus(get()) == PQTRANS_IDLE; }

bool PgSession::in_transaction() const noexcept {
  return !idle() && PQtransactionStatus(get()) != PQTRANS_UNKNOWN;
}

Answer<Rows> PgSession::execute(const std::string& statement, std::span<const Parameter> parameters,
                                TimePoint deadline) {
  if (now() >= deadline) {
    return too_late_to_send();
  }
  // Only the simple protocol takes several statements in one text.
  if (parameters.empty() ? PQsendQuery(get(), statement.c_str()) == 0
                         : !PgStatement{statement, parameters}.send(get())) {
    return Failure{Cause::unavailable, first_line(PQerrorMessage(get()))};
  }
  auto answers = receive(deadline);
  SEAWALL_RETURN_IF_FAILED(answers);
  return answers->empty() ? Rows{} : std::move(answers->back());
}

Answer<std::vector<Rows>> PgSession::execute_all(std::span<const Query> queries,
                                                 TimePoint deadline) {
  if (now() >= deadline) {
    return too_late_to_send();
  }
  const auto send_one = [this](const Query& query) {
    return query.inputs.empty() || PgStatement{query}.send(get());
  };
  pipelining_ = PQenterPipelineMode(get()) != 0;
  if (pipelining_ && std::ranges::all_of(queries, send_one) && PQpipelineSync(get()) != 0) {
    auto answers = receive(deadline);
    for (std::ptrdiff_t i = 0; answers && i < std::ssize(queries); ++i) {
      if (queries[i].inputs.empty()) {
        answers->emplace(answers->begin() + i);
      }
    }
    return answers;
  }
  Failure failure{Cause::unknown, first_line(PQerrorMessage(get()))};
  abandon();
  return failure;
}

void PgSession::skip_answer(TimePoint deadline) { (void)receive(deadline); }

void PgSession::abandon() {
  if (PQsocket(get()) >= 0) {
    shutdown(PQsocket(get()), SHUT_RDWR);
  }
  unanswered_ = false;
  (void)alive();
}

Answer<std::vector<Rows>> PgSession::receive(TimePoint deadline) {
  Answer<std::vector<Rows>> answers = std::vector<Rows>{};
  unanswered_ = false;
  while (true) {
    SEAWALL_RETURN_IF_FAILED(await_reply(deadline));
    const PgResult reply{PQgetResult(get()), PQclear};
    if (!reply) {
      // In a pipeline this ends one statement's answer, and not the whole.
      if (!pipelining_) {
        return answers;
      }
      if (PQstatus(get()) != CONNECTION_OK) {
        return Failure{Cause::unknown, first_line(PQerrorMessage(get()))};
      }
    } else if (PQresultStatus(reply.get()) == PGRES_PIPELINE_SYNC) {
      pipelining_ = false;
      PQexitPipelineMode(get());
      return answers;
    } else if (answers) {
      outdated_ = outdated_ || calls_for_new_connection(reply.get());
      if (auto rows = read_reply(reply.get())) {
        answers->push_back(std::move(*rows));
      } else {
        answers = rows.error();
      }
    }
  }
}

Answer<void> PgSession::await_reply(TimePoint deadline) {
  while (PQisBusy(get()) != 0) {
    const short events = PQflush(get()) > 0 ? POLLIN | POLLOUT : POLLIN;
    // Flushing also reads, and may have brought the answer.
    if (PQisBusy(get()) == 0) {
      break;
    }
    if (PQsocket(get()) >= 0 && !wait_for(PQsocket(get()), events, deadline)) {
      unanswered_ = true;
      return Failure{Cause::unknown, "no answer came before the deadline"};
    }
    if (PQconsumeInput(get()) == 0) {
      Failure failure{Cause::unknown, first_line(PQerrorMessage(get()))};
      abandon();
      return failure;
    }
  }
  return {};
}

}  // namespace seawall::store::postgres
