// One of the threads that serve requests.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "http/http1/server.hpp"
#include "net/proxy_header_reader.hpp"
#include "proxy/idempotency/idempotent_exchange.hpp"
#include "proxy/listener_set.hpp"
#include "proxy/request/exchange.hpp"
#include "proxy/resources/resource_limits.hpp"
#include "proxy/resources/worker_load.hpp"
#include "proxy/telemetry/access_log.hpp"
#include "proxy/tracing/traced_stream.hpp"

namespace seawall::proxy {

/// What all workers use, whatever the topology.
struct SharedState {
  Stores& stores;
  ResourceLimits& resources;
  LineWriter& access_log;
  /// Null unless spans are exported.
  SpanExporter* spans = nullptr;
};

/// A connection stays with one worker for life. Other threads may use `loop` and `load`.
class Worker {
 public:
  Worker(const std::shared_ptr<Topology>& topology, const SharedState& shared, unsigned number);

  [[nodiscard]] net::Loop& loop() noexcept { return loop_; }
  [[nodiscard]] const WorkerLoad& load() const noexcept { return load_; }

  /// New requests go by `topology`. Connections that it would not have accepted as they are drain.
  void adopt(const std::shared_ptr<Topology>& topology);

  /// The accepted's listener is one of the topology's.
  /// `counted` is a copy of the load's token.
  void serve(AcceptedSocket accepted, const ConnectionAdmission& admission,
             const ConnectionToken& counted);

  /// Lets the connections of these listeners end, for a shutdown.
  void drain(Direction direction);

  /// These two are for when connections, descriptors or memory are running out. The first closes up
  /// to `count` of the clients' connections, those that have been idle for longest.
  void close_idle_clients(std::size_t count);
  void close_idle_upstreams() { context_.pools.close_idle(); }

 private:
  struct ActiveListener;

  /// Those of a listener's connections that were admitted, or those that came past a ceiling.
  struct ConnectionGroup final : http::RequestHandler {
    ConnectionGroup(ActiveListener& owner, const http::Limits& limits)
        : active(owner), server(owner.worker.loop_, limits) {}

    void on_request(http::ServerStream& stream) override { active.worker.route(stream, *this); }
    void on_bad_request(http::ServerStream& stream, int status, std::string_view why) override;

    ActiveListener& active;
    http::Server server;
  };

  /// The connections of one listener.
  struct ActiveListener {
    ActiveListener(Worker& owner, const http::Limits& limits);

    /// WebSockets have `patience` to end in; see `Server::drain` for `grace`.
    void drain(Duration grace, Duration patience);

    /// New requests go by `settings`, which is in `owner`.
    void follow(std::shared_ptr<Topology> owner, Listener& settings);
    void forget_routes();
    /// The route of that index.
    [[nodiscard]] const std::shared_ptr<Route>& hold(std::size_t index);

    Worker& worker;
    /// The last that would have accepted these connections. Both are null from `routes_until` on.
    std::shared_ptr<Topology> topology;
    Listener* listener = nullptr;
    /// Null until a route is first used.
    std::vector<std::shared_ptr<Route>> handles;
    /// Once the connections drain, the time by which their last requests have begun.
    TimePoint routes_until = engine::never;
    Direction direction = Direction::inbound;
    const ConnectionToken token = make_token();
    ConnectionGroup admitted;
    ConnectionGroup overflow;
  };

  /// Serves the connection once its PROXY protocol header has said who the peer really is.
  void serve_proxied(net::Descriptor socket, http::Peer balancer, ConnectionGroup& group);
  void route(http::ServerStream& client, const ConnectionGroup& group);
  /// Null if a request may go on.
  [[nodiscard]] const Problem* ceiling_in_way(const ConnectionGroup& group) const;
  [[nodiscard]] bool idle() const { return exchanges_.empty() && keyed_.empty(); }
  /// The stream to answer on: `client`, behind what traces and logs it.
  [[nodiscard]] http::ServerStream& tap(http::ServerStream& client, const Route* route,
                                        const std::shared_ptr<RequestTrace>& trace);
  /// Null unless there is an access log.
  [[nodiscard]] LoggedStream* make_logged_stream();
  void watch_for_lag();
  void sweep();
  template <class Visit>
  void for_each_listener(Visit visit);

  net::Loop loop_;
  SharedState shared_;
  WorkerLoad load_;
  net::ObjectPool<LoggedStream> logged_;
  net::ObjectPool<TracedStream> traced_;
  /// On every route that is still in use here.
  std::vector<std::shared_ptr<Route>> handles_;
  /// Before the exchanges, which refer to what these own.
  net::ObjectPool<IdempotentExchange> keyed_{loop_};
  net::ObjectPool<Exchange> exchanges_;
  WorkerContext context_;
  /// By the listener's key.
  std::map<std::string, std::unique_ptr<ActiveListener>> listeners_;
  std::vector<std::unique_ptr<ActiveListener>> closing_;
  net::ObjectPool<net::ProxyHeaderReader> proxy_headers_{loop_};
  /// Runs while requests are under way, so that the loop can tell when it was held up asleep.
  net::Timer lag_timer_;
  net::Timer sweep_;
  std::string target_;
};

}  // namespace seawall::proxy
