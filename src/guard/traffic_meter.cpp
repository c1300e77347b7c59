#include "guard/traffic_meter.hpp"

#include <algorithm>

namespace seawall::engine {
namespace {

void add_to(std::atomic<std::uint64_t>& counter, std::uint64_t amount = 1) noexcept {
  counter.fetch_add(amount, std::memory_order_relaxed);
}

std::uint64_t whole_microseconds(Duration span) noexcept {
  return std::chrono::round<std::chrono::microseconds>(span).count();
}

bool ran_out_of_time(const Error& error) noexcept {
  return error.reason == Reason::timeout || error.outcome == Outcome::timeout;
}

bool faults_request(const Error& error, bool answered) noexcept {
  return answered && !error.server_fault &&
         (error.outcome == Outcome::permanent || error.outcome == Outcome::ignored);
}

/// Of a call that was not refused. Unset for an answer such as 404, which is nobody's failure.
std::optional<FailureCause> cause_of(const Error& error, bool answered,
                                     const RequestFacts& facts) noexcept {
  if (error.reason == Reason::cancelled) {
    return FailureCause::hung_up;
  }
  if (ran_out_of_time(error)) {
    return facts.withheld ? FailureCause::injected : FailureCause::timeout;
  }
  if (!answered) {
    return FailureCause::injected;
  }
  if (faults_request(error, answered)) {
    const bool too_many = facts.status == 429 || error.reason == Reason::rate_limited;
    return too_many ? std::optional{FailureCause::too_many_requests} : std::nullopt;
  }
  if (facts.status != 0) {
    return FailureCause::server_error;
  }
  if (error.outcome == Outcome::not_sent) {
    return FailureCause::unreachable;
  }
  return facts.has_statuses ? FailureCause::disconnected : FailureCause::server_error;
}

}  // namespace

void ErrorSampler::offer(const ErrorSample& sample) noexcept {
  auto& due = due_[sample.cause ? static_cast<std::size_t>(*sample.cause)
                                : failure_causes + static_cast<std::size_t>(sample.reason)];
  if (sample.at < due.get()) {
    return;
  }
  if (const std::unique_lock lock{mutex_, std::try_to_lock}; lock) {
    due = sample.at + spacing;
    ring_[taken_++ % capacity] = sample;
  }
}

void ErrorSampler::read_into(std::vector<ErrorSample>& samples) const {
  const std::lock_guard lock{mutex_};
  samples.insert(samples.end(), ring_.begin(), ring_.begin() + std::min(taken_, capacity));
}

void TrafficMeter::Counts::add_latency(Duration latency) noexcept {
  add_to(
      latencies[std::ranges::lower_bound(Latencies::bounds, latency) - Latencies::bounds.begin()]);
  add_to(microseconds, whole_microseconds(latency));
}

void TrafficMeter::add_success(unsigned shard, Duration latency, CallerId caller) noexcept {
  Counts& counts = shards_[shard];
  add_to(counts.successes);
  counts.last_served = caller;
  counts.add_latency(latency);
}

void TrafficMeter::add_error(unsigned shard, const Error& error, bool answered, Duration latency,
                             const RequestFacts& facts) noexcept {
  Counts& counts = shards_[shard];
  ErrorSample sample{.at = facts.ended,
                     .caller = facts.caller,
                     .operation = facts.operation,
                     .status = static_cast<std::uint16_t>(facts.status),
                     .reason = error.reason};
  if (error.reason == Reason::cancelled) {
    add_to(counts.cancellations);
    add_to(counts.cancelled_microseconds, whole_microseconds(latency));
  } else if (error.reason != Reason::failed && error.reason != Reason::timeout && !answered) {
    add_to(counts.refusals[static_cast<std::size_t>(error.reason)]);
    sampler_.offer(sample);
    return;
  } else if (ran_out_of_time(error)) {
    add_to(counts.timeouts);
  } else {
    add_to(faults_request(error, answered) ? counts.client_errors : counts.failures);
  }
  counts.add_latency(latency);
  sample.cause = cause_of(error, answered, facts);
  if (sample.cause) {
    add_to(counts.causes[static_cast<std::size_t>(*sample.cause)]);
    sampler_.offer(sample);
  }
}

void TrafficMeter::add_dropped(unsigned shard) noexcept { add_to(shards_[shard].cancellations); }

void TrafficMeter::add_fallback(unsigned shard) noexcept { add_to(shards_[shard].fallbacks); }

void TrafficMeter::read_into(Traffic& total) const {
  sampler_.read_into(total.recent_errors);
  for (const Counts& counts : shards_) {
    total.successes += counts.successes;
    total.client_errors += counts.client_errors;
    total.failures += counts.failures;
    total.timeouts += counts.timeouts;
    total.cancellations += counts.cancellations;
    total.fallbacks += counts.fallbacks;
    total.latencies.microseconds += counts.microseconds;
    total.cancelled_microseconds += counts.cancelled_microseconds;
    if (counts.last_served != anonymous_caller) {
      total.served_callers.push_back(counts.last_served);
    }
    for (std::size_t index = 0; index < counts.causes.size(); ++index) {
      total.causes[index] += counts.causes[index];
    }
    for (std::size_t index = 0; index < counts.refusals.size(); ++index) {
      total.refusals[static_cast<Reason>(index)] += counts.refusals[index];
    }
    for (std::size_t index = 0; index < counts.latencies.size(); ++index) {
      total.latencies.counts[index] += counts.latencies[index];
    }
  }
}

}  // namespace seawall::engine
