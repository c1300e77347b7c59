#include "guard/dependency.hpp"

#include "guard/postponed_events.hpp"
#include "guard/route.hpp"
#include "policy/validate.hpp"

namespace seawall::engine {

Dependency::Dependency(const GuardOptions& options, TimePoint now) { configure(options, now); }

void Dependency::configure(const GuardOptions& options, TimePoint now) {
  auto fresh = std::make_shared<const GuardOptions>(validated(options));
  PostponedEvents events;
  std::unique_lock configuring{configuring_};
  {
    const std::lock_guard lock{options_mutex_};
    options_.swap(fresh);
  }
  has_listener_.set(static_cast<bool>(options.on_event));
  rate_limits_.configure(options.rate_limit, now);
  key_limit_.configure(options.concurrency.enabled ? options.concurrency.per_key : std::nullopt);
  replicas_.configure(options, now);
  limit_.configure(options.concurrency, now);
  guest_limit_.configure({.enabled = options.concurrency.enabled && replicas_.zoned(),
                          .queue = options.concurrency.queue,
                          .max_wait = options.concurrency.max_wait},
                         now);
  fault_timer_.configure(options.fault, now);
  for (Route* route : routes_) {
    route->inherit(options);
  }
  gate_.configure(with_forced_breaker(options), now);
  configuring.unlock();
  events.release(notifier());
}

std::shared_ptr<const GuardOptions> Dependency::options() const {
  const std::lock_guard lock{options_mutex_};
  return options_;
}

void Dependency::driver_lagged(Duration lag, TimePoint now) {
  stalls_.add(lag, now);
  limit_.driver_lagged(lag, now);
  guest_limit_.driver_lagged(lag, now);
}

void Dependency::notify(Event event) const {
  if (!has_listener() || PostponedEvents::take(event)) {
    return;
  }
  const auto current = options();
  if (current->on_event) {
    event.guard = current->name;
    current->on_event(event);
  }
}

std::function<void(Event)> Dependency::notifier() {
  return [this](Event event) { notify(event); };
}

Stats Dependency::stats(TimePoint now) {
  Stats stats = tally_.stats();
  const ConcurrencyLimit::Status status = limit_.status(now);
  stats.limit = status.limit;
  stats.unloaded_latency = status.unloaded_latency;
  stats.queued = status.queued + guest_limit_.status(now).queued;
  {
    const std::lock_guard configuring{configuring_};
    for (Route* route : routes_) {
      stats.queued += route->bulkhead().status(now).queued;
    }
  }
  stats.under_pressure = under_pressure(now);
  stats.breaker = gate_.state(now);
  stats.endpoints = replicas_.stats(now);
  return stats;
}

}  // namespace seawall::engine
