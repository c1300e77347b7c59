// Tables that carry a version.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "store/sql.hpp"

namespace seawall::store {

/// The statements that lead from one version to the next. Once released, never edited.
struct Migration {
  std::string_view sqlite;
  std::string_view postgres;
};

/// The tables of one feature, with static lifetime. Its version is the number of migrations.
struct Schema {
  std::string_view name;
  std::span<const Migration> migrations;
  /// What a role needs to use them, each as it follows the word GRANT.
  std::span<const std::string_view> privileges{};
};

/// For a connection that needs no table.
inline constexpr Schema no_schema{};

/// The version that stands for a database with none of Seawall's tables.
inline constexpr std::int64_t empty_database = -1;

/// The version of `schema` in the database: 0 if its tables are absent, or `empty_database`. A
/// newer one than this program knows is refused.
Answer<std::int64_t> stored_version(Sql& sql, const Schema& schema, TimePoint deadline);

/// The statements that bring `schema` up to date from `version`. Empty if it is.
[[nodiscard]] std::string upgrade_script(Engine engine, const Schema& schema, std::int64_t version);

/// Brings the tables up to date: inside the connection's transaction if it has one, or else in one
/// of its own. Safe beside other processes doing the same. Newer tables are refused untouched.
Answer<void> migrate(Sql& sql, const Schema& schema, TimePoint deadline);

}  // namespace seawall::store
