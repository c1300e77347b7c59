// The HTTP side of OTLP.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <seawall/guard.hpp>

#include "proxy/tracing/trace_settings.hpp"

namespace seawall::proxy {

/// Posts to a collector, with the retries that OTLP allows. For one thread.
class CollectorClient {
 public:
  explicit CollectorClient(CollectorSettings settings);
  CollectorClient(const CollectorClient&) = delete;
  CollectorClient& operator=(const CollectorClient&) = delete;
  ~CollectorClient();

  /// Blocks until the collector has the batch, or time is up, or `stop` is requested. Returns why
  /// it failed, if it did.
  [[nodiscard]] std::optional<std::string> post(std::string batch, const std::stop_token& stop);

 private:
  struct Connection;

  CollectorSettings settings_;
  Guard guard_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace seawall::proxy
