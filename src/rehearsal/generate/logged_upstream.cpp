#include "rehearsal/generate/logged_upstream.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace seawall::rehearsal {
namespace {

constexpr std::size_t most_unnamed_requests = 2000;
/// Half of them are released at a time, which leaves an hour for lines that are out of order.
constexpr std::size_t most_held_seconds = 7200;
/// The requests of any further routes share one tree of paths.
constexpr std::size_t most_logged_routes = 1000;
constexpr std::size_t most_logged_replicas = 200;
/// A replica is in service for this long after its last answer.
constexpr std::chrono::seconds replica_memory{60};
/// A longer silence is a gap in the log, and not a time of no traffic.
constexpr std::chrono::minutes longest_silence{10};

}  // namespace

void LoggedUpstream::add(LoggedRequest request) {
  const bool room = templates_.size() < most_logged_routes || templates_.contains(request.route);
  const std::string route = room ? request.route : "";
  auto& templates = templates_.try_emplace(route, operations_, route).first->second;
  const engine::Recognized found = templates.recognize(
      {request.method, request.path, request.grpc}, TimePoint{request.ended_at.time_since_epoch()});
  unnamed_.push_back({std::move(request), found.operation});
  if (unnamed_.size() > most_unnamed_requests) {
    count(unnamed_.front());
    unnamed_.pop_front();
  }
}

void LoggedUpstream::count(const Recognized& recognized) {
  using enum LoggedRequest::Ending;
  const LoggedRequest& request = recognized.request;
  const auto time = std::chrono::floor<std::chrono::seconds>(request.ended_at);
  Second& second = seconds_[time];
  workload::Interval& interval = second.interval;
  const engine::OperationRecord& operation = operations_[recognized.operation];
  workload::OperationCounts& counts = interval.operations[{*operation.name(), operation.route()}];
  ++counts.calls;
  switch (request.ending) {
    case success:
      ++counts.successes;
      counts.latency.add(request.latency);
      if (second.endpoints.size() < most_logged_replicas) {
        second.endpoints.insert(request.endpoint);
      }
      break;
    case client_error:
      ++interval.client_errors;
      break;
    case server_error:
      ++interval.server_errors;
      break;
    case timeout:
      ++interval.timeouts;
      break;
    case hung_up:
      ++interval.hang_ups;
      interval.hang_up_seconds += engine::in_seconds(request.duration);
      break;
    case shed:
      ++interval.shed;
      [[fallthrough]];
    case refused:
      ++counts.refusals;
      break;
  }
  if (seconds_.size() > most_held_seconds) {
    const auto middle = std::next(seconds_.begin(), most_held_seconds / 2);
    time < middle->first ? release(middle, seconds_.end()) : release(seconds_.begin(), middle);
  }
}

double LoggedUpstream::replicas_at(std::chrono::sys_seconds time, const Second& second) {
  if (!second.endpoints.empty()) {
    std::erase_if(last_answers_, [time](const auto& entry) {
      return std::chrono::abs(time - entry.second) > replica_memory;
    });
  }
  for (const std::string& endpoint : second.endpoints) {
    last_answers_[endpoint] = time;
  }
  return static_cast<double>(
      std::clamp<std::size_t>(last_answers_.size(), 1, most_logged_replicas));
}

void LoggedUpstream::release(Seconds::iterator first, Seconds::iterator end) {
  for (auto each = first; each != end; ++each) {
    const auto time = each->first;
    const auto next = std::next(each);
    workload::Interval& interval = each->second.interval;
    const double replicas = replicas_at(time, each->second);
    interval.began = time;
    interval.seconds = 1;
    interval.replica_seconds = replicas;
    estimator_.add(std::move(interval));
    if (next != seconds_.end() && next->first - time <= longest_silence) {
      for (auto silent = time + std::chrono::seconds{1}; silent < next->first; ++silent) {
        estimator_.add({.began = silent, .seconds = 1, .replica_seconds = replicas});
      }
    }
  }
  seconds_.erase(first, end);
}

workload::UpstreamWorkload LoggedUpstream::finish(std::string name) {
  for (const Recognized& each : std::exchange(unnamed_, {})) {
    count(each);
  }
  release(seconds_.begin(), seconds_.end());
  return estimator_.estimate(std::move(name));
}

}  // namespace seawall::rehearsal
