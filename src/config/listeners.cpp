#include "config/listeners.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/http_text.hpp"
#include "config/mechanisms.hpp"
#include "config/quantities.hpp"
#include "config/routes.hpp"
#include "config/stores.hpp"
#include "config/tls.hpp"

namespace seawall::config {
namespace {

constexpr std::size_t most_listeners = 256;

/// The keys that mean nothing on a route with `guard: off`.
constexpr std::array guard_keys{"attempt_timeout", "retry", "hedge",  "concurrency",
                                "rate_limit",      "fault", "observe"};

Reader into_criticality(std::optional<Criticality>& criticality) {
  return [&criticality](const Setting& setting) {
    using enum Criticality;
    const std::array names{to_string(sheddable), to_string(sheddable_plus), to_string(critical),
                           to_string(critical_plus)};
    criticality = parse_criticality(names.at(setting.choice(names)));
  };
}

Reader into_stream_idle_timeout(Duration& span) {
  return [&span](const Setting& setting) {
    span = setting.is_off() ? never : parse_socket_timeout(setting.text());
  };
}

Reader into_methods(std::vector<std::string>& methods) {
  return [&methods](const Setting& list) {
    const auto read_method = [&methods](const Setting& item) {
      std::string method = parse_route_method(item.text());
      if (std::ranges::count(methods, method) == 0) {
        methods.push_back(std::move(method));
      }
    };
    if (list.read_items(read_method) == 0) {
      throw BadValue{"can never match while it is empty; name a method, or leave it out"};
    }
  };
}

Reader into_header_match(HeaderMatch& header) {
  return [&header](const Setting& setting) {
    setting.read_keys({chief(required("name", into(header.name, parse_matchable_header))),
                       {"value", into(header.value, parse_header_value)}});
  };
}

/// Such as "PUT,POST shop.example/cart x-tier=gold".
std::string default_name(const Route& route, const Setting& setting) {
  std::string name;
  for (const std::string& method : route.methods) {
    name += method + (&method == &route.methods.back() ? ' ' : ',');
  }
  name += route.host + route.prefix;
  if (const auto header = setting.find("header")) {
    // A name is shown in logs and metrics, so a variable, which may be a secret, is not expanded.
    const auto value = route.header.value ? header->find("value") : std::nullopt;
    name += ' ' + route.header.name + (value ? '=' + parse_header_value(value->as_written()) : "");
  }
  return name;
}

/// Reads one route. A setting that it overrides in part takes the rest from its upstream.
class RouteReader {
 public:
  RouteReader(const std::vector<Upstream>& upstreams, const UpstreamIndex& index)
      : upstreams_(upstreams), index_(index) {}

  Route read(const Setting& setting) && {
    auto& operation = route_.operation;
    setting.read_keys({
        required("upstream", [this](const Setting& name) { choose_upstream(name.text()); }),
        {"host", into(route_.host, parse_host_pattern)},
        {"prefix", into(route_.prefix, parse_prefix)},
        {"method", into_methods(route_.methods)},
        {"header", into_header_match(route_.header)},
        {"name", into(operation.name, parse_label)},
        {"strip_prefix", into(route_.strip_prefix)},
        {"guard", into(route_.guarded)},
        {"repeatable", into(route_.repeatable)},
        {"deadline", into_or_off(operation.deadline, never)},
        {"stream_idle_timeout", into_stream_idle_timeout(route_.stream_idle_timeout)},
        {"criticality", into_criticality(operation.criticality)},
        {"attempt_timeout", into_or_off(operation.attempt_timeout, never)},
        {"retry", overriding(operation.retry, &GuardOptions::retry, into_route_retry)},
        {"hedge", overriding(operation.hedge, &GuardOptions::hedge, into)},
        {"fault", overriding(operation.fault, &GuardOptions::fault, into)},
        {"concurrency", into_concurrency(operation.concurrency, route_.concurrency_key_header)},
        {"rate_limit", into_rate_limit(operation.rate_limit, route_.rate_key_headers)},
        {"outcomes", [this](const Setting& map) { into(route_.outcomes.emplace())(map); }},
        {"fallback", into_fallback(route_.fallback)},
        {"idempotency", into_idempotency(route_.idempotency)},
        {"observe", into(operation.observe)},
        refused("timeout", R"(is called "deadline", or "attempt_timeout" for one attempt)"),
        refused("breaker", "belongs to an upstream; move it there"),
        refused("throttle", "belongs to an upstream; move it there"),
        refused("health", "belongs to an upstream; move it there"),
    });
    if (operation.name.empty()) {
      operation.name = default_name(route_, setting);
    }
    setting.report(engine::find_problems(operation));
    check_unguarded(setting);
    check_deadline(setting);
    check_stripping(setting);
    share_key_header(setting);
    return std::move(route_);
  }

