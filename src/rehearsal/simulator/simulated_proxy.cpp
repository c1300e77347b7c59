#include "rehearsal/simulator/simulated_proxy.hpp"

#include <algorithm>
#include <string>

#include "config/routes.hpp"
#include "proxy/request/caller.hpp"
#include "proxy/request/classify.hpp"
#include "proxy/request/fallback.hpp"
#include "proxy/request/local_replies.hpp"
#include "proxy/upstream/health_checks.hpp"
#include "rehearsal/scenario/request_text.hpp"
#include "wire/http.hpp"

namespace seawall::rehearsal::simulator {
namespace {

/// Fixed, so that a seed replays a run.
constexpr engine::HashKey simulated_hash_key{1, 2};

/// The engine numbers replicas in the order of its endpoints.
GuardOptions in_front_of(const ServiceSpec& service, GuardOptions options) {
  options.endpoints.clear();
  for (const std::string& zone : service.replicas) {
    options.endpoints.push_back(
        {.address = std::to_string(options.endpoints.size()), .zone = zone});
  }
  return options;
}

std::optional<http::StreamError> failure_of(const CallReply& reply) {
  if (reply.kind == ReplyKind::response) {
    return std::nullopt;
  }
  return reply.kind == ReplyKind::connection_refused ? http::StreamError::refused
                                                     : http::StreamError::closed;
}

bool may_repeat(const config::Route& route, std::string_view method) {
  // As in a drill, a request of an unsafe method carries a key.
  const bool keyed = route.idempotency && !config::is_safe_method(method);
  return keyed ? route.idempotency->upstream_deduplicates : config::is_repeatable(route, method);
}

}  // namespace

// A check does not queue behind requests, so only a fault fails or delays it.
void HealthProbe::send() {
  const TimePoint now = model_.events.now();
  if (now < busy_until_) {
    return;
  }
  const FaultEffect effect =
      model_.intercept(replica_.index, {.context = {.sender = Sender::health_check}});
  const Duration wait = effect.action == FaultAction::black_hole
                            ? engine::forever
                            : effect.delay_in + effect.delay_out;
  const bool healthy =
      replica_.running() && !replica_.paused_until() && effect.action == FaultAction::none;
  busy_until_ = now + std::min(wait, proxy::HealthChecks::patience);
  model_.events.set_in(*this, healthy ? wait : engine::forever);
}

void HealthProbe::act() {
  dependency_.replicas().heartbeat(std::to_string(replica_.index.replica), model_.events.now());
}

SimulatedUpstream::SimulatedUpstream(SystemModel& model, const config::Upstream& settings,
                                     std::size_t service)
    : events_(model.events),
      health_interval_(settings.guard.health.interval),
      dependency_(std::make_shared<engine::Dependency>(
          in_front_of(model.scenario.services[service], settings.guard), events_.now())) {
  dependency_->set_wall_clock({}, events_.now());
  if (settings.guard.health.enabled && health_interval_ != engine::forever) {
    for (const ServiceReplica& replica : model.services[service].replicas) {
      probes_.emplace_back(model, *dependency_, replica);
    }
    events_.set(*this, events_.now());
  }
}

void SimulatedUpstream::act() {
  dependency_->replicas().observer_alive(events_.now());
  std::ranges::for_each(probes_, &HealthProbe::send);
  events_.set_in(*this, health_interval_);
}

SimulatedRoute::SimulatedRoute(const Variant& variant, const CallPath& path, engine::Route& guard)
    : path_(path),
      settings_(route_of(variant, *path.proxy)),
      upstream_(variant.guards[path.proxy->guard].config.upstreams[settings_.upstream]),
      guard_(guard),
      trusts_callers_(config::trusts_anybody(
          variant.guards[path.proxy->guard].config.listeners[path.proxy->listener])),
      repeatable_(may_repeat(settings_, path.spec.method)) {}

engine::Request SimulatedRoute::request_for(const PropagatedContext& context) const {
  return {.deadline = context.deadline,
          .criticality = trusts_callers_
                             ? context.criticality
                             : config::untrusted_criticality(settings_, context.criticality),
          .repeatable = repeatable_,
          .attempt = context.attempt,
          .can_hedge = true};
}

void SimulatedRoute::add_keys(engine::Request& request, std::string_view key,
                              std::vector<std::string_view>& rate_keys) const {
  if (!guarded()) {
    return;
  }
  const auto key_in = [&](std::string_view header) {
    // Each identity has an address of its own.
    const bool is_known =
        header == config::client_address_key || http::same(header, path_.load->identities->header);
    return is_known ? key : "";
  };
  rate_keys.clear();
  std::ranges::transform(settings_.rate_key_headers, std::back_inserter(rate_keys), key_in);
  std::ranges::transform(upstream_.rate_key_headers, std::back_inserter(rate_keys), key_in);
  request.key = key_in(settings_.concurrency_key_header);
  request.rate_keys = rate_keys;
  const http::Field identity{path_.load->identities->header, key};
  request.caller = proxy::named_caller(request, {&identity, 1}, simulated_hash_key);
}

// The values have a random source of their own, so that they do not disturb the model's.
void SimulatedRoute::add_operation(engine::Request& request, TimePoint now) {
  const std::string& path = path_.proxy->path;
  if (path_.spec.operation && path.find('{') != std::string::npos) {
    engine::Random random{~request.seed};
    guard_.recognize({path_.spec.method, fill_placeholders(path, random)}, request, now);
  } else {
    guard_.recognize({path_.spec.method, path}, request, now);
  }
}

PropagatedContext SimulatedRoute::context_of(const engine::Plan& plan, TimePoint now) const {
  if (upstream_.external) {
    return {};
  }
  return {.deadline = engine::after(now, plan.timeout),
          .criticality = plan.criticality,
          .attempt = plan.number};
}

engine::Report SimulatedRoute::report_on(const CallReply& reply) const {
  if (const auto failure = failure_of(reply)) {
    return proxy::classify(*failure, failure != http::StreamError::refused, /*replicas_left=*/true);
  }
  return {.verdict = proxy::classify({reply.status, reply.retry_after, reply.retry}, settings_,
                                     upstream_)};
}

CallReply SimulatedRoute::final_reply(const engine::Call& call, const CallReply& last,
                                      TimePoint now) {
  const std::string_view method = path_.spec.method;
  if (call.succeeded()) {
    cached_at_ = method == "GET" ? std::optional{now} : std::nullopt;
    return last;
  }
  const Error& error = call.error();
  const bool relayed = call.answered() && last.kind == ReplyKind::response;
  const auto [max_age, fixed] = proxy::fallbacks_for(
      settings_, method, error, relayed ? std::optional{last.status} : std::nullopt);
  if (max_age && cached_at_ && now - *cached_at_ <= *max_age) {
    return {};
  }
  if (fixed != nullptr) {
    return {.status = fixed->status};
  }
  if (relayed) {
    const RetryHint passed = upstream_.external ? RetryHint::none : last.retry;
    return {.status = last.status,
            .retry_after = last.retry_after,
            .retry = error.retries_spent ? RetryHint::no : passed};
  }
  const auto failure = call.answered() ? failure_of(last) : std::nullopt;
  return {.status = proxy::problem_of(error, failure).status,
          .retry_after = proxy::retry_after_of(error),
          .retry = engine::parse_retry_hint(engine::retry_field(error))};
}

SimulatedProxies::SimulatedProxies(SystemModel& model)
    : model_(model), routes_(model.paths.size()) {
  const Variant& variant = model.variant;
  for (const CallPath& path : model.paths) {
    const std::size_t count = path.proxy ? variant.guards[path.proxy->guard].all_proxies() : 0;
    for (std::size_t proxy = 0; proxy < count; ++proxy) {
      routes_[path.index].emplace_back(variant, path, guard_for(path, proxy));
    }
  }
  for (const auto& [place, unused] : upstreams_) {
    const auto [file, upstream, proxy] = place;
    const std::string& name = variant.guards[file].config.upstreams[upstream].guard.name;
    model.recording.guards.push_back(label_of(variant, file, name, proxy));
  }
}

engine::Route& SimulatedProxies::guard_for(const CallPath& path, std::size_t proxy) {
  const ProxyRoute& place = *path.proxy;
  const TimePoint now = model_.events.now();
  const config::Route& route = route_of(model_.variant, place);
  const auto& settings = model_.variant.guards[place.guard].config.upstreams[route.upstream];
  const SimulatedUpstream& upstream =
      upstreams_
          .try_emplace({place.guard, route.upstream, proxy}, model_, settings, path.spec.service)
          .first->second;
  auto dependency = route.guarded ? upstream.dependency()
                                  : std::make_shared<engine::Dependency>(
                                        config::deadline_only(route, settings), now);
  return guards_
      .try_emplace({place.guard, place.listener, place.route, proxy}, std::move(dependency),
                   config::operation_of(route), now, engine::Route::Operations::learned)
      .first->second;
}

SimulatedRoute& SimulatedProxies::pick_route(const CallPath& path) {
  const GuardFile& file = model_.variant.guards[path.proxy->guard];
  return routes_[path.index][pick_proxy(file, model_.elapsed(), model_.random)];
}

}  // namespace seawall::rehearsal::simulator
