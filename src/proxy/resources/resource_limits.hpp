// The most that the proxy takes on, whatever its upstreams could bear.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "config/config.hpp"
#include "proxy/resources/connection_token.hpp"
#include "proxy/resources/memory.hpp"

namespace seawall::proxy {

struct ConnectionAdmission {
  /// Null if the connection is to be closed without an answer.
  ConnectionToken token{};
  /// It came past a ceiling, and lasts for one request, which is likely to be refused.
  bool overflow = false;
};

/// Thread-safe, but only one thread admits connections.
class ResourceLimits {
 public:
  /// Connections that are kept only to be refused cost memory too.
  static constexpr std::size_t most_overflowing = 256;

  void follow(const config::Config& config);

  /// For a new connection.
  [[nodiscard]] ConnectionAdmission admit_connection();
  [[nodiscard]] bool full() const noexcept { return holders(admitted_) >= most_connections_; }
  /// How many connections have found it `full`.
  [[nodiscard]] std::uint64_t overflow() const noexcept { return overflow_; }

  [[nodiscard]] std::size_t measure_memory() const { return gauge_.read().held; }
  /// Memory is short from the ceiling on, until a tenth of it is free again. It is also short while
  /// the requests under way would take it too far past the ceiling if they all stalled.
  void set_memory(std::size_t bytes) noexcept;
  [[nodiscard]] bool short_of_memory() const noexcept { return short_of_memory_; }
  /// Refusing new requests has not been enough.
  [[nodiscard]] bool out_of_memory() const noexcept;

  /// A worker that had `before` requests under way has `now`.
  void count_requests(std::size_t before, std::size_t now) noexcept { requests_ += now - before; }
  [[nodiscard]] std::size_t requests() const noexcept { return requests_; }
  /// What each of a request's buffers may hold, if all are to fit below the ceiling.
  [[nodiscard]] std::size_t allowance() const noexcept;

  void note_descriptor_shortage() noexcept { ++descriptor_shortages_; }
  [[nodiscard]] std::uint64_t descriptor_shortages() const noexcept {
    return descriptor_shortages_;
  }

  [[nodiscard]] std::size_t memory() const noexcept { return memory_; }
  [[nodiscard]] std::size_t most_memory() const noexcept { return most_memory_; }
  [[nodiscard]] std::size_t most_connections() const noexcept { return most_connections_; }

 private:
  const MemoryGauge gauge_;
  const ConnectionToken admitted_ = make_token();
  const ConnectionToken overflowing_ = make_token();
  std::atomic<std::size_t> most_connections_ = 0;
  std::atomic<std::size_t> most_memory_ = 0;
  std::atomic<std::size_t> memory_ = 0;
  std::atomic<std::size_t> requests_ = 0;
  std::atomic<bool> short_of_memory_ = false;
  std::atomic<std::uint64_t> overflow_ = 0;
  std::atomic<std::uint64_t> descriptor_shortages_ = 0;
};

}  // namespace seawall::proxy
