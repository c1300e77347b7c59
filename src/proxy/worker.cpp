#include "proxy/worker.hpp"

#include <algorithm>
#include <random>

#include "proxy/idempotency/key_rules.hpp"
#include "proxy/request/request_context.hpp"

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t spare_exchanges = 512;
constexpr Duration lag_check_interval = 10ms;
/// Half of the least added delay that the limiter takes for a queue.
constexpr Duration notable_lag = 5ms;
/// Under overload, thousands of queued requests a second run out of patience, each at its own time.
constexpr Duration between_alarms = 1ms;
/// A connection that was used more lately than this is likely to be used again at any moment.
constexpr Duration idle_after = 1s;
/// How long an idle connection holds up a shutdown, in case a request is on its way.
constexpr Duration idle_grace = 1s;
/// For the head of a request on a connection that came past a ceiling.
constexpr Duration overflow_head_timeout = 2s;
constexpr Duration sweep_interval = 1s;

constexpr Problem no_route{404, "destination_not_found", "no_route",
                           "No route matches this request."};
constexpr Problem ambiguous_route{400, request_error, "bad_request",
                                  "The request can be read as belonging to different routes."};
constexpr Problem repeated_key{400, request_error, "bad_request",
                               "The header that names the caller is repeated."};
constexpr Problem looping{502, "proxy_loop_detected", "loop",
                          "The request has passed through too many proxies."};
constexpr Problem no_trace{501, "proxy_internal_response", "bad_request",
                           "The proxy does not answer TRACE itself."};

http::Limits for_overflow(http::Limits limits) {
  limits.head_timeout = std::min(limits.head_timeout, overflow_head_timeout);
  return limits;
}

bool admit_alike(const Listener& one, const Listener& other) {
  return one.config.trusted_peers == other.config.trusted_peers &&
         one.config.client_address_header == other.config.client_address_header &&
         one.config.request_start_header == other.config.request_start_header &&
         one.config.proxy_protocol == other.config.proxy_protocol &&
         one.config.outbound == other.config.outbound &&
         net::TlsServer::admit_alike(one.config.tls.get(), other.config.tls.get());
}

// Loopback is not trusted unasked, because a front proxy on this host makes every outside client a
// loopback peer.
http::Trust trust_in(const net::Address& peer, const Listener& listener) {
  if (listener.proxies->include(peer.bytes())) {
    return http::Trust::full;
  }
  return !listener.config.trusted_peers && peer.is_loopback() ? http::Trust::scheme
                                                              : http::Trust::none;
}

/// A balancer passes on whatever its client sends, so the trust in it does not carry over.
http::Peer peer_behind(http::Peer peer, const std::optional<net::ProxyHeader::Source>& source) {
  if (source) {
    peer.ip = net::ip_text(source->ip);
    peer.address = source->ip;
    peer.port = source->port;
  }
  if (!source || !peer.proxies->include(source->ip)) {
    peer.trust = http::Trust::none;
    peer.proxies.reset();
  }
  return peer;
}

}  // namespace

Worker::ActiveListener::ActiveListener(Worker& owner, const http::Limits& limits)
    : worker(owner), admitted(*this, limits), overflow(*this, for_overflow(limits)) {
  overflow.server.drain(idle_grace);
}

void Worker::ActiveListener::drain(Duration grace, Duration patience) {
  admitted.server.drain(grace);
  admitted.server.end_websockets(patience);
  overflow.server.end_websockets(patience);
}

void Worker::ActiveListener::follow(std::shared_ptr<Topology> owner, Listener& settings) {
  topology = std::move(owner);
  listener = &settings;
  handles.assign(settings.routes.size(), nullptr);
  direction = direction_of(settings);
}

void Worker::ActiveListener::forget_routes() {
  listener = nullptr;
  topology.reset();
  handles = std::vector<std::shared_ptr<Route>>{};
}

// Requests count their references on a handle of this thread's own, which no other contends for.
const std::shared_ptr<Route>& Worker::ActiveListener::hold(std::size_t index) {
  if (!handles[index]) {
    const std::shared_ptr<Route>& route = listener->routes[index];
    handles[index] =
        worker.handles_.emplace_back(std::make_shared<std::shared_ptr<Route>>(route), route.get());
  }
  return handles[index];
}

