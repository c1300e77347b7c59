#include "rehearsal/generate/usual_wait.hpp"

#include <algorithm>
#include <cmath>

namespace seawall::rehearsal {
namespace {

using workload::OperationWorkload;

/// With more workers than this, a service that copes has next to no queue.
constexpr double most_queueing_workers = 200;
/// At most this share of a latency is taken for waiting.
constexpr double most_waiting_share = 0.8;
/// Waits are uneven, so they lift the mean latency above the geometric mean. The mean wait is at
/// most this many times that gap, which it nears with one worker and even work.
constexpr double most_wait_in_gaps = 4;
/// The spread of work alone, where waiting hides it. It is a scenario's default.
constexpr double hidden_spread = 0.3;
constexpr int wait_bisections = 20;
constexpr int waits_tried = 50;
/// The usual errors, in logarithms, of a capacity that is measured and of a wait that is expected.
constexpr double capacity_error = 0.05;
constexpr double wait_error = 0.6;
/// Added to both sides when waits are compared, as a share of the mean latency.
constexpr double unfelt_wait_share = 0.05;

double geometric_work(const OperationWorkload& operation) {
  return operation.work_seconds * std::exp(-operation.spread * operation.spread / 2);
}

double most_wait_of(const OperationWorkload& operation) {
  return std::min(most_waiting_share * operation.work_seconds,
                  most_wait_in_gaps * (operation.work_seconds - geometric_work(operation)));
}

/// The busiest operation has been timed best.
double most_wait_among(std::span<const OperationWorkload> operations) {
  return most_wait_of(*std::ranges::max_element(operations, {}, &OperationWorkload::rate));
}

/// The Allen-Cunneen approximation for an M/G/c queue, if each latency includes `wait`.
double queueing_wait(std::span<const OperationWorkload> operations, double workers, double wait) {
  double busy = 0;
  double squares = 0;
  for (const OperationWorkload& seen : operations) {
    const OperationWorkload each = without_wait(seen, wait);
    busy += each.rate * each.work_seconds;
    squares += each.rate * std::pow(each.work_seconds, 2) * std::exp(each.spread * each.spread);
  }
  if (busy >= workers) {
    return HUGE_VAL;
  }
  double erlang_b = 1;
  for (int count = 1; count <= static_cast<int>(workers); ++count) {
    erlang_b = busy * erlang_b / (count + busy * erlang_b);
  }
  const double erlang_c = erlang_b / (1 - busy / workers * (1 - erlang_b));
  return busy > 0 ? erlang_c / (workers - busy) * squares / (2 * busy) : 0;
}

}  // namespace

double wait_within_latencies(std::span<const OperationWorkload> operations, double workers) {
  if (operations.empty() || workers > most_queueing_workers) {
    return 0;
  }
  double low = 0;
  double high = most_wait_among(operations);
  for (int step = 0; step < wait_bisections; ++step) {
    const double middle = (low + high) / 2;
    (queueing_wait(operations, workers, middle) > middle ? low : high) = middle;
  }
  return low;
}

WorkerFit fit_workers(std::span<const OperationWorkload> operations, int replicas,
                      const workload::Capacity& most) {
  WorkerFit best{.workers = std::max(std::round(most.busy_workers), 1.0)};
  if (operations.empty() || best.workers * replicas > most_queueing_workers) {
    return best;
  }
  const double unfelt = unfelt_wait_share * most.busy_workers / most.answers;
  double least_misfit = HUGE_VAL;
  for (int workers = 1; workers < most.busy_workers + 1; ++workers) {
    for (int step = 0; step <= waits_tried; ++step) {
      const double wait = most_wait_among(operations) * step / waits_tried;
      const double needed = std::max(most.busy_workers - most.answers * wait, 0.0);
      const double expected = queueing_wait(operations, workers * replicas, wait);
      const double misfit =
          std::hypot(std::log(needed / workers) / capacity_error,
                     std::log((wait + unfelt) / (expected + unfelt)) / wait_error);
      if (misfit < least_misfit) {
        least_misfit = misfit;
        best = {static_cast<double>(workers), wait};
      }
    }
  }
  return best;
}

OperationWorkload without_wait(OperationWorkload operation, double wait) {
  const double geometric = geometric_work(operation);
  operation.work_seconds -= std::min(wait, most_waiting_share * operation.work_seconds);
  const double variance = 2 * std::log(operation.work_seconds / geometric);
  operation.spread =
      std::max(std::min(operation.spread, hidden_spread), variance > 0 ? std::sqrt(variance) : 0);
  return operation;
}

}  // namespace seawall::rehearsal
