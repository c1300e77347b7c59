#include "guard/dependency.hpp"

#include <algorithm>
#include <cmath>

#include "base/event_buffer.hpp"
#include "guard/route.hpp"
#include "policy/identify/caller_id.hpp"
#include "policy/validate.hpp"

namespace seawall::engine {
namespace {

/// Set while this thread is in `configure`, so that no listener sees half-changed options.
constinit thread_local EventBuffer* postponed_events = nullptr;

struct PostponeEvents {
  explicit PostponeEvents(EventBuffer& buffer) noexcept { postponed_events = &buffer; }
  ~PostponeEvents() { postponed_events = nullptr; }
};

void add_traffic(const TrafficMeter& meter, OperationStats& stats) {
  Traffic traffic;
  meter.read_into(traffic);
  stats.client_errors = traffic.client_errors;
  stats.failures = traffic.failures;
  stats.timeouts = traffic.timeouts;
  stats.cancellations = traffic.cancellations;
  stats.latencies = traffic.latencies;
}

}  // namespace

Dependency::Dependency(const GuardOptions& options, TimePoint now) { configure(options, now); }

void Dependency::configure(const GuardOptions& options, TimePoint now) {
  auto fresh = std::make_shared<const GuardOptions>(validated(options));
  EventBuffer events;
  std::optional<PostponeEvents> postponing{events};
  std::unique_lock configuring{configuring_};
  {
    const std::lock_guard lock{options_mutex_};
    options_.swap(fresh);
  }
  has_listener_.update(static_cast<bool>(options.on_event));
  observes_calls_.update(static_cast<bool>(options.on_call));
  rate_limits_.configure(options.rate_limit, now);
  key_limit_.configure(options.concurrency.enabled ? options.concurrency.per_key : std::nullopt);
  replicas_.configure(options, now);
  limit_.configure(options.concurrency, now);
  spillover_limit_.configure({.enabled = options.concurrency.enabled && replicas_.zoned(),
                              .queue = options.concurrency.queue,
                              .max_wait = options.concurrency.max_wait},
                             now);
  fault_timer_.configure(options.fault, now);
  for (Route* route : routes_) {
    route->inherit(options);
  }
  gate_.configure(with_forced_breaker(options), now);
  configuring.unlock();
  postponing.reset();
  events.deliver_to(notifier());
}

std::shared_ptr<const GuardOptions> Dependency::options() const {
  const std::lock_guard lock{options_mutex_};
  return options_;
}

std::shared_ptr<CallObserver> Dependency::ask_for_observer() const {
  const auto current = options();
  return current->on_call ? current->on_call() : nullptr;
}

void Dependency::driver_lagged(Duration lag, TimePoint now) {
  stalls_.add(lag, now);
  limit_.driver_lagged(lag, now);
  spillover_limit_.driver_lagged(lag, now);
}

void Dependency::notify(Event event) const {
  if (!has_listener()) {
    return;
  }
  if (postponed_events != nullptr) {
    postponed_events->add(event);
    return;
  }
  const auto current = options();
  if (current->on_event) {
    event.guard = current->name;
    current->on_event(event);
  }
}

void Dependency::notify_about(Event event, std::optional<OperationId> operation,
                              CallerId caller) const {
  if (has_listener()) {
    const auto name = operation ? operations_[*operation].name() : nullptr;
    const CallerLabel label{caller};
    event.operation = name ? std::string_view{*name} : "";
    event.caller = label.text();
    notify(event);
  }
}

// The id is about to stand for a new operation. Every mechanism that keeps something for each
// operation drops it here. This runs under the table's lock, so it must cause no event.
void Dependency::forget(OperationId id) {
  gate_.forget(id);
  limit_.forget(id);
  spillover_limit_.forget(id);
  // Only declared operations have meters, and those get their ids under `configuring_`.
  if (!meters_.empty()) {
    meters_.erase(id);
  }
}

void Dependency::notify_of_limit(const Limiter::Change& change, TimePoint at) const {
  notify_about({.kind = change.kind, .at = at, .cause = change.cause, .limit = change.limit},
               change.operation, change.caller);
}

std::function<void(Event)> Dependency::notifier() {
  return [this](Event event) { notify(event); };
}

Stats Dependency::stats(TimePoint now) {
  Stats stats = counters_.stats();
  const std::vector<OperationId> listed = operations_.listed();
  std::vector<OperationStats> by_id(listed.empty() ? 0 : std::ranges::max(listed) + 1);
  for (const OperationId id : listed) {
    const Gate::Status gate = gate_.status(id, now);
    by_id[id] = operations_[id].stats();
    by_id[id].breaker = gate.breaker;
    by_id[id].throttled = gate.throttled;
    by_id[id].refusal_cause = gate.cause;
  }
  limit_.report(stats, by_id, now);
  stats.queued += spillover_limit_.queued();
  {
    const std::lock_guard configuring{configuring_};
    for (Route* route : routes_) {
      stats.queued += route->bulkhead().queued();
    }
    for (const auto& [id, meter] : meters_) {
      if (id < by_id.size()) {
        add_traffic(meter, by_id[id]);
      }
    }
  }
  stats.under_pressure = under_pressure(now);
  stats.breaker = gate_.status(now).breaker;
  stats.endpoints = replicas_.stats(now);
  for (const OperationId id : listed) {
    stats.operations.push_back(std::move(by_id[id]));
  }
  return stats;
}

void Dependency::read_traffic(OperationId id, Traffic& total) {
  const std::lock_guard configuring{configuring_};
  if (const auto found = meters_.find(id); found != meters_.end()) {
    found->second.read_into(total);
  }
}

bool Dependency::injects_fault(TimePoint now) {
  const std::lock_guard configuring{configuring_};
  return std::ranges::any_of(
      routes_, [now](const Route* route) { return now < route->settings().fault_until.get(); });
}

Overrides Dependency::overrides() {
  const std::lock_guard configuring{configuring_};
  return overrides_;
}

void Dependency::force_breaker(BreakerForce force, TimePoint now) {
  const std::lock_guard configuring{configuring_};
  overrides_.breaker = force;
  gate_.configure(with_forced_breaker(*options()), now, false);
}

GuardOptions Dependency::with_forced_breaker(GuardOptions options) const {
  if (overrides_.breaker != BreakerForce::none) {
    options.breaker.enabled = true;
    options.breaker.force = overrides_.breaker;
  }
  return options;
}

void Dependency::inject(const std::optional<FaultOptions>& fault, TimePoint now) {
  const std::lock_guard configuring{configuring_};
  overrides_.fault = fault;
  overrides_.fault_until = fault ? after(now, fault->expires_after) : never;
  const auto current = options();
  for (Route* route : routes_) {
    route->inherit(*current);
  }
}

void Dependency::admit(const AdmittedShare& admission, TimePoint now) {
  const std::lock_guard configuring{configuring_};
  const bool rising = admission.step > 0_pct && admission.share < 100_pct;
  overrides_.admission = admission;
  overrides_.next_step = rising ? after(now, admission.every) : never;
  admitted_share_.update(admission.share.fraction());
}

OverrideChanges Dependency::review_overrides(TimePoint now) {
  const std::lock_guard configuring{configuring_};
  OverrideChanges review{.fault_expired = now >= overrides_.fault_until};
  if (review.fault_expired) {
    inject(std::nullopt, now);
  }
  if (now >= overrides_.next_step) {
    AdmittedShare next = overrides_.admission;
    const Gate::Status gate = gate_.status(now);
    const bool healthy = gate.breaker == BreakerState::closed && !gate.throttled;
    // With nothing admitted, an open breaker would never learn that it may close.
    if (next.share == 0_pct || (healthy && !under_pressure(now))) {
      // Rounded, so that ten tenths make a whole.
      const double sum = std::round((next.share.fraction() + next.step.fraction()) * 1e9) / 1e9;
      review.raised_share = next.share = Ratio{std::min(sum, 1.0)};
    }
    admit(next, now);
  }
  return review;
}

}  // namespace seawall::engine
