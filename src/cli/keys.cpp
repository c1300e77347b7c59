#include "cli/keys.hpp"

#include <algorithm>

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/flags.hpp"
#include "cli/store_file.hpp"
#include "config/http_text.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "config/stores.hpp"
#include "proxy/idempotency/stored_response.hpp"
#include "store/backend.hpp"
#include "store/idempotency/key_listing.hpp"

namespace seawall::cli {
namespace {

using store::KeyRecord;
using Json = nlohmann::ordered_json;

/// Listing may read the whole table.
constexpr std::chrono::seconds timeout{30};

store::StoreOptions store_of(const KeysFlags& flags) {
  if (flags.store && flags.config) {
    throw BadUsage{"give --store or --config, not both"};
  }
  store::StoreOptions options{.timeout = timeout};
  options.url = flags.config ? config::load(*flags.config).store
                             : parse_flag("--store", flags.store.value_or(options.url),
                                          config::parse_key_store);
  require_store_file(
      options.url,
      "; give --store or --config, or the STATE_DIRECTORY of a proxy that systemd runs");
  return options;
}

std::vector<KeyRecord> find(store::Backend& backend, const store::KeyFilter& filter) {
  const TimePoint deadline = backend.deadline();
  const auto read = [&](store::Sql& sql) { return list_keys(sql, filter, deadline); };
  return backend.with_sql(store::key_schema, deadline, read).value();
}

KeyRecord find_one(store::Backend& backend, const KeysFlags& flags) {
  auto records = find(backend, {.id = flags.key, .scope = flags.scope});
  const std::string key = config::quote(flags.key.value_or(""));
  if (records.empty()) {
    throw std::runtime_error{fmt::format("{} has no key {}{}", backend.url().shown, key,
                                         flags.scope ? " in that scope" : "")};
  }
  if (records.size() > 1) {
    throw BadUsage{fmt::format("several callers have the key {}; add --scope, such as {}", key,
                               config::quote(records.front().key.scope))};
  }
  return std::move(records.front());
}

/// Keys and replies come from clients, so their control characters must not reach a terminal.
std::string printable(std::string_view text, bool keep_lines = false) {
  std::string shown;
  for (const unsigned char c : text) {
    if ((c >= ' ' && c <= '~') || (keep_lines && c == '\n')) {
      shown += static_cast<char>(c);
    } else if (!keep_lines || c != '\r') {
      shown += fmt::format("\\x{:02x}", c);
    }
  }
  return shown;
}

std::string date(std::int64_t milliseconds) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)));
}

Json as_json(const KeyRecord& record) {
  return {{"key", record.key.id},
          {"scope", record.key.scope},
          {"state", record.state},
          {"request", record.note},
          {"created", date(record.created)},
          {"expires", record.expires ? Json(date(*record.expires)) : Json()}};
}

void print(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

void print_table(const std::vector<KeyRecord>& records) {
  std::size_t key_width = 3;
  std::size_t scope_width = 5;
  for (const KeyRecord& record : records) {
    key_width = std::max(key_width, printable(record.key.id).size());
    scope_width = std::max(scope_width, printable(record.key.scope).size());
  }
  const auto print_row = [&](auto key, auto scope, auto state, auto created, auto request) {
    fmt::print("{:{}}  {:{}}  {:7}  {:20}  {}\n", key, key_width, scope, scope_width, state,
               created, request);
  };
  print_row("KEY", "SCOPE", "STATE", "CREATED", "REQUEST");
  for (const KeyRecord& record : records) {
    print_row(printable(record.key.id), printable(record.key.scope), record.state,
              date(record.created), printable(record.note));
  }
}

store::Finding finding_of(const KeysFlags& flags) {
  if (int{flags.free} + int{flags.status.has_value()} + int{flags.result.has_value()} != 1) {
    throw BadUsage{"say what happened, with one of --free, --status and --result"};
  }
  if (!flags.status) {
    if (flags.body || flags.content_type) {
      throw BadUsage{"--body and --content-type need --status"};
    }
    return flags.result ? store::Finding::happened(*flags.result)
                        : store::Finding::did_not_happen();
  }
  proxy::StoredResponse reply{.status = parse_flag("--status", *flags.status, config::parse_status),
                              .body = flags.body.value_or("")};
  if (flags.content_type) {
    reply.fields.emplace_back("Content-Type", parse_flag("--content-type", *flags.content_type,
                                                         config::parse_header_value));
  }
  return store::Finding::happened(reply.for_replay());
}

}  // namespace

ExitStatus run_keys_list(const KeysFlags& flags) {
  if (flags.state && flags.state != "pending" && flags.state != "unknown" &&
      flags.state != "done") {
    throw BadUsage{"--state must be pending, unknown or done"};
  }
  const int limit = parse_flag("--limit", flags.limit.value_or("100"), [](std::string_view text) {
    return config::parse_integer(text, 1, 1'000'000);
  });
  store::Backend backend{store_of(flags)};
  auto records = find(backend, {.scope = flags.scope, .state = flags.state, .limit = limit + 1});
  if (std::ssize(records) > limit) {
    records.pop_back();
    fmt::print(stderr, "seawall: these are the newest {}; --limit shows more\n", limit);
  }
  if (flags.json) {
    Json list = Json::array();
    std::ranges::transform(records, std::back_inserter(list), as_json);
    print(list);
  } else {
    print_table(records);
  }
  return ExitStatus::fine;
}

ExitStatus run_keys_show(const KeysFlags& flags) {
  store::Backend backend{store_of(flags)};
  const KeyRecord record = find_one(backend, flags);
  Json json = as_json(record);
  if (flags.json) {
    json["result"] = record.expires ? Json(record.result) : Json();
    print(json);
    return ExitStatus::fine;
  }
  for (const auto& item : json.items()) {
    if (item.value().is_string()) {
      fmt::print("{:9}{}\n", item.key() + ':', printable(item.value().get<std::string>()));
    }
  }
  if (record.expires) {
    fmt::print("\n{}\n", printable(record.result, true));
  }
  return ExitStatus::fine;
}

ExitStatus run_keys_resolve(const KeysFlags& flags) {
  const store::Finding finding = finding_of(flags);
  store::Backend backend{store_of(flags)};
  const KeyRecord record = find_one(backend, flags);
  const std::string key = config::quote(record.key.id);
  if (record.state != "unknown") {
    throw std::runtime_error{
        fmt::format("the key {} is {}; only an unknown one can be resolved", key, record.state)};
  }
  if (flags.result && !record.note.empty()) {
    throw BadUsage{
        fmt::format("the key {} is a proxy's, which replays an HTTP reply; give --status and "
                    "--body, not --result",
                    key)};
  }
  const TimePoint deadline = backend.deadline();
  const auto write = [&](store::Sql& sql) {
    return settle_key(sql, {record.key, record.attempt, finding}, deadline);
  };
  if (!backend.transact(store::key_schema, deadline, write).value()) {
    throw std::runtime_error{fmt::format("the key {} changed meanwhile; look at it again", key)};
  }
  fmt::print("the key {} is now {}\n", key, flags.free ? "free" : "done");
  return ExitStatus::fine;
}

}  // namespace seawall::cli
