// The proxy, for whoever starts one.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "config/config.hpp"
#include "metrics/process_stats.hpp"
#include "metrics/snapshot.hpp"
#include "net/listening_socket.hpp"

namespace seawall::proxy {

using metrics::ProcessStats;

class EventLog;
struct Topology;

/// With `on`, the proxy also exports spans if the environment names a collector.
enum class Logging : std::uint8_t { on, off };

/// What a proxy has from systemd, or from the process that it replaces.
struct Handover {
  /// If empty, each socket is bound afresh.
  net::OpenSocket open_socket{};
  /// Another proxy serves on these sockets meanwhile. So this one accepts nothing until it knows
  /// its replicas, and does not start if that takes too long.
  bool has_predecessor = false;
  /// Is asked during that wait, and at its end. If it says yes, the proxy does not start.
  std::function<bool()> called_off = [] { return false; };
};

/// Serves on threads of its own from construction to destruction. Thread-safe, but no worker may
/// call `reload` or `drain`, which wait for the workers.
class Proxy {
 public:
  /// Throws `std::runtime_error`, naming the address, if one cannot be bound or resolved, or
  /// naming the store, if that refuses to write keys.
  explicit Proxy(config::Config config, Logging logging = Logging::on, Handover handover = {});
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  /// Requests that begin after this has returned go by `config`. Throws `std::runtime_error`,
  /// saying why, if it cannot be taken up; the proxy then goes on as it was.
  void reload(config::Config config);
  /// The same with what `read` returns, but a failure of either is logged and counted instead.
  bool try_reload(const std::function<config::Config()>& read);

  /// Stops taking requests as the configuration's `drain` says, and returns when none is left, or
  /// time is up, or `stop` is requested. Returns whether every connection has ended, and every
  /// idempotency key is settled in the store.
  bool drain(const std::stop_token& stop = {});
  /// The first part of a `drain`, which leaves the outbound listeners open. Returns whether every
  /// inbound connection has ended. The delay is counted once, from the first call of either.
  bool drain_inbound(const std::stop_token& stop = {});
  /// Another process serves on the same sockets, so a drain has no delay and leaves this ready.
  void note_successor();

  /// Whether every worker has done some work since the last call that returned true. Never waits.
  [[nodiscard]] bool responds();

  /// The current one, which is safe to keep but is then not replaced by a reload.
  [[nodiscard]] std::shared_ptr<const Topology> topology() const;
  /// It stays ready at a ceiling: the load would only move to the next proxy.
  [[nodiscard]] metrics::Readiness readiness() const;
  [[nodiscard]] ProcessStats process_stats() const;
  /// The clients' connections that are open.
  [[nodiscard]] std::size_t connections() const;
  /// The port of each listener, in order, which is news only where 0 was asked for.
  [[nodiscard]] std::vector<std::uint16_t> ports() const;
  [[nodiscard]] EventLog& log() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace seawall::proxy
