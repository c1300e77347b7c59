// The commands of `lease` that run nothing: show, keys and forget.
#include <algorithm>
#include <chrono>
#include <stdexcept>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/time.hpp"
#include "cli/lease.hpp"
#include "cli/store_file.hpp"
#include "config/diagnostics.hpp"
#include "store/deadline.hpp"
#include "store/lease/engine.hpp"
#include "store/lease/names.hpp"

namespace seawall::cli {
namespace {

std::unique_ptr<store::LeaseEngine> open_leases(const LeaseFlags& flags) try {
  check_names(flags);
  auto leases = store::lease_engine(store::Store{{.url = flags.store}});
  // The default store has leases in the user's home too, whatever this directory holds.
  if (flags.store != store::StoreOptions{}.url) {
    require_store_file(flags.store);
  }
  return leases;
} catch (const std::invalid_argument& error) {
  throw BadUsage{error.what()};
}

TimePoint usual_deadline() { return store::deadline_in(store::StoreOptions{}.timeout); }

void print_list(const nlohmann::ordered_json& list) {
  fmt::print("{}\n", list.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
}

void print_holders(const std::vector<store::Holder>& holders) {
  std::size_t width = 4;
  for (const auto& holder : holders) {
    width = std::max(width, holder.name.size());
  }
  fmt::print("{:{}}  {:>10}  {:>10}  OWNER\n", "NAME", width, "TOKEN", "EXPIRES IN");
  for (const auto& holder : holders) {
    fmt::print("{:{}}  {:>10}  {:>9.1f}s  {}\n", holder.name, width, holder.token,
               engine::in_seconds(holder.remaining), holder.owner);
  }
}

}  // namespace

void check_names(const LeaseFlags& flags) {
  for (const auto& [what, name] : {std::pair{"NAME", flags.name}, {"--once", flags.once}}) {
    if (const auto checked = store::check_name(what, name.value_or("absent")); !checked) {
      throw BadUsage{checked.error().message};
    }
  }
}

ExitStatus show_leases(const LeaseFlags& flags) {
  const auto holders =
      open_leases(flags)->holders(flags.name.value_or(""), usual_deadline()).value();
  if (!flags.json) {
    print_holders(holders);
    return ExitStatus::fine;
  }
  auto list = nlohmann::ordered_json::array();
  for (const auto& holder : holders) {
    list.push_back({{"name", holder.name},
                    {"owner", holder.owner},
                    {"token", holder.token},
                    {"expires_in_seconds", engine::in_seconds(holder.remaining)}});
  }
  print_list(list);
  return ExitStatus::fine;
}

ExitStatus list_once_keys(const LeaseFlags& flags) {
  const auto keys =
      open_leases(flags)->done_jobs(flags.name.value_or(""), usual_deadline()).value();
  if (flags.json) {
    print_list(keys);
    return ExitStatus::fine;
  }
  for (const std::string& key : keys) {
    fmt::print("{}\n", key);
  }
  return ExitStatus::fine;
}

ExitStatus forget_once_key(const LeaseFlags& flags) {
  const std::string name = flags.name.value_or("");
  const std::string key = flags.once.value_or("");
  if (!open_leases(flags)->forget(name, key, usual_deadline()).value()) {
    throw std::runtime_error{
        fmt::format("the lease {} has no key {}; `seawall lease keys` lists those that it has",
                    config::quote(name), config::quote(key))};
  }
  fmt::print("the key {} may run again\n", config::quote(key));
  return ExitStatus::fine;
}

}  // namespace seawall::cli
