// A statement and its parameters, in the form that libpq sends.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <libpq-fe.h>

#include "store/sql.hpp"

namespace seawall::store::postgres {

inline constexpr Oid bytea_type = 17;

/// It refers to the text of its parameters, which must outlive it.
class PgStatement {
 public:
  PgStatement(std::string text, std::span<const Parameter> parameters);
  /// One statement for all of the query's inputs, of which there must be at least one.
  explicit PgStatement(const Query& query);
  PgStatement(const PgStatement&) = delete;
  PgStatement& operator=(const PgStatement&) = delete;

  /// False if the connection did not take it.
  [[nodiscard]] bool send(PGconn* connection) const;

 private:
  void add_each(std::span<const Parameter> parameters);
  void add(Oid type, std::string_view value);

  std::string text_;
  /// The values that are not sent as they were given.
  std::deque<std::string> encoded_;
  std::vector<Oid> types_;
  std::vector<const char*> values_;
  std::vector<int> sizes_;
};

}  // namespace seawall::store::postgres
