// How spans are exported, as OpenTelemetry's environment variables say.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/tracing/trace_context.hpp"

namespace seawall::proxy {

enum class OtlpEncoding : std::uint8_t { protobuf, json };

using TextMap = std::map<std::string, std::string>;

struct CollectorSettings {
  std::string url{};
  OtlpEncoding encoding = OtlpEncoding::protobuf;
  TextMap headers{};
  /// For one batch, its retries included.
  std::chrono::milliseconds timeout{10'000};
  bool gzip = false;
  /// Paths of PEM files, or empty.
  std::string certificate{};
  std::string client_certificate{};
  std::string client_key{};
};

struct TraceSettings {
  CollectorSettings collector{};
  /// The attributes that say which process the spans come from.
  TextMap resource{};
  Sampler sampler{};
  std::chrono::milliseconds batch_delay{5000};
  std::size_t batch_size = 512;
  std::size_t queue_size = 2048;
};

/// The value of a variable, or nothing.
using Environment = std::function<std::string(const std::string& name)>;
using Warn = std::function<void(std::string_view line)>;

/// Unset if spans are not to be exported. A pod's variables are often meant for its application, so
/// a value that cannot be used causes a warning, and never stops the proxy.
[[nodiscard]] std::optional<TraceSettings> read_trace_settings(const Environment& environment,
                                                               const std::string& proxy_name,
                                                               const Warn& warn);

}  // namespace seawall::proxy