Worker::Worker(const std::shared_ptr<Topology>& topology, const SharedState& shared,
               unsigned number)
    : shared_(shared),
      logged_(loop_, spare_exchanges),
      traced_(loop_, spare_exchanges),
      exchanges_(loop_, spare_exchanges),
      context_{.loop = loop_,
               .resources = shared.resources,
               .topology = topology,
               .exchanges = exchanges_,
               .number = number,
               .random = engine::Random{std::random_device{}()}},
      lag_timer_(loop_,
                 [this] {
                   context_.memory.tighten(exchanges_.size());
                   watch_for_lag();
                 }),
      sweep_(loop_, [this] { sweep(); }) {
  loop_.on_lag(notable_lag, [this](Duration lag) {
    load_.add_lag(lag);
    for (const Upstream& upstream : context_.topology->upstreams) {
      upstream.dependency->driver_lagged(lag, loop_.now());
    }
  });
  loop_.blocks().on_allocation([this](std::size_t size) { context_.note_allocated(size); });
  loop_.space_alarms(between_alarms);
  adopt(topology);
  sweep_.set(loop_.now());
}

void Worker::adopt(const std::shared_ptr<Topology>& topology) {
  context_.topology = topology;
  context_.forwarding = Forwarding{topology->config.name};
  context_.replies = LocalReplies{topology->config.name};

  auto before = std::exchange(listeners_, {});
  for (Listener& listener : topology->listeners) {
    auto& old = before[listener.key];
    const bool stays =
        old && old->topology->limits == topology->limits && admit_alike(*old->listener, listener);
    auto active =
        stays ? std::move(old) : std::make_unique<ActiveListener>(*this, topology->limits);
    active->follow(topology, listener);
    listeners_.emplace(listener.key, std::move(active));
  }
  for (auto& [key, active] : before) {
    if (active) {
      const Duration timeout = topology->config.drain.timeout;
      const Duration grace = std::max(timeout, idle_grace);
      active->drain(grace, timeout);
      // A connection may have a TLS handshake before its grace, and a head after it.
      const Duration head = active->topology->limits.head_timeout;
      active->routes_until =
          engine::after(engine::after(engine::after(loop_.now(), head), grace), head);
      closing_.push_back(std::move(active));
    }
  }
  for (const auto& active : closing_) {
    const auto successor =
        active->listener != nullptr ? listeners_.find(active->listener->key) : listeners_.end();
    if (successor != listeners_.end() &&
        admit_alike(*active->listener, *successor->second->listener)) {
      active->follow(topology, *successor->second->listener);
    }
  }
}

void Worker::serve(AcceptedSocket accepted, const ConnectionAdmission& admission,
                   const ConnectionToken& counted) {
  ActiveListener& active = *listeners_.at(accepted.listener);
  ConnectionGroup& group = admission.overflow ? active.overflow : active.admitted;
  auto tokens = std::make_shared<std::array<ConnectionToken, 4>>(
      std::array{accepted.token, admission.token, active.token, counted});
  const Listener& listener = *active.listener;
  const http::Trust trust = trust_in(accepted.peer, listener);
  http::Peer peer{.ip = accepted.peer.ip(),
                  .address = accepted.peer.bytes(),
                  .port = accepted.peer.port(),
                  .process = accepted.peer.is_file() ? accepted.socket.peer_process() : 0,
                  .trust = trust,
                  .proxies = trust != http::Trust::none ? listener.proxies : nullptr,
                  .own_application = listener.config.outbound,
                  .token = std::move(tokens)};
  if (listener.config.proxy_protocol) {
    serve_proxied(std::move(accepted.socket), std::move(peer), group);
  } else {
    group.server.serve(std::move(accepted.socket), std::move(peer), group, listener.config.tls);
  }
}

// The peer's token keeps `group` alive meanwhile.
void Worker::serve_proxied(net::Descriptor socket, http::Peer balancer, ConnectionGroup& group) {
  if (balancer.trust != http::Trust::full) {
    loop_.warn("closed a connection from " + balancer.ip +
               R"(: a listener with "proxy_protocol" takes only its "trusted_peers")");
    return;
  }
  const ActiveListener& active = group.active;
  const http::Limits& limits = active.topology->limits;
  const bool overflow = &group == &active.overflow;
  const std::string name = balancer.ip;
  auto serve_client = [&group, balancer = std::move(balancer), tls = active.listener->config.tls](
                          net::Descriptor client, const auto& source) {
    group.server.serve(std::move(client), peer_behind(balancer, source), group, tls);
  };
  proxy_headers_.add(loop_, proxy_headers_, name, std::move(serve_client))
      .begin(std::move(socket), (overflow ? for_overflow(limits) : limits).head_timeout);
}

template <class Visit>
void Worker::for_each_listener(Visit visit) {
  for (const auto& [key, active] : listeners_) {
    visit(*active);
  }
  for (const auto& active : closing_) {
    visit(*active);
  }
}

void Worker::drain(Direction direction) {
  for_each_listener([this, direction](ActiveListener& active) {
    if (active.direction == direction) {
      // The other half is for the clients to answer in, and for the outbound listeners.
      active.drain(idle_grace, context_.topology->config.drain.timeout / 2);
    }
  });
}

