// One connection to SQLite or PostgreSQL, behind what the two have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <seawall/store/answer.hpp>
#include <seawall/units.hpp>

#include "store/url.hpp"

namespace seawall::store {

/// Any bytes: a BLOB or a BYTEA. Text must be UTF-8 without NULs.
struct Bytes {
  std::string_view data;
};

using Parameter = std::variant<std::int64_t, std::string_view, Bytes>;

struct Row {
  std::vector<std::optional<std::string>> columns;

  /// NULL reads as nothing, and as 0.
  [[nodiscard]] std::string text(std::size_t column) const;
  [[nodiscard]] std::int64_t integer(std::size_t column) const;
};

/// To learn whether a write matched a row, end it with RETURNING.
using Rows = std::vector<Row>;

/// One statement, and the parameters of each of its runs. They refer to text that is kept
/// elsewhere.
///
/// Seawall's own connections to PostgreSQL make one run for all the inputs, which they pass as a
/// table named `inputs`. A comment in the text holds the clause that joins that table:
///
///     DELETE FROM notes /* USING inputs */ WHERE id = $1
///
/// So a row that several inputs match may be changed by only one of them.
struct Query {
  std::string text;
  std::vector<std::vector<Parameter>> inputs{};
};

/// For one thread at a time.
class Sql {
 public:
  Sql() = default;
  Sql(const Sql&) = delete;
  Sql& operator=(const Sql&) = delete;
  virtual ~Sql() = default;

  [[nodiscard]] virtual Engine engine() const noexcept = 0;
  [[nodiscard]] virtual bool in_transaction() const noexcept = 0;
  /// False once the connection is known to be lost.
  [[nodiscard]] virtual bool usable() noexcept = 0;

  /// Runs a statement whose parameters are $1, $2 and so on. Without parameters there may be
  /// several, and the rows are the last one's.
  Answer<Rows> run(const std::string& statement, std::initializer_list<Parameter> parameters,
                   TimePoint deadline) {
    return execute(statement, parameters, deadline);
  }
  virtual Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                               TimePoint deadline) = 0;
  /// Runs the queries in order, up to the first that fails, and returns the rows of each. Seawall's
  /// own connections to PostgreSQL do it in one round trip. A transaction must be open.
  virtual Answer<std::vector<Rows>> run_all(std::span<const Query> queries, TimePoint deadline);

  /// Runs `body` in a durable write transaction, which commits if `body` succeeds. Only the commit
  /// can be `unknown`. PostgreSQL ends the transaction of a client that stalls past the deadline.
  /// A transaction that loses a deadlock is run again, so `body` must change only the database.
  Answer<void> transact(TimePoint deadline, const std::function<Answer<void>()>& body);

  /// An expression for the store's wall clock in milliseconds since 1970, which moves during a
  /// transaction.
  [[nodiscard]] virtual std::string clock() const = 0;

 private:
  [[nodiscard]] virtual std::string begin_statement(TimePoint deadline) const = 0;
};

/// For a statement whose rows do not matter.
[[nodiscard]] Answer<void> without_rows(const Answer<Rows>& answer);

/// For a statement that returns a row if it matched one.
[[nodiscard]] Answer<bool> any_row(const Answer<Rows>& answer);

/// For a failure at a point where nothing can have been committed.
[[nodiscard]] Failure uncommitted(Failure failure);

/// Every server answered, and a setting keeps the primary from taking this user's writes. It is
/// `unavailable`, since a planned failover does the same for a moment.
[[nodiscard]] Failure read_only_session();
[[nodiscard]] bool is_read_only_session(const Failure& failure);

}  // namespace seawall::store
