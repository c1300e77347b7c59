// Turns one upstream's logged requests into its workload.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "policy/identify/path_templates.hpp"
#include "proxy/workload/workload_estimator.hpp"
#include "rehearsal/generate/log_line.hpp"

namespace seawall::rehearsal {

/// Learns operations from paths as the proxy does. Its memory does not grow with the log.
class LoggedUpstream {
 public:
  /// Requests may come in any order within an hour of each other, and hours in any order.
  void add(LoggedRequest request);

  /// Nothing may be added afterwards.
  [[nodiscard]] workload::UpstreamWorkload finish(std::string name);

 private:
  struct Recognized {
    LoggedRequest request;
    engine::OperationId operation;
  };
  struct Second {
    workload::Interval interval{};
    /// Those that answered.
    std::set<std::string> endpoints{};
  };
  using Seconds = std::map<std::chrono::sys_seconds, Second>;

  void count(const Recognized& recognized);
  /// Hands those seconds to the estimator, and forgets them.
  void release(Seconds::iterator first, Seconds::iterator end);
  [[nodiscard]] double replicas_at(std::chrono::sys_seconds time, const Second& second);

  engine::OperationTable operations_{[](engine::OperationId) {}};
  /// By route.
  std::map<std::string, engine::PathTemplates> templates_;
  /// An operation has its name only after several requests, so each waits here to be counted.
  std::deque<Recognized> unnamed_;
  Seconds seconds_;
  std::map<std::string, std::chrono::sys_seconds> last_answers_;
  workload::WorkloadEstimator estimator_;
};

}  // namespace seawall::rehearsal