void Worker::close_idle_clients(std::size_t count) {
  std::vector<Duration> spans;
  for_each_listener([&spans](ActiveListener& active) { active.admitted.server.list_idle(spans); });
  Duration span = idle_after;
  if (count < spans.size()) {
    const auto last = spans.begin() + static_cast<std::ptrdiff_t>(count) - 1;
    std::ranges::nth_element(spans, last, std::greater{});
    span = std::max(span, *last);
  }
  for_each_listener([span](ActiveListener& active) { active.admitted.server.close_idle(span); });
}

// What a request lets go of is destroyed here, where none of it is on the stack.
void Worker::sweep() {
  std::erase_if(closing_, [](const auto& each) { return holders(each->token) == 0; });
  for (const auto& active : closing_) {
    if (loop_.now() >= active->routes_until) {
      active->forget_routes();
    }
  }
  std::erase_if(handles_, [](const auto& route) { return route.use_count() == 1; });
  context_.pools.sweep();
  context_.memory.reset(exchanges_.size());
  if (shared_.resources.short_of_memory()) {
    loop_.blocks().free_spares();
  }
  load_.conclude(loop_.now());
  sweep_.set(loop_.now() + sweep_interval);
}

void Worker::route(http::ServerStream& client, const ConnectionGroup& group) {
  ActiveListener& active = group.active;
  const http::RequestHead& head = client.request();
  const Match match =
      active.listener != nullptr ? active.listener->router.match(head, target_) : Match{};
  auto trace = shared_.spans != nullptr
                   ? RequestTrace::begin(*shared_.spans, client, context_.random, loop_.now())
                   : nullptr;
  if (!match.route) {
    context_.reject(tap(client, nullptr, trace), match.ambiguous ? ambiguous_route : no_route);
    return;
  }
  const std::size_t index = *match.route;
  const Route& route = *active.listener->routes[index];
  http::ServerStream& stream = tap(client, &route, trace);
  const bool keyed = concerns_keys(head, route);
  const Earlier earlier = keyed ? Earlier::may_have_run : Earlier::none;
  if (const Problem* ceiling = ceiling_in_way(group); ceiling && route.config.guarded) {
    context_.shed(stream, *ceiling, earlier);
  } else if (is_looping(head)) {
    context_.reject(stream, looping, {}, earlier);
  } else if (repeats_a_key(head, route)) {
    context_.reject(stream, repeated_key, {}, earlier);
  } else if (keyed) {
    keyed_.add(context_, shared_.stores, keyed_, active.hold(index))
        .begin(stream, match.target, std::move(trace));
    watch_for_lag();
  } else if (forwards_left(head) != 0) {
    exchanges_.reuse(context_).begin(stream, active.hold(index), match.target, std::move(trace));
    watch_for_lag();
  } else if (head.method == "TRACE") {
    context_.reject(stream, no_trace);
  } else {
    stream.send_head({.reason = "OK", .length = 0});
    stream.send_end({});
  }
}

const Problem* Worker::ceiling_in_way(const ConnectionGroup& group) const {
  if (&group == &group.active.overflow && shared_.resources.full()) {
    return &too_many_connections;
  }
  // Should refusing never free the memory, it must at least not become an outage.
  return shared_.resources.short_of_memory() && !idle() ? &no_memory : nullptr;
}

http::ServerStream& Worker::tap(http::ServerStream& client, const Route* route,
                                const std::shared_ptr<RequestTrace>& trace) {
  http::ServerStream& traced = trace ? traced_.reuse(loop_, traced_).begin(client, trace) : client;
  LoggedStream* logged = make_logged_stream();
  return logged != nullptr
             ? logged->begin(traced, route, trace ? std::optional{trace->id()} : std::nullopt)
             : traced;
}

LoggedStream* Worker::make_logged_stream() {
  const bool wanted = !context_.topology->config.access_log.empty();
  return wanted ? &logged_.reuse(loop_, logged_, shared_.access_log) : nullptr;
}

void Worker::watch_for_lag() {
  if (!lag_timer_.pending() && !idle()) {
    lag_timer_.set(loop_.now() + lag_check_interval);
  }
}

void Worker::ConnectionGroup::on_bad_request(http::ServerStream& stream, int status,
                                             std::string_view why) {
  // A request whose body is at fault has had its line in the log.
  const bool begun = stream.request().has_body;
  LoggedStream* logged = begun ? nullptr : active.worker.make_logged_stream();
  active.worker.context_.reject(logged != nullptr ? logged->begin_unread(stream) : stream,
                                {status, request_error, "bad_request", why},
                                {.may_have_run = begun});
}

}  // namespace seawall::proxy
