#include "config/upstreams.hpp"

#include <set>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/http_text.hpp"
#include "config/mechanisms.hpp"
#include "config/quantities.hpp"
#include "config/tls.hpp"

namespace seawall::config {
namespace {

void read_endpoint(const Setting& setting, Upstream& upstream) {
  auto& address = upstream.addresses.emplace_back();
  auto& endpoint = upstream.guard.endpoints.emplace_back();
  const auto into_address = into(address, [&setting](std::string_view text) {
    return parse_endpoint_address_in(text, setting.folder());
  });
  if (setting.is_map()) {
    setting.read_keys({required("address", into_address), {"zone", into(endpoint.zone)}});
  } else {
    into_address(setting);
  }
  endpoint.address = to_string(address);
}

Reader into_endpoints(Upstream& upstream) {
  return [&upstream](const Setting& list) {
    // One too many is enough for the engine to refuse the list.
    const auto read = [&upstream](const Setting& item) {
      if (upstream.addresses.size() <= engine::most_endpoints) {
        read_endpoint(item, upstream);
      }
    };
    if (list.read_items(read) == 0) {
      throw BadValue{"needs at least one address"};
    }
  };
}

Reader into_headers(std::vector<std::pair<std::string, std::string>>& headers) {
  return [&headers](const Setting& map) {
    std::set<std::string> seen;
    map.read_entries([&](const Setting& header) {
      auto name = parse_settable_header(header.key());
      if (!seen.insert(lower_case(name)).second) {
        throw BadValue{"repeats a header, since case does not tell them apart; keep one"};
      }
      headers.emplace_back(std::move(name), parse_header_value(header.text()));
    });
  };
}

Reader into_pool(Pool& pool) {
  return [&pool](const Setting& setting) {
    setting.read_keys({{"idle_timeout", into_span(pool.idle_timeout)},
                       {"write_idle_timeout", into_span(pool.write_idle_timeout)}});
  };
}

void read_upstream(const Setting& setting, Upstream& upstream, UpstreamEntry& entry,
                   DefaultTls& default_tls) {
  auto& guard = upstream.guard;
  std::optional<Setting> tls;
  setting.read_keys({
      required("endpoints", into_endpoints(upstream)),
      {"host", into(upstream.host, parse_authority)},
      {"tls", [&tls](const Setting& own) { tls = own; }},
      {"set_headers", into_headers(upstream.set_headers)},
      {"external", into(upstream.external)},
      {"outcomes", into(upstream.outcomes)},
      {"connect_timeout", into(upstream.connect_timeout, parse_socket_timeout)},
      {"pool", into_pool(upstream.pool)},
      {"deadline", into_or_off(guard.deadline, never)},
      {"min_remaining", into_or_off(guard.min_remaining, Duration::zero())},
      {"deadline_margin", into_or_off(guard.deadline_margin, Duration::zero())},
      {"attempt_timeout", into_or_off(guard.attempt_timeout, never)},
      {"retry", into(guard.retry)},
      {"hedge", into(guard.hedge)},
      {"breaker", into(guard.breaker)},
      {"throttle", into(guard.throttle)},
      {"concurrency", into_concurrency(guard.concurrency, entry.concurrency_key_header)},
      {"rate_limit", into_rate_limit(guard.rate_limit, upstream.rate_key_headers)},
      {"zone", into(guard.zone)},
      {"health", into_health(upstream)},
      {"ejection", into(guard.ejection)},
      {"slow_start", into_or_off(guard.slow_start, Duration::zero())},
      {"fault", into(guard.fault)},
      {"observe", into(guard.observe)},
      refused("timeout", R"(is called "deadline", or "attempt_timeout" for one attempt)"),
      refused("fallback", "belongs to a route; move it there"),
      refused("criticality", "belongs to a route; move it there"),
  });
  upstream.sets_deadline = setting.find("deadline").has_value();
  secure_endpoints(upstream, tls, default_tls);
  setting.report(engine::find_problems(guard));
}

}  // namespace

Reader into_upstreams(std::vector<Upstream>& upstreams, UpstreamIndex& index,
                      const std::string& zone) {
  return [&](const Setting& map) {
    DefaultTls default_tls;
    map.read_entries([&](const Setting& setting) {
      auto& entry = index[setting.key()];
      entry.index = upstreams.size();
      auto& upstream = upstreams.emplace_back();
      upstream.guard.name = parse_label(setting.key());
      upstream.guard.zone = zone;
      setting.as_place(fmt::format("upstream {}", quote(setting.key())))
          .read_with(
              [&](const Setting& place) { read_upstream(place, upstream, entry, default_tls); });
    });
    if (upstreams.empty()) {
      throw BadValue{"needs at least one upstream"};
    }
  };
}

}  // namespace seawall::config
