// The flags and help of `schema`.
#include "cli/schema.hpp"

#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

constexpr auto schema_examples =
    R"(Tables are made on first use. For a role that may not create them, make them beforehand as the
database's owner, and again after an upgrade whose changelog says so.

Examples:
  seawall schema apply --store postgres://owner@db/shop --grant shop
  seawall schema print --grant shop > seawall.sql
  seawall schema print --store postgres://shop@db/shop)";

}  // namespace

void add_schema_commands(CommandLine& line) {
  auto& flags = line.make_flags<SchemaFlags>();
  auto& schema = *line.app().add_subcommand("schema", "Make the tables of keys, leases and fences");
  schema.footer(schema_examples)->require_subcommand(1);
  auto& print = *schema.add_subcommand("print", "Print the SQL, and change nothing");
  auto& apply = *schema.add_subcommand("apply", "Make or upgrade the tables; safe to repeat");
  add_text(print, "--store", flags.store, "URL",
           "Only what it lacks (default: all, for PostgreSQL)");
  add_text(apply, "--store", flags.store, "URL", "postgres://... or sqlite:FILE")->required();
  for (auto* command : {&print, &apply}) {
    command->add_option("--grant", flags.roles, "Let this role use them; may be repeated")
        ->type_name("ROLE")
        ->allow_extra_args(false);
  }
  line.on(print, [&flags] { return print_schema(flags); });
  line.on(apply, [&flags] { return apply_schema(flags); });
}

}  // namespace seawall::cli
