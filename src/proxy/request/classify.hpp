// Classifies a response or a connection's failure as one of the engine's outcomes.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "guard/step.hpp"
#include "http/stream.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Reads seconds or a date. A date in the past is no wait.
[[nodiscard]] std::optional<Duration> parse_retry_after(std::string_view text,
                                                        std::chrono::system_clock::time_point now);

/// The status of a response, and the headers that bear on its verdict.
struct ReplySummary {
  int status = 200;
  std::optional<Duration> retry_after{};
  /// `Seawall-Retry`.
  RetryHint retry = RetryHint::none;
  /// `Seawall-Outcome: not-sent`.
  bool not_sent = false;
};

/// An external upstream's Seawall headers are not believed.
[[nodiscard]] Verdict classify(const ReplySummary& reply, const config::Route& route,
                               const config::Upstream& upstream);

[[nodiscard]] Verdict classify(const http::ResponseHead& head, const Route& route);

[[nodiscard]] Verdict classify_grpc(http::Fields trailers, const Route& route);

/// `sent` is whether any of the request left, and `replicas_left` whether some are yet untried.
[[nodiscard]] engine::Report classify(http::StreamError failure, bool sent, bool replicas_left);

/// What a server's reset of a gRPC call's stream says. Unset for any other failure.
[[nodiscard]] std::optional<Verdict> classify_grpc(http::StreamError failure);

}  // namespace seawall::proxy
