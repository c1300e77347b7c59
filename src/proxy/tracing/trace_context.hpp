// The ids that join spans into a trace, and the W3C header that carries them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "http/message.hpp"

namespace seawall::proxy {

inline constexpr std::string_view traceparent_header = "traceparent";
inline constexpr std::string_view tracestate_header = "tracestate";

struct TraceId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  bool operator==(const TraceId&) const = default;
};

/// Zero stands for no span.
using SpanId = std::uint64_t;

struct TraceContext {
  TraceId trace{};
  SpanId span = 0;
  bool sampled = false;
};

[[nodiscard]] std::string to_hex(TraceId id);
[[nodiscard]] std::string to_hex(SpanId id);

/// Unset unless there is exactly one `traceparent`, and it is valid.
[[nodiscard]] std::optional<TraceContext> read_traceparent(http::Fields fields);
[[nodiscard]] std::string to_traceparent(const TraceContext& context);

/// Decides which requests are traced.
struct Sampler {
  /// Whether a request that is part of a trace follows its caller's decision.
  bool follows_parent = true;
  /// The share of the other requests that is traced.
  double ratio = 1;

  /// The same trace always gets the same answer.
  [[nodiscard]] bool samples(TraceId trace, const std::optional<TraceContext>& parent) const;
};

}  // namespace seawall::proxy
