// Reads a request's deadline, criticality, attempt number, keys, operation and caller from its
// head.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "guard/step.hpp"
#include "http/stream.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

struct WorkerContext;

/// What a request's keys refer to, apart from its head.
struct KeyStorage {
  std::vector<std::string_view> rate_keys;
  std::string client_address;
};

/// Whether a header that keys one of the route's limits comes twice. The upstream might then act
/// on another value than the one that was limited.
[[nodiscard]] bool repeats_a_key(const http::RequestHead& head, const Route& route);

/// A value that cannot be understood counts as absent. The result refers to the request and to
/// `keys`, which is overwritten.
[[nodiscard]] engine::Request read_request_context(const http::RequestHead& head,
                                                   const http::Peer& peer, const Route& route,
                                                   TimePoint now, WorkerContext& worker,
                                                   KeyStorage& keys);

}  // namespace seawall::proxy
