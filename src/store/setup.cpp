#include "store/setup.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "store/backend.hpp"
#include "store/idempotency/key_sql.hpp"
#include "store/lease/schemas.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

constexpr std::array all_schemas{&key_schema, &lease_schema, &fence_schema};
using SchemaVersions = std::array<std::int64_t, all_schemas.size()>;

/// `text` between two of `quote`, with each of `doubled` written twice.
std::string enclosed(std::string_view text, char quote, std::string_view doubled) {
  std::string sql{quote};
  for (const char letter : text) {
    sql.append(doubled.find(letter) == std::string_view::npos ? 1 : 2, letter);
  }
  return sql + quote;
}

std::string sql_identifier(std::string_view name) { return enclosed(name, '"', "\""); }

/// With the E it means the same whatever `standard_conforming_strings` is.
std::string sql_literal(std::string_view text) { return 'E' + enclosed(text, '\'', "'\\"); }

std::string grants(std::span<const std::string> roles) {
  std::string script;
  for (const std::string& role : roles) {
    // GRANT takes only the name of a schema, which the `search_path` decides.
    script +=
        "DO " +
        sql_literal("BEGIN EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema, " +
                    sql_literal(role) + "); END") +
        ";\n";
    const std::string to_role = " TO " + sql_identifier(role) + ";\n";
    script += "GRANT SELECT ON seawall_schema" + to_role;
    for (const Schema* schema : all_schemas) {
      for (const std::string_view privilege : schema->privileges) {
        script.append("GRANT ").append(privilege).append(to_role);
      }
    }
  }
  return script;
}

/// Starts each statement at the margin, and indents its other lines.
std::string laid_out(const std::string& statements) {
  std::istringstream lines{statements};
  std::string text;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    text.append(text.empty() || text.ends_with(";\n") ? "" : "  ").append(line).append("\n");
  }
  return text;
}

std::string script_from(Engine engine, const SchemaVersions& versions,
                        std::span<const std::string> roles) {
  std::string tables;
  for (std::size_t i = 0; i < all_schemas.size(); ++i) {
    // The first schema's statements make the table of versions.
    const std::int64_t version = i == 0 ? versions[i] : std::max<std::int64_t>(versions.at(i), 0);
    tables += upgrade_script(engine, *all_schemas.at(i), version);
  }
  const std::string statements = laid_out(tables) + grants(roles);
  return statements.empty() ? "-- Seawall's tables are up to date.\n"
                            : "BEGIN;\n" + statements + "COMMIT;\n";
}

}  // namespace

std::string setup_script(std::span<const std::string> roles) {
  return script_from(Engine::postgres, {empty_database}, roles);
}

Answer<std::string> setup_script(Backend& backend, std::span<const std::string> roles) {
  const TimePoint deadline = backend.deadline();
  return backend.with_sql(no_schema, deadline, [&](Sql& sql) -> Answer<std::string> {
    SchemaVersions versions{};
    for (std::size_t i = 0; i < all_schemas.size(); ++i) {
      const auto version = stored_version(sql, *all_schemas.at(i), deadline);
      SEAWALL_RETURN_IF_FAILED(version);
      versions.at(i) = *version;
    }
    return script_from(sql.engine(), versions, roles);
  });
}

Answer<void> set_up(Backend& backend, std::span<const std::string> roles) {
  const TimePoint deadline = backend.deadline();
  return backend.transact(no_schema, deadline, [&](Sql& sql) -> Answer<void> {
    for (const Schema* schema : all_schemas) {
      SEAWALL_RETURN_IF_FAILED(migrate(sql, *schema, deadline));
    }
    return roles.empty() ? Answer<void>{} : without_rows(sql.run(grants(roles), {}, deadline));
  });
}

}  // namespace seawall::store
