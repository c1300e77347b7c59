#include "config/mechanisms.hpp"

#include <array>
#include <map>

#include <fmt/core.h>

#include "config/http_text.hpp"
#include "config/limit_key.hpp"
#include "config/quantities.hpp"
#include "config/stores.hpp"

namespace seawall::config {
namespace {

using namespace std::chrono_literals;

constexpr auto missing_keys = std::to_array<std::string_view>({"share", "refuse", "allow"});
constexpr auto rate_algorithms = std::to_array<std::string_view>(
    {"token_bucket", "leaky_bucket", "fixed_window", "sliding_log", "sliding_counter"});

constexpr Ratio unreachable = off;
constexpr Duration default_health_interval = 1s;

Reader mechanism(bool& enabled, std::vector<Key> keys) {
  return [&enabled, keys = std::move(keys)](const Setting& setting) {
    enabled = setting.read_switchable(keys);
  };
}

Reader retry_with(RetryOptions& retry, Key budget, Key budget_floor) {
  return mechanism(retry.enabled, {
                                      chief({"attempts", into(retry.attempts)}),
                                      {"base", into(retry.base)},
                                      {"cap", into(retry.cap)},
                                      std::move(budget),
                                      std::move(budget_floor),
                                  });
}

std::variant<Duration, Percentile> parse_hedge_delay(std::string_view text) {
  if (lower_case(text).starts_with('p')) {
    return parse_percentile(text);
  }
  return parse_duration(text);
}

Reader into_failure(std::optional<Outcome>& error) {
  return [&error](const Setting& setting) {
    constexpr std::array failures{Outcome::permanent, Outcome::not_sent, Outcome::transient,
                                  Outcome::overload, Outcome::timeout};
    std::vector<std::string_view> names;
    names.reserve(failures.size());
    for (const auto failure : failures) {
      names.push_back(to_string(failure));
    }
    error = failures.at(setting.choice(names));
  };
}

Key min_limit_key(ConcurrencyOptions& options) { return {"min_limit", into(options.min_limit)}; }

Key min_limit_key(BulkheadOptions& /*options*/) {
  return refused("min_limit", "is for an upstream; only an upstream's limit tunes itself");
}

template <class Options>
Reader into_slots(Options& options, std::string& key_header) {
  return [&](const Setting& setting) {
    options.enabled = setting.read_switchable({
        chief({"limit", into(options.limit)}),
        min_limit_key(options),
        {"per_key", into(options.per_key)},
        {"key_header", into(key_header, parse_token)},
        {"key", into_key(key_header)},
        {"queue", into_or_off(options.queue, 0)},
        {"max_wait", into(options.max_wait)},
        refused("algorithm", R"(is for the library only; leave out "limit" and the )"
                             "limit tunes itself"),
    });
    if (setting.find("per_key").has_value() != has_key(setting)) {
      throw BadValue{R"(needs "per_key" and "key_header" or "key" together, or neither)"};
    }
  };
}

Reader into_overrides(std::vector<RateOverride>& overrides) {
  return [&overrides](const Setting& map) {
    map.read_entries([&](const Setting& entry) {
      overrides.push_back({entry.key(), parse_rate(entry.text())});
    });
  };
}

void read_rule(const Setting& setting, RateLimitOptions& rule, std::string& key_header) {
  setting.read_keys({
      {"algorithm", into_choice(rule.algorithm, rate_algorithms)},
      chief(required("rate", into(rule.rate))),
      {"burst", into(rule.burst)},
      {"max_wait", into(rule.max_wait)},
      {"key_header", into(key_header, parse_token)},
      {"key", into_key(key_header)},
      {"overrides", into_overrides(rule.overrides)},
      {"missing_key", into_choice(rule.missing_key, missing_keys)},
      {"max_keys", into(rule.max_keys)},
      refused("per_key", R"(follows from "key_header"; name the header that holds the key)"),
      {"store", into_fleet(rule)},
      {"instances", into_fleet_size(rule)},
  });
  rule.keyed = has_key(setting);
  check_address_rule(setting);
  for (const auto* name : {"overrides", "missing_key", "max_keys"}) {
    if (const auto dependent = setting.find(name); dependent && !rule.keyed) {
      dependent->report(R"(has no effect without "key_header" or "key"; add one, or remove this)");
    }
  }
}

Duration parse_age(std::string_view text) {
  const auto age = parse_duration(text);
  if (age == 0s) {
    throw BadValue{"must be longer than 0, or off"};
  }
  return age;
}

void complete(StaticReply& reply) {
  if (reply.body.empty()) {
    return;
  }
  if (reply.status == 204 || reply.status == 205 || reply.status == 304) {
    throw BadValue{fmt::format("has a body, which status {} forbids; change one", reply.status)};
  }
  if (reply.content_type.empty()) {
    reply.content_type = "text/plain; charset=utf-8";
  }
}

}  // namespace

Reader into(RetryOptions& retry) {
  return retry_with(retry, {"budget", into_or_off(retry.budget, unreachable)},
                    {"budget_floor", into(retry.budget_floor)});
}

Reader into_route_retry(RetryOptions& retry) {
  constexpr std::string_view cause = "is shared by all of an upstream's routes; set it there";
  return retry_with(retry, refused("budget", cause), refused("budget_floor", cause));
}

Reader into(HedgeOptions& hedge) {
  return [&hedge](const Setting& setting) {
    hedge.enabled = setting.read_switchable({
        chief({"after", into(hedge.after, parse_hedge_delay)}),
        {"attempts", into(hedge.attempts)},
    });
    if (hedge.enabled && hedge.after == HedgeOptions{}.after && setting.sound()) {
      throw BadValue{R"(needs the key "after", as in {after: p95} or {after: 50ms})"};
    }
  };
}

Reader into(BreakerOptions& breaker) {
  return mechanism(breaker.enabled,
                   {
                       {"failure_rate", into_or_off(breaker.failure_rate, unreachable)},
                       {"slow_call", into_or_off(breaker.slow_call, never)},
                       {"slow_call_rate", into_or_off(breaker.slow_call_rate, unreachable)},
                       {"window", into(breaker.window)},
                       {"min_calls", into(breaker.min_calls)},
                       {"open_for", into(breaker.open_for)},
                       {"max_open_for", into(breaker.max_open_for)},
                       {"probes", into(breaker.probes)},
                       {"probes_required", into(breaker.probes_required)},
                       {"probe_timeout", into(breaker.probe_timeout)},
                       {"ramp", into_or_off(breaker.ramp, Duration::zero())},
                       {"force", into_choice(breaker.force, force_names)},
                   });
}

Reader into(ThrottleOptions& throttle) {
  return mechanism(throttle.enabled, {{"k", into(throttle.k)}, {"window", into(throttle.window)}});
}

Reader into(EjectionOptions& ejection) {
  return mechanism(ejection.enabled, {
                                         {"failures", into(ejection.failures)},
                                         {"base", into(ejection.base)},
                                         {"cap", into(ejection.cap)},
                                         {"max_ejected", into(ejection.max_ejected)},
                                     });
}

Reader into(FaultOptions& fault) {
  return [&fault](const Setting& setting) {
    fault.enabled = setting.read_switchable({
        {"delay", into(fault.delay)},
        {"error", into_failure(fault.error)},
        {"share", into(fault.share)},
        {"expires_after", into_or_off(fault.expires_after, never)},
    });
    if (fault.enabled && fault.delay == 0s && !fault.error && setting.sound()) {
      throw BadValue{R"(needs a "delay" or an "error" to inject)"};
    }
  };
}

Reader into(Outcomes& outcomes) {
  return [&outcomes](const Setting& setting) {
    std::map<int, std::string> listed;
    const auto into_statuses = [&listed](std::vector<int>& statuses) -> Reader {
      return [&listed, &statuses](const Setting& list) {
        list.read_items([&](const Setting& item) {
          const int status = parse_status(item.text());
          if (const auto [first, fresh] = listed.emplace(status, list.key()); !fresh) {
            throw BadValue{fmt::format("lists {}, which is already under {}; keep one", status,
                                       quote(first->second))};
          }
          statuses.push_back(status);
        });
      };
    };
    setting.read_keys({
        {"success", into_statuses(outcomes.success)},
        {"permanent", into_statuses(outcomes.permanent)},
        {"transient", into_statuses(outcomes.transient)},
        {"overload", into_statuses(outcomes.overload)},
    });
  };
}

Reader into_health(Upstream& upstream) {
  return [&upstream](const Setting& setting) {
    const auto read_grpc = [&](const Setting& grpc) {
      if (grpc.is_off()) {
        return;
      }
      if (setting.find("path")) {
        throw BadValue{R"(does not go with "path", since a check is one or the other; keep one)"};
      }
      upstream.health_grpc_service = grpc.is_on() ? "" : parse_header_value(grpc.text());
    };
    HealthOptions& health = upstream.guard.health;
    health.interval = setting.is_off() ? never : default_health_interval;
    health.enabled = setting.read_switchable({
        chief({"path", into(upstream.health_path, parse_target)}),
        {"grpc", read_grpc},
        {"interval", into_or_off(health.interval, never)},
        {"phi", into(health.phi)},
    });
  };
}

Reader into_concurrency(ConcurrencyOptions& concurrency, std::string& key_header) {
  return into_slots(concurrency, key_header);
}

Reader into_concurrency(BulkheadOptions& bulkhead, std::string& key_header) {
  return [&](const Setting& setting) {
    into_slots(bulkhead, key_header)(setting);
    if (bulkhead.enabled && !bulkhead.limit && !bulkhead.per_key && setting.sound()) {
      throw BadValue{R"(needs a "limit" or a "per_key"; only an upstream's limit tunes itself)"};
    }
  };
}

Reader into_rate_limit(std::vector<RateLimitOptions>& rules,
                       std::vector<std::string>& key_headers) {
  return [&](const Setting& list) {
    if (!list.is_off()) {
      list.read_items([&](const Setting& rule) {
        read_rule(rule, rules.emplace_back(), key_headers.emplace_back());
      });
    }
  };
}

Reader into_fallback(std::optional<Fallback>& fallback) {
  return [&fallback](const Setting& setting) {
    Fallback chosen;
    StaticReply reply;
    const auto into_stale = [&chosen](const Setting& age) {
      chosen.stale = age.is_off() ? std::nullopt : std::optional{parse_age(age.text())};
    };
    if (!setting.read_switchable({
            {"stale", into_stale},
            {"status", into(reply.status, parse_status)},
            {"content_type", into(reply.content_type, parse_header_value)},
            {"body", into(reply.body)},
        })) {
      return;
    }
    if (setting.find("status") || setting.find("content_type") || setting.find("body")) {
      complete(reply);
      chosen.reply = std::move(reply);
    }
    if (!chosen.stale && !chosen.reply && setting.sound()) {
      throw BadValue{R"(needs "stale", or a "status" or "body" to answer with)"};
    }
    fallback = std::move(chosen);
  };
}

}  // namespace seawall::config
