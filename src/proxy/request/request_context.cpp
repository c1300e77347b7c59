#include "proxy/request/request_context.hpp"

#include <algorithm>

#include "config/routes.hpp"
#include "http/client_address.hpp"
#include "policy/identify/caller_id.hpp"
#include "proxy/request/caller.hpp"
#include "proxy/request/grpc.hpp"
#include "proxy/request/queue_time.hpp"
#include "proxy/worker_context.hpp"
#include "wire/grpc.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

using namespace std::chrono_literals;

/// Less is the network's jitter, and not a queue.
constexpr Duration least_queue_time = 10ms;
/// A larger body may take long to send, and that time is not charged to a route's deadline.
constexpr std::uint64_t prompt_body_size = std::uint64_t{16} * 1024;

/// `deadline`, which is the caller's, or an earlier one if the request has waited since `start`.
TimePoint less_queue_time(TimePoint deadline, std::string_view start, const http::RequestHead& head,
                          const http::Peer& peer, const Route& route, TimePoint now,
                          QueueTimes& times) {
  const auto started = parse_request_start(start);
  if (!started) {
    return deadline;
  }
  // A Seawall in front has sent what was left of its time, so the wait is already taken off that.
  TimePoint charged = http::find(head.fields, header::attempt_id) ? engine::never : deadline;
  const bool prompt_body = head.length && *head.length <= prompt_body_size;
  if (!head.has_body || (prompt_body && !head.expects_continue && !is_grpc(head))) {
    charged = std::min(charged, engine::after(now, route.deadline()));
  }
  const Duration wait = times.wait_of(peer.address, std::chrono::system_clock::now() - *started,
                                      engine::between(now, charged), now);
  return wait < least_queue_time || charged == engine::never ? deadline
                                                             : std::min(deadline, charged - wait);
}

void read_keys(engine::Request& context, http::Fields fields, const http::Peer& peer,
               const Route& route, KeyStorage& keys) {
  keys.client_address.clear();
  const auto key_in = [&](std::string_view name) -> std::string_view {
    if (name != config::client_address_key) {
      return name.empty() ? "" : http::find(fields, name).value_or("");
    }
    if (keys.client_address.empty()) {
      keys.client_address = net::client_network_text(http::client_address(fields, peer));
    }
    return keys.client_address;
  };
  context.key = key_in(route.config.concurrency_key_header);
  keys.rate_keys.clear();
  for (const auto* names :
       {&route.config.rate_key_headers, &route.upstream.config.rate_key_headers}) {
    for (const std::string& name : *names) {
      keys.rate_keys.push_back(key_in(name));
    }
  }
  context.rate_keys = keys.rate_keys;
}

}  // namespace

bool repeats_a_key(const http::RequestHead& head, const Route& route) {
  const auto repeated = [&head](std::string_view name) {
    const auto named = [name](const http::Field& field) { return http::same(field.name, name); };
    return !name.empty() && std::ranges::count_if(head.fields, named) > 1;
  };
  return route.config.guarded &&
         (repeated(route.config.concurrency_key_header) ||
          std::ranges::any_of(route.config.rate_key_headers, repeated) ||
          std::ranges::any_of(route.upstream.config.rate_key_headers, repeated));
}

engine::Request read_request_context(const http::RequestHead& head, const http::Peer& peer,
                                     const Route& route, TimePoint now, WorkerContext& worker,
                                     KeyStorage& keys) {
  engine::Request context{.shard = worker.number};
  std::string_view start;
  // The proxy's own application can only have copied a start from the request that it is serving.
  const bool from_front_proxy =
      peer.trust == http::Trust::full && peer.proxies && !peer.own_application;
  for (const http::Field& field : head.fields) {
    if (const auto timeout = engine::timeout_in(field.name, field.value)) {
      context.deadline = std::min(context.deadline, engine::after(now, *timeout));
    } else if (http::same(field.name, header::criticality)) {
      context.criticality = parse_criticality(field.value);
    } else if (http::same(field.name, header::attempt)) {
      // Anybody may say that its request is a retry, which only forgoes the proxy's own.
      context.attempt = std::max(context.attempt, engine::parse_attempt(field.value));
    } else if (http::same(field.name, header::grpc_previous_attempts)) {
      context.attempt = std::max(context.attempt, engine::parse_grpc_attempt(field.value));
    } else if (from_front_proxy && http::same(field.name, peer.proxies->start_header)) {
      start = field.value;
    }
  }
  if (!start.empty()) {
    context.deadline =
        less_queue_time(context.deadline, start, head, peer, route, now, worker.queue_times);
  }
  if (context.criticality && peer.trust != http::Trust::full) {
    context.criticality = config::untrusted_criticality(route.config, *context.criticality);
  }
  context.repeatable = config::is_repeatable(route.config, head.method);
  if (!route.config.guarded) {
    return context;
  }
  read_keys(context, head.fields, peer, route, keys);
  route.guard.recognize({head.method, head.target, is_grpc(head)}, context, now);
  // Tenants may differ in nothing but their host name.
  context.resource ^= std::hash<std::string_view>{}(head.authority);
  const engine::HashKey& key = engine::process_hash_key();
  context.caller = named_caller(context, head.fields, key);
  if (context.caller == engine::anonymous_caller) {
    // Like a credential, this need not be verified: it only decides whose turn it is.
    const net::Ip ip = http::reported_address(head.fields, peer);
    context.caller = engine::caller_id(key, {reinterpret_cast<const char*>(ip.data()), ip.size()});
  }
  return context;
}

}  // namespace seawall::proxy