 private:
  void choose_upstream(const std::string& name) {
    const auto entry = index_.find(name);
    if (entry != index_.end()) {
      route_.upstream = entry->second.index;
      guard_ = &upstreams_[route_.upstream].guard;
      upstream_key_header_ = entry->second.concurrency_key_header;
      return;
    }
    std::vector<std::string_view> names;
    for (const auto& known : index_) {
      names.emplace_back(known.first);
    }
    // With no upstreams at all, that is the mistake, and it has been reported.
    if (!names.empty()) {
      throw BadValue{fmt::format(R"(names {}, which is not under "upstreams"; {})", quote(name),
                                 suggest(name, names))};
    }
  }

  template <class Options>
  Reader overriding(std::optional<Options>& field, Options GuardOptions::*inherited,
                    Reader (*reader)(Options&)) {
    return [this, &field, inherited, reader](const Setting& setting) {
      reader(field.emplace(guard_ == nullptr ? Options{} : guard_->*inherited))(setting);
    };
  }

  void check_unguarded(const Setting& setting) const {
    if (route_.guarded) {
      return;
    }
    for (const auto* name : guard_keys) {
      if (const auto key = setting.find(name)) {
        key->read_with([](const Setting& mechanism) {
          if (!mechanism.is_off()) {
            throw BadValue{R"(has no effect with "guard: off"; remove one of them)"};
          }
        });
      }
    }
  }

  void check_deadline(const Setting& setting) const {
    const auto deadline = route_.operation.deadline;
    if (guard_ != nullptr && deadline &&
        *deadline <= std::max(guard_->min_remaining, guard_->deadline_margin)) {
      setting.report(engine::OptionProblems{
          {"deadline", R"(must exceed the upstream's "min_remaining" and "deadline_margin")"}});
    }
  }

  void check_stripping(const Setting& setting) const {
    if (route_.strip_prefix && route_.prefix.find('*') != npos) {
      setting.report(engine::OptionProblems{
          {"strip_prefix", "would hide from the upstream what the wildcard matched; remove it"}});
    }
  }

  /// A call has one concurrency key, which serves its route's limit and its upstream's alike.
  void share_key_header(const Setting& setting) {
    auto& own = route_.concurrency_key_header;
    if (own.empty()) {
      own = upstream_key_header_;
    } else if (!upstream_key_header_.empty() &&
               lower_case(own) != lower_case(upstream_key_header_)) {
      setting.report(engine::OptionProblems{
          {own == client_address_key ? "concurrency.key" : "concurrency.key_header",
           fmt::format("must be the same as the upstream's, {}",
                       upstream_key_header_ == client_address_key ? R"("key: client_address")"
                                                                  : quote(upstream_key_header_))}});
    }
  }

  const std::vector<Upstream>& upstreams_;
  const UpstreamIndex& index_;
  Route route_;
  /// Null unless the route names an upstream that exists.
  const GuardOptions* guard_ = nullptr;
  std::string upstream_key_header_;
};

/// Names a route in messages, by its prefix if it has one.
Setting as_route(const Setting& setting) {
  const auto prefix = setting.find("prefix");
  const auto written = prefix ? prefix->as_written() : "";
  return setting.as_place(written.empty() ? "a route" : fmt::format("route {}", quote(written)));
}

/// Finds the routes that an earlier one would leave no requests, or none of some method.
class RouteClaims {
 public:
  void add(const Route& route, int line) {
    for (const auto& method : route.methods.empty() ? std::vector{std::string{}} : route.methods) {
      const auto [first, fresh] =
          lines_.emplace(Claim{route.host, segments_of(route.prefix), method, route.header}, line);
      if (!fresh) {
        throw BadValue{fmt::format(
            "can never match{}: it has the same host, prefix, method and header as the route on "
            "line {}; keep one",
            method.empty() ? "" : ' ' + method, first->second)};
      }
    }
  }

 private:
  using Claim = std::tuple<std::string, std::vector<std::string>, std::string, HeaderMatch>;

