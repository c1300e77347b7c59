#include "proxy/workload/interval.hpp"

#include <algorithm>

#include "base/ids.hpp"

namespace seawall::workload {

void OperationCounts::add(const OperationCounts& other, double weight) {
  calls += weight * other.calls;
  successes += weight * other.successes;
  refusals += weight * other.refusals;
  latency.count += weight * other.latency.count;
  latency.seconds += weight * other.latency.seconds;
  latency.log_seconds += weight * other.latency.log_seconds;
}

void Interval::add(const Interval& other, double weight) {
  began = seconds > 0 ? std::min(began, other.began) : other.began;
  for (const auto field : {&Interval::seconds, &Interval::replica_seconds, &Interval::shed,
                           &Interval::timeouts, &Interval::hang_ups, &Interval::hang_up_seconds,
                           &Interval::client_errors, &Interval::server_errors}) {
    this->*field += weight * other.*field;
  }
  for (const auto& [name, counts] : other.operations) {
    operations[name].add(counts, weight);
  }
  while (operations.size() > engine::most_operations) {
    operations.erase(std::ranges::min_element(
        operations, {}, [](const auto& entry) { return entry.second.calls; }));
  }
}

OperationCounts Interval::total() const {
  OperationCounts sum;
  for (const auto& [name, counts] : operations) {
    sum.add(counts);
  }
  return sum;
}

bool sheds(Reason reason) {
  using enum Reason;
  return reason == shed || reason == bulkhead_full || reason == expired || reason == throttled ||
         reason == breaker_open || reason == no_endpoint || reason == held_back;
}

}  // namespace seawall::workload
