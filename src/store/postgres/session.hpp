// Statements and their answers on one libpq connection.
//
// Every wait is a poll with a deadline: libpq's blocking calls, and its cancel request, all hang
// when packets are dropped.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <libpq-fe.h>

#include "store/sql.hpp"

namespace seawall::store::postgres {

using Handle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

/// The connection must be in non-blocking mode while a statement runs.
class PgSession {
 public:
  explicit PgSession(Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] PGconn* get() const noexcept { return handle_.get(); }
  /// False once the connection is known to be lost.
  [[nodiscard]] bool alive() const noexcept;
  /// The server has said that no transaction is open.
  [[nodiscard]] bool idle() const noexcept;
  [[nodiscard]] bool in_transaction() const noexcept;
  /// A deadline passed while the server owed an answer. Nothing can be sent until that has come.
  [[nodiscard]] bool unanswered() const noexcept { return unanswered_; }
  /// The server has stopped taking writes, or has lost a table. A new connection may do better.
  [[nodiscard]] bool outdated() const noexcept { return outdated_; }

  /// As those of `Sql`.
  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline);
  Answer<std::vector<Rows>> execute_all(std::span<const Query> queries, TimePoint deadline);

  /// Waits for the answer that is owed, and discards it.
  void skip_answer(TimePoint deadline);
  /// Breaks the connection without freeing it, since it may be the application's.
  void abandon();

 private:
  /// The rows of each statement that was sent, or the first failure.
  Answer<std::vector<Rows>> receive(TimePoint deadline);
  Answer<void> await_reply(TimePoint deadline);

  Handle handle_;
  bool pipelining_ = false;
  bool unanswered_ = false;
  bool outdated_ = false;
};

/// libpq's messages go on with hints and details, and a log wants one line.
[[nodiscard]] inline std::string first_line(std::string_view text) {
  return std::string{text.substr(0, text.find('\n'))};
}

}  // namespace seawall::store::postgres
