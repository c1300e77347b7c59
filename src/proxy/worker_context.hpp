// What the requests on one thread share.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "net/object_pool.hpp"
#include "proxy/request/forwarding.hpp"
#include "proxy/request/local_replies.hpp"
#include "proxy/request/queue_time.hpp"
#include "proxy/resources/memory_share.hpp"
#include "proxy/resources/resource_limits.hpp"
#include "proxy/topology.hpp"
#include "proxy/upstream/connection_pools.hpp"

namespace seawall::proxy {

class Exchange;

inline constexpr Problem too_many_connections{503, "connection_limit_reached", "connection_ceiling",
                                              "The proxy has too many connections."};
inline constexpr Problem no_memory{503, "proxy_internal_response", "memory_ceiling",
                                   "The proxy is short of memory."};

struct WorkerContext {
  /// Answers, and counts, a request that is refused before it reaches a guard.
  void reject(http::ServerStream& client, const Problem& problem, const Error& error = {},
              Earlier earlier = Earlier::none) {
    topology->rejections->add(number, problem.reason);
    replies.fail(client, problem, error, earlier);
  }

  /// Refuses a request, of which nothing has been sent, because the proxy is at a ceiling.
  void shed(http::ServerStream& client, const Problem& ceiling, Earlier earlier = Earlier::none) {
    reject(client, ceiling, {.reason = Reason::shed, .retry_after = std::chrono::seconds{1}},
           earlier);
  }

  /// For what a request keeps outside the loop's buffers, which count by themselves.
  void note_allocated(std::size_t bytes) { memory.note_allocated(bytes, exchanges.size()); }

  /// Whether an upload should give up `kept` bytes, and with them its chance of a retry.
  [[nodiscard]] bool cannot_spare(std::size_t kept) const {
    return resources.short_of_memory() || loop.allowance().exceeded_by(kept);
  }

  net::Loop& loop;
  ResourceLimits& resources;
  /// The newest. A request reads its own route's settings through the route.
  std::shared_ptr<Topology> topology;
  net::ObjectPool<Exchange>& exchanges;
  unsigned number;
  engine::Random random;
  MemoryShare memory{resources, loop.allowance()};
  ConnectionPools pools{loop};
  Forwarding forwarding{topology->config.name};
  LocalReplies replies{topology->config.name};
  QueueTimes queue_times{};
};

}  // namespace seawall::proxy
