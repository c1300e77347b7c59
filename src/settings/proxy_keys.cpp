#include "settings/proxy_keys.hpp"

#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/diagnostics.hpp"

namespace seawall::settings {
namespace {

void note_those_set(std::string_view kind, std::string_view name, const library::Log& log,
                    std::initializer_list<std::pair<std::string_view, bool>> keys) {
  std::string list;
  for (const auto& [key, is_set] : keys) {
    if (is_set) {
      list += (list.empty() ? "" : ", ") + config::quote(key);
    }
  }
  if (!list.empty()) {
    log(fmt::format("{} {}: only the proxy applies {}; a program does that in its own code", kind,
                    config::quote(name), list));
  }
}

/// The proxy reads each limit's key from that limit's header, but a call brings only one key.
void note_several_keys(std::string_view kind, std::string_view name, const library::Log& log,
                       const std::vector<std::string>& headers) {
  std::set<std::string> different;
  for (const std::string& header : headers) {
    different.insert(config::lower_case(header));
  }
  different.erase("");
  if (different.size() > 1) {
    log(fmt::format(
        R"({} {}: its limits differ in "key_header", but in a program all count by the call's one key)",
        kind, config::quote(name)));
  }
}

bool lists_any(const config::Outcomes& outcomes) {
  return !outcomes.success.empty() || !outcomes.permanent.empty() || !outcomes.transient.empty() ||
         !outcomes.overload.empty();
}

}  // namespace

void note_proxy_keys(const config::Upstream& upstream, const library::Log& log) {
  const config::Upstream usual;
  const HealthOptions& health = upstream.guard.health;
  const bool tls = !upstream.addresses.empty() && upstream.addresses.front().tls != nullptr;
  note_those_set("upstream", upstream.guard.name, log,
                 {{"host", upstream.host.has_value()},
                  {"tls", tls},
                  {"set_headers", !upstream.set_headers.empty()},
                  {"external", upstream.external},
                  {"outcomes", lists_any(upstream.outcomes)},
                  {"connect_timeout", upstream.connect_timeout != usual.connect_timeout},
                  {"health", health.enabled && health.interval != engine::forever}});
  note_several_keys("upstream", upstream.guard.name, log, upstream.rate_key_headers);
}

void note_proxy_keys(const config::Route& route, const config::Upstream& upstream,
                     const library::Log& log) {
  note_those_set("route", route.operation.name, log,
                 {{"strip_prefix", route.strip_prefix},
                  {"repeatable", route.repeatable.has_value()},
                  {"outcomes", route.outcomes.has_value()},
                  {"fallback", route.fallback.has_value()},
                  {"idempotency", route.idempotency.has_value()}});
  std::vector<std::string> headers = route.rate_key_headers;
  headers.push_back(route.concurrency_key_header);
  headers.insert(headers.end(), upstream.rate_key_headers.begin(), upstream.rate_key_headers.end());
  note_several_keys("route", route.operation.name, log, headers);
}

}  // namespace seawall::settings
