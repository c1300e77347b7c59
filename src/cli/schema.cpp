#include "cli/schema.hpp"

#include <chrono>

#include <fmt/core.h>

#include "cli/flags.hpp"
#include "cli/store_file.hpp"
#include "config/stores.hpp"
#include "store/backend.hpp"
#include "store/lease/names.hpp"
#include "store/setup.hpp"

namespace seawall::cli {
namespace {

/// A migration may have to wait for locks, and to rewrite a table.
constexpr std::chrono::minutes migration_timeout{1};
/// In bytes. PostgreSQL would cut a longer name short, and so grant to another role.
constexpr std::size_t longest_role = 63;

void check_roles(const SchemaFlags& flags) {
  for (const std::string& role : flags.roles) {
    if (role.size() > longest_role || !store::check_name("a role", role)) {
      throw BadUsage{"--grant must be a role's name: 1 to 63 bytes, without control characters"};
    }
  }
}

store::StoreOptions database_of(const SchemaFlags& flags) {
  const std::string url = parse_flag("--store", flags.store.value_or(""), config::parse_key_store);
  if (store::parse_url(url).engine == store::Engine::sqlite && !flags.roles.empty()) {
    throw BadUsage{"--grant is for PostgreSQL; a SQLite file's mode says who may use it"};
  }
  return {.url = url, .timeout = migration_timeout};
}

}  // namespace

ExitStatus print_schema(const SchemaFlags& flags) {
  check_roles(flags);
  if (!flags.store) {
    fmt::print("{}", store::setup_script(flags.roles));
    return ExitStatus::fine;
  }
  store::Backend backend{database_of(flags)};
  require_store_file(*flags.store);
  fmt::print("{}", store::setup_script(backend, flags.roles).value());
  return ExitStatus::fine;
}

ExitStatus apply_schema(const SchemaFlags& flags) {
  check_roles(flags);
  store::Backend backend{database_of(flags)};
  store::set_up(backend, flags.roles).value();
  fmt::print("{}: Seawall's tables are up to date\n", backend.url().shown);
  return ExitStatus::fine;
}

}  // namespace seawall::cli