  std::map<Claim, int> lines_;
};

Reader into_routes(Listener& listener, const std::vector<Upstream>& upstreams,
                   const UpstreamIndex& index) {
  return [&](const Setting& list) {
    RouteClaims claims;
    const auto read_route = [&](const Setting& setting) {
      const auto earlier_mistakes = setting.mistakes();
      const auto& route = listener.routes.emplace_back(RouteReader{upstreams, index}.read(setting));
      if (setting.mistakes() > earlier_mistakes || upstreams.empty()) {
        return;
      }
      claims.add(route, setting.line());
      for (const auto& address : upstreams[route.upstream].addresses) {
        if (receives(listener.address, address)) {
          throw BadValue{fmt::format("leads back to its own listener, {}; change one of the ports",
                                     to_string(address))};
        }
      }
    };
    if (list.read_items([&](const Setting& item) { as_route(item).read_with(read_route); }) == 0) {
      throw BadValue{"needs at least one route, such as {prefix: /, upstream: NAME}"};
    }
  };
}

Reader into_networks(std::optional<std::vector<std::string>>& field) {
  return [&field](const Setting& list) {
    std::vector<std::string>& networks = field.emplace();
    if (!list.is_off()) {
      list.read_items([&](const Setting& item) { networks.push_back(parse_network(item.text())); });
    }
  };
}

/// For a header that only trusted peers may set. `off` leaves the name empty.
Reader into_peers_header(auto& name, const Listener& listener) {
  return [&name, &listener](const Setting& setting) {
    name = setting.is_off() ? "" : parse_token(setting.text());
    if (!setting.is_off() && !trusts_anybody(listener) && setting.sound()) {
      throw BadValue{R"(is believed only from "trusted_peers"; list the front proxy there)"};
    }
  };
}

Reader into_proxy_protocol(Listener& listener) {
  return [&listener](const Setting& setting) {
    into(listener.proxy_protocol)(setting);
    if (listener.proxy_protocol && !trusts_anybody(listener) && setting.sound()) {
      throw BadValue{R"(is taken only from "trusted_peers"; list the load balancer there)"};
    }
  };
}

/// A limit must not rest on a guess, because a client can forge every header but the right one.
void check_address_source(const Listener& listener, const std::vector<Upstream>& upstreams) {
  const auto is_keyed = [&upstreams](const Route& route) {
    return is_keyed_by(route, upstreams[route.upstream], client_address_key);
  };
  if (trusts_anybody(listener) && client_address_headers(listener).size() > 1 &&
      std::ranges::any_of(listener.routes, is_keyed)) {
    throw BadValue{R"(has a limit with "key: client_address", and so must say which header its )"
                   R"(trusted peers set; add "client_address_header: X-Forwarded-For", or )"
                   R"(another name, or "off" if they are the clients)"};
  }
}

Reader into_socket_mode(Listener& listener) {
  return [&listener](const Setting& setting) {
    const std::string text = setting.text();
    std::string_view digits = trimmed(text);
    if (digits.size() > 3 && digits.starts_with('0')) {
      digits.remove_prefix(digits.starts_with("0o") ? 2 : 1);
    }
    if (digits.size() != 3 || digits.find_first_not_of("01234567") != std::string_view::npos) {
      throw BadValue{"must be three octal digits, as for chmod, such as 660"};
    }
    if (listener.address.path.empty() && setting.sound()) {
      throw BadValue{"is only for a unix: address; remove it"};
    }
    listener.socket_mode = std::stoi(std::string{digits}, nullptr, 8);
  };
}

Reader into_free_address(Address& address, const std::vector<Listener>& others) {
  return [&](const Setting& setting) {
    address = parse_listen_address_in(setting.text(), setting.folder());
    for (const auto& other : others) {
      if (receives(other.address, address) || receives(address, other.address)) {
        throw BadValue{fmt::format("is taken by the earlier listener on {}; merge their routes",
                                   to_string(other.address))};
      }
    }
  };
}

}  // namespace

Reader into_listeners(std::vector<Listener>& listeners, const std::vector<Upstream>& upstreams,
                      const UpstreamIndex& index) {
  return [&](const Setting& list) {
    if (list.is_off()) {
      return;
    }
    list.require_at_most(most_listeners);
    const auto read_listener = [&](const Setting& setting) {
      Listener listener;
      setting.read_keys({
          required("address", into_free_address(listener.address, listeners)),
          {"tls", into_tls(listener)},
          {"socket_mode", into_socket_mode(listener)},
          {"outbound", into(listener.outbound)},
          {"trusted_peers", into_networks(listener.trusted_peers)},
          {"client_address_header", into_peers_header(listener.client_address_header, listener)},
          {"request_start_header", into_peers_header(listener.request_start_header, listener)},
          {"proxy_protocol", into_proxy_protocol(listener)},
          required("routes", into_routes(listener, upstreams, index)),
      });
      if (listener.address.scheme == Scheme::https && !listener.tls && setting.sound()) {
        throw BadValue{R"(has an https:// address, and so needs "tls: {certificate:, key:}")"};
      }
      if (setting.sound() && !upstreams.empty()) {
        check_address_source(listener, upstreams);
      }
      listeners.push_back(std::move(listener));
    };
    const auto read_item = [&](const Setting& item) {
      item.as_place("a listener").read_with(read_listener);
    };
    if (list.read_items(read_item) == 0) {
      throw BadValue{"needs at least one listener"};
    }
  };
}

}  // namespace seawall::config
