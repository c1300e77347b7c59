#include "rehearsal/generate/service_draft.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>
#include <utility>

#include "base/time.hpp"
#include "rehearsal/generate/usual_wait.hpp"

namespace seawall::rehearsal {
namespace {

using workload::OperationWorkload;

/// How busy the adaptive limit keeps an overloaded service: most often 92 to 100% with gunicorn.
constexpr double overloaded_utilization = 0.97;
/// Whole workers may miss an overload's capacity by this share, which is about how well it is
/// known.
constexpr double worker_rounding = 0.08;
constexpr double most_drafted_workers = 1e6;
/// A load entry's default.
constexpr Duration unseen_patience = std::chrono::seconds{10};
/// The callers of a slow operation wait at least this many times its work, whatever others do.
constexpr double least_patience_in_work = 4;
/// Leaves room within a name's 64 characters for a method and a number.
constexpr std::size_t longest_drafted_name = 48;

/// "POST /items/{}/reviews" is "post-items-reviews".
std::string name_for(const RequestDraft& request) {
  if (!request.segments) {
    return "other";
  }
  const std::vector<std::string>& segments = *request.segments;
  std::string words = request.method == "GET" || request.grpc ? "" : request.method + ' ';
  for (const std::string& segment : segments) {
    words += segment == "{id}" ? "" : segment + ' ';
  }
  std::string name;
  for (const unsigned char letter : words.substr(0, longest_drafted_name)) {
    name += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '-';
  }
  name.erase(name.find_last_not_of('-') + 1);
  name.erase(0, name.find_first_not_of('-'));
  if (name.empty()) {
    return segments.empty() ? "root" : "other";
  }
  return name;
}

OperationDraft draft_operation(OperationWorkload seen, const workload::UpstreamWorkload& upstream,
                               const DraftSettings& settings) {
  OperationDraft draft{.request = draft_request(seen, upstream.name, settings.config)};
  draft.name = settings.unique_name(name_for(draft.request));
  const Duration patience = upstream.patience_seconds
                                ? engine::from_seconds(*upstream.patience_seconds)
                                : unseen_patience;
  draft.timeout = settings.timeout.value_or(std::max(
      patience,
      engine::from_seconds(least_patience_in_work * seen.work_seconds * std::exp(seen.spread))));
  draft.seen = std::move(seen);
  return draft;
}

/// One operation with the rate and the work of them all.
OperationWorkload merged(std::span<const OperationWorkload> operations) {
  OperationWorkload all;
  for (const OperationWorkload& each : operations) {
    all.rate += each.rate;
  }
  for (const OperationWorkload& each : operations) {
    all.work_seconds += each.work_seconds * each.rate / all.rate;
    all.spread += each.spread * each.rate / all.rate;
    all.errors += each.errors * each.rate / all.rate;
  }
  return all;
}

std::vector<OperationWorkload> queueing_in(const ServiceDraft& service) {
  std::vector<OperationWorkload> queueing;
  for (const OperationDraft& operation : service.operations) {
    if (operation.seen.holds_worker) {
      queueing.push_back(operation.seen);
    }
  }
  return queueing;
}

/// Takes the wait for a worker off each latency, and multiplies what is left by `factor`.
void set_workers(ServiceDraft& service, const WorkerFit& fit, double factor = 1) {
  service.workers = static_cast<int>(std::min(fit.workers, most_drafted_workers));
  for (OperationDraft& operation : service.operations) {
    if (operation.seen.holds_worker) {
      operation.seen = without_wait(std::move(operation.seen), fit.wait);
      operation.seen.work_seconds *= factor;
    }
  }
}

/// Finds the workers with which a replica does `most`. If whole workers miss by over `tolerance`,
/// the work makes up for that.
void size_workers(ServiceDraft& service, const workload::Capacity& most, double tolerance) {
  const WorkerFit fit = fit_workers(queueing_in(service), service.seen.replicas, most);
  const double workers = std::min(fit.workers, most_drafted_workers);
  const double needed = most.busy_workers - most.answers * fit.wait;
  const bool close = needed <= 0 || std::abs(workers - needed) <= tolerance * needed;
  set_workers(service, fit, close ? 1 : workers / needed);
}

}  // namespace

ServiceDraft draft_service(workload::UpstreamWorkload seen, const DraftSettings& settings) {
  std::vector<OperationWorkload> operations = std::exchange(seen.operations, {});
  std::ranges::stable_sort(operations, std::greater{},
                           [](const OperationWorkload& it) { return it.rate * it.work_seconds; });
  if (operations.size() > settings.most_operations) {
    operations[settings.most_operations - 1] =
        merged(std::span{operations}.subspan(settings.most_operations - 1));
    operations.resize(settings.most_operations);
  }
  ServiceDraft service{.seen = std::move(seen), .given = settings.given};
  for (OperationWorkload& operation : operations) {
    service.operations.push_back(draft_operation(std::move(operation), service.seen, settings));
  }
  if (settings.given.workers) {
    const double workers = *settings.given.workers;
    set_workers(service, {workers, wait_within_latencies(queueing_in(service),
                                                         workers * service.seen.replicas)});
  } else if (settings.given.rate) {
    const double answers = *settings.given.rate / service.seen.replicas;
    const double work = busy_workers(service.operations) / total_rate(service.operations);
    size_workers(service, {answers, answers * work}, 0);
  } else if (const auto& seen_most = service.seen.capacity) {
    size_workers(service,
                 {seen_most->answers / overloaded_utilization,
                  seen_most->busy_workers / overloaded_utilization},
                 worker_rounding);
  }
  return service;
}

double busy_workers(const std::vector<OperationDraft>& operations) {
  double sum = 0;
  for (const OperationDraft& each : operations) {
    sum += each.seen.holds_worker ? each.seen.rate * each.seen.work_seconds : 0;
  }
  return sum;
}

double total_rate(const std::vector<OperationDraft>& operations) {
  double sum = 0;
  for (const OperationDraft& each : operations) {
    sum += each.seen.rate;
  }
  return sum;
}

}  // namespace seawall::rehearsal
