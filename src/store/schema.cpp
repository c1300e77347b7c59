#include "store/schema.hpp"

#include <algorithm>

#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

Answer<void> upgrade(Sql& sql, const Schema& schema, TimePoint deadline) {
  if (sql.engine() == Engine::postgres) {
    const auto locked = sql.run(
        "SELECT pg_advisory_xact_lock(hashtextextended('seawall_schema', 0))", {}, deadline);
    SEAWALL_RETURN_IF_FAILED(locked);
  }
  // Another process may have migrated while this one waited for its turn.
  const auto version = stored_version(sql, schema, deadline);
  SEAWALL_RETURN_IF_FAILED(version);
  const std::string script = upgrade_script(sql.engine(), schema, *version);
  return script.empty() ? Answer<void>{} : without_rows(sql.run(script, {}, deadline));
}

}  // namespace

Answer<std::int64_t> stored_version(Sql& sql, const Schema& schema, TimePoint deadline) {
  // Selecting from a missing table would abort the application's transaction.
  const auto table = sql.run(
      sql.engine() == Engine::sqlite
          ? "SELECT 1 FROM sqlite_master WHERE name = 'seawall_schema'"
          : "SELECT 1 FROM pg_class WHERE relname = 'seawall_schema' AND pg_table_is_visible(oid)",
      {}, deadline);
  SEAWALL_RETURN_IF_FAILED(table);
  if (table->empty()) {
    return empty_database;
  }
  const auto rows =
      sql.run("SELECT version FROM seawall_schema WHERE name = $1", {schema.name}, deadline);
  SEAWALL_RETURN_IF_FAILED(rows);
  const std::int64_t version = rows->empty() ? 0 : rows->front().integer(0);
  if (version > std::ssize(schema.migrations)) {
    return Failure{Cause::refused, "the " + std::string{schema.name} + " schema has version " +
                                       std::to_string(version) + ", newer than this Seawall's " +
                                       std::to_string(schema.migrations.size()) +
                                       "; upgrade Seawall"};
  }
  return version;
}

std::string upgrade_script(Engine engine, const Schema& schema, std::int64_t version) {
  const auto steps = schema.migrations.subspan(std::max<std::int64_t>(version, 0));
  if (steps.empty()) {
    return {};
  }
  std::string script;
  if (version == empty_database) {
    script = "CREATE TABLE seawall_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL);\n";
  }
  for (const Migration& step : steps) {
    script.append(engine == Engine::postgres ? step.postgres : step.sqlite).append(";\n");
  }
  return script + "INSERT INTO seawall_schema (name, version) VALUES ('" +
         std::string{schema.name} + "', " + std::to_string(schema.migrations.size()) +
         ")\n  ON CONFLICT (name) DO UPDATE SET version = excluded.version;\n";
}

Answer<void> migrate(Sql& sql, const Schema& schema, TimePoint deadline) {
  const auto version = stored_version(sql, schema, deadline);
  if (!version) {
    return uncommitted(version.error());
  }
  if (std::max<std::int64_t>(*version, 0) == std::ssize(schema.migrations)) {
    return {};
  }
  const auto body = [&] { return upgrade(sql, schema, deadline); };
  const auto upgraded = sql.in_transaction() ? body() : sql.transact(deadline, body);
  // Whatever became of the tables, the call that needed them has not begun.
  return upgraded ? upgraded : uncommitted(upgraded.error());
}

}  // namespace seawall::store
