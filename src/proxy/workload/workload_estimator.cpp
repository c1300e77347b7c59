#include "proxy/workload/workload_estimator.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "proxy/workload/phases.hpp"

namespace seawall::workload {
namespace {

/// Long enough to hold calm beside trouble, and short enough to follow a deployment.
constexpr std::size_t block_intervals = 120;
/// Calm traffic counts half after this much more of it, and a peak is forgotten.
constexpr std::chrono::seconds workload_memory = std::chrono::hours{24};
/// A block with less calm than this says too little about the rate to be the peak.
constexpr double least_peak_seconds = 30;
constexpr std::size_t most_troubles = 8;
/// For an operation that has never succeeded, and so has never been timed.
constexpr double untimed_work_seconds = 0.001;

/// Where more than this share is given up, the upstream works for nobody, which cannot be seen.
constexpr double most_unseen_share = 0.2;
/// An overload reveals the capacity if it has this many successes; the load is this many times the
/// usual, so that the upstream has not merely slowed; and there is a queue in the upstream, so that
/// a fixed limit is not all that was reached. The queue is shorter where the proxy sheds.
constexpr double least_overload_successes = 30;
constexpr double least_overload_growth = 1.2;
constexpr double least_lateness_while_shedding = 1.1;
constexpr double least_lateness_otherwise = 2;
/// The upstream was idle in a second whose work is so many standard deviations below the median.
constexpr double idle_deviations = 2.5;
/// A second tells the callers' patience if this many hang up, and this share of all.
constexpr double least_hang_ups = 2;
constexpr double least_hang_up_share = 0.01;
/// An operation needs no worker if it waited under this share of what the others did, in so many
/// answers.
constexpr double prompt_wait_share = 0.2;
constexpr double least_prompt_answers = 20;

double mean_of(const engine::LatencySums& sums) {
  return sums.count > 0 ? sums.seconds / sums.count : untimed_work_seconds;
}

double success_share(const OperationCounts& counts) {
  const double sent = counts.calls - counts.refusals;
  return sent > 0 ? std::min(counts.successes / sent, 1.0) : 1;
}

/// The seconds of work for each replica in a second, if each request takes as long as usual.
struct Work {
  double offered = 0;
  double done = 0;
  /// The requests that `done` is for.
  double answers = 0;
  /// Of `done`, if the answers came at random.
  double variance = 0;
};

Work work_in(const Interval& interval, const Interval& usual) {
  Work work;
  for (const auto& [name, counts] : interval.operations) {
    const auto known = usual.operations.find(name);
    const OperationCounts& calm = known != usual.operations.end() ? known->second : counts;
    const double answers = calm.successes > 0 ? counts.successes / success_share(calm) : 0;
    work.offered += mean_of(calm.latency) * counts.calls / interval.replica_seconds;
    work.done += mean_of(calm.latency) * answers / interval.replica_seconds;
    work.variance += std::pow(mean_of(calm.latency) / interval.replica_seconds, 2) * answers;
    work.answers += answers / interval.replica_seconds;
  }
  return work;
}

bool reveals_capacity(const Interval& trouble, const Interval& usual) {
  const Work work = work_in(trouble, usual);
  const double usual_work = work_in(usual, usual).done;
  return trouble.total().successes >= least_overload_successes &&
         work.offered >= least_overload_growth * usual_work && work.done >= usual_work &&
         lateness(trouble, usual) >=
             (trouble.shed > 0 ? least_lateness_while_shedding : least_lateness_otherwise);
}

/// Without its first and last seconds, which are only partly troubled, and without those in which
/// the upstream was left idle, as it is while a limit drains its queue.
Interval steady_part(std::span<const Interval> trouble, const Interval& usual) {
  std::vector<std::pair<Work, const Interval*>> seconds;
  for (std::size_t index = 1; index + 1 < trouble.size(); ++index) {
    const Interval& each = trouble[index];
    if (each.timeouts + each.hang_ups <= most_unseen_share * each.total().successes) {
      seconds.emplace_back(work_in(each, usual), &each);
    }
  }
  std::ranges::sort(seconds, {}, [](const auto& second) { return second.first.done; });
  Interval sum;
  for (const auto& [work, interval] : seconds) {
    const Work& median = seconds[seconds.size() / 2].first;
    if (work.done >= median.done - idle_deviations * std::sqrt(median.variance)) {
      sum.add(*interval);
    }
  }
  return sum;
}

/// Whether the operation stayed prompt in an overload, as one does that a cache in front answers.
bool bypasses_workers(const OperationKey& name, const Interval& overload, const Interval& usual) {
  const auto wait_of = [&](const OperationKey& which) {
    const auto during = overload.operations.find(which);
    return during != overload.operations.end() &&
                   during->second.latency.count >= least_prompt_answers
               ? std::optional{mean_of(during->second.latency) -
                               mean_of(usual.operations.at(which).latency)}
               : std::nullopt;
  };
  // The queue's wait is read from whichever operation it made latest.
  double wait = 0;
  double latest = 0;
  for (const auto& [other, counts] : usual.operations) {
    const double its_wait = wait_of(other).value_or(0);
    if (const double late = its_wait / mean_of(counts.latency); late > latest) {
      latest = late;
      wait = its_wait;
    }
  }
  // A wait that is short beside an operation's own work is lost in that work's variation.
  return mean_of(usual.operations.at(name).latency) < wait &&
         wait_of(name).value_or(wait) < prompt_wait_share * wait;
}

OperationWorkload workload_of(const OperationKey& key, const OperationCounts& counts,
                              double seconds) {
  const engine::LatencySums& sums = counts.latency;
  const double mean = mean_of(sums);
  // The log-normal distribution that has both the arithmetic and the geometric mean that were seen.
  const double variance = sums.count > 0 ? 2 * (std::log(mean) - sums.log_seconds / sums.count) : 0;
  return {.name = key.name,
          .route = key.route,
          .rate = counts.calls / seconds,
          .work_seconds = mean,
          .spread = std::sqrt(std::max(variance, 0.0)),
          .errors = 1 - success_share(counts)};
}

}  // namespace

void WorkloadEstimator::add(Interval interval) {
  block_.push_back(std::move(interval));
  if (block_.size() >= block_intervals) {
    close_block();
  }
}

void WorkloadEstimator::close_block() {
  const Phases phases = split_into_phases(block_);
  if (phases.calm.total().calls > 0 || usual_.seconds > 0) {
    add_calm(phases.calm);
  }
  for (const std::span<const Interval> trouble : phases.troubles) {
    add_trouble(steady_part(trouble, usual_));
    for (const Interval& each : trouble) {
      if (each.hang_ups >= std::max(least_hang_ups, least_hang_up_share * each.total().calls)) {
        patience_seconds_ =
            std::max(patience_seconds_.value_or(0), each.hang_up_seconds / each.hang_ups);
      }
    }
  }
  block_.clear();
}

void WorkloadEstimator::add_calm(const Interval& calm) {
  if (calm.seconds <= 0) {
    return;
  }
  const double rate = calm.total().calls / calm.seconds;
  const double usual_rate = usual_.seconds > 0 ? usual_.total().calls / usual_.seconds : rate;
  if (is_pause(rate, usual_rate) &&
      calm.began - std::max(peak_.at, usual_.began) <= workload_memory) {
    return;
  }
  if (is_pause(usual_rate, rate) && calm.seconds >= least_peak_seconds) {
    // What came before was the pause. It keeps the weight of one second.
    usual_.add(Interval{usual_}, std::min(1 / usual_.seconds - 1, 0.0));
  }
  if (usual_.seconds > 2 * engine::in_seconds(workload_memory)) {
    usual_.add(Interval{usual_}, -0.5);
  }
  usual_.add(calm);
  if (rate > 0) {
    replicas_ = static_cast<int>(std::lround(calm.replica_seconds / calm.seconds));
  }
  if (calm.seconds >= least_peak_seconds &&
      (rate > peak_.rate || calm.began - peak_.at > workload_memory)) {
    peak_ = {rate, calm.began};
  }
}

void WorkloadEstimator::add_trouble(const Interval& trouble) {
  if (trouble.seconds <= 0) {
    return;
  }
  troubles_.push_back(trouble);
  if (troubles_.size() > most_troubles) {
    troubles_.erase(std::ranges::min_element(
        troubles_, {}, [this](const Interval& each) { return work_in(each, usual_).done; }));
  }
}

UpstreamWorkload WorkloadEstimator::estimate(std::string name) const {
  WorkloadEstimator all = *this;
  all.close_block();
  const Interval& usual = all.usual_;
  UpstreamWorkload workload{.name = std::move(name),
                            .replicas = all.replicas_,
                            .calm_seconds = usual.seconds,
                            .server_errors = usual.server_errors > usual.client_errors,
                            .patience_seconds = all.patience_seconds_};
  const double calls = usual.total().calls;
  if (calls <= 0) {
    return workload;
  }

  std::erase_if(all.troubles_, [&](const Interval& it) { return !reveals_capacity(it, usual); });
  const auto overload = std::ranges::max_element(
      all.troubles_, {}, [&](const Interval& each) { return work_in(each, usual).done; });
  Interval on_workers = overload != all.troubles_.end() ? *overload : Interval{};
  // The mix is that of all the calm traffic, and the rate that of its busiest block.
  const double seconds = calls / std::max(all.peak_.rate, calls / usual.seconds);
  for (const auto& [operation, counts] : usual.operations) {
    if (counts.calls > 0) {
      workload.operations.push_back(workload_of(operation, counts, seconds));
      if (on_workers.seconds > 0 && bypasses_workers(operation, *overload, usual)) {
        workload.operations.back().holds_worker = false;
        on_workers.operations.erase(operation);
      }
    }
  }
  if (on_workers.seconds > 0) {
    const Work work = work_in(on_workers, usual);
    workload.capacity = Capacity{work.answers, work.done, on_workers.began};
  }
  return workload;
}

}  // namespace seawall::workload
