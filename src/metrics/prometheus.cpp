#include "metrics/prometheus.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "metrics/exposition.hpp"

namespace seawall::metrics {
namespace {

Labels label(std::string_view name, std::string_view value) { return Labels{}.with(name, value); }

void add_process(Exposition& out, const Snapshot& snapshot) {
  const ProcessStats& process_stats = snapshot.process_stats;
  out.gauge("seawall_build_info", "Always 1.", label("version", SEAWALL_VERSION), 1);
  out.gauge("seawall_ready", "1 while /readyz answers 200.", {}, snapshot.ready());
  for (const auto& [outcome, count] :
       {std::pair{"success", process_stats.reloads}, {"failed", process_stats.failed_reloads}}) {
    out.counter("seawall_reloads_total", "Reloads of the file.", label("outcome", outcome), count);
  }
  out.gauge("seawall_last_reload_successful", "0 while an older file than the last is in force.",
            {}, process_stats.last_reload_ok);
}

void add_proxy(Exposition& out, const Snapshot& snapshot) {
  const ProcessStats& process_stats = snapshot.process_stats;
  for (std::size_t index = 0; index < snapshot.rejections.size(); ++index) {
    out.counter("seawall_rejections_total", "Requests answered with an error before any guard.",
                label("reason", rejection_reasons[index]), snapshot.rejections[index]);
  }
  out.gauge("seawall_connections", "Open connections from clients.", {}, process_stats.connections);
  out.gauge("seawall_connections_ceiling", "The most that are served.", {},
            process_stats.most_connections);
  out.gauge("seawall_memory_bytes", "Memory in use.", {}, process_stats.memory);
  out.gauge("seawall_memory_ceiling_bytes", "The memory at which requests are refused.", {},
            process_stats.most_memory);
  out.gauge("seawall_worker_busy_ratio", "The busiest worker's share of the last second.", {},
            process_stats.busy_share);
  out.gauge("seawall_worker_lag_seconds", "The furthest that a worker was behind in that second.",
            {}, engine::in_seconds(process_stats.lag));
  out.gauge("seawall_bottleneck", "1 while the proxy itself cannot keep up.", {},
            process_stats.bottleneck);
  for (const auto& [log, count] : {std::pair{"events", process_stats.log_lines_lost},
                                   {"access", process_stats.access_log_lines_lost}}) {
    out.counter("seawall_log_lines_lost_total", "Lines dropped because the log fell behind.",
                label("log", log), count);
  }
  out.counter("seawall_trace_spans_lost_total", "Spans that did not reach the collector.", {},
              process_stats.spans_lost);
}

/// In the order of `FailureCause`.
constexpr auto cause_names =
    std::to_array<std::string_view>({"unreachable", "disconnected", "server_error",
                                     "too_many_requests", "timeout", "injected", "hung_up"});
static_assert(cause_names.size() == engine::failure_causes);

void add_route(Exposition& out, const Labels& route, const engine::Traffic& traffic) {
  for (const auto& [outcome, count] : outcomes_of(traffic)) {
    out.counter("seawall_requests_total", "Requests, by how they ended.",
                route.with("outcome", outcome), count);
  }
  for (const Reason reason : refusal_reasons) {
    out.counter("seawall_refusals_total", "Requests that a guard refused.",
                route.with("reason", to_string(reason)), traffic.refusals[reason]);
  }
  for (std::size_t index = 0; index < cause_names.size(); ++index) {
    out.counter("seawall_failures_total", "Requests that were admitted and came to nothing.",
                route.with("cause", cause_names[index]), traffic.causes[index]);
  }
  out.counter("seawall_fallbacks_total", "Errors that a fallback stood in for.", route,
              traffic.fallbacks);
  out.histogram("seawall_request_duration_seconds",
                "Time to the outcome, with queueing and retries, of requests not refused.", route,
                traffic.latencies);
}

void add_guard(Exposition& out, const Labels& upstream, const Stats& stats) {
  for (const auto& [kind, count] :
       {std::pair{"first", stats.attempts - stats.retries - stats.hedges},
        std::pair{"retry", stats.retries}, std::pair{"hedge", stats.hedges}}) {
    out.counter("seawall_upstream_attempts_total", "Attempts begun.", upstream.with("kind", kind),
                count);
  }
  out.counter("seawall_upstream_over_budget_total", "Retries and hedges that the budget denied.",
              upstream, stats.over_budget);
  for (const Reason reason : refusal_reasons) {
    out.counter("seawall_upstream_would_refuse_total", "Refusals that observe mode waived.",
                upstream.with("reason", to_string(reason)), stats.would_refuse[reason]);
  }
  out.gauge("seawall_upstream_in_flight", "Attempts under way.", upstream, stats.in_flight);
  out.gauge("seawall_upstream_queued", "Requests waiting for a slot.", upstream, stats.queued);
  if (stats.limit) {
    out.gauge("seawall_upstream_limit", "The concurrency limit, while one is in force.", upstream,
              *stats.limit);
  }
  out.gauge("seawall_upstream_under_pressure", "1 while the upstream is overloaded.", upstream,
            stats.under_pressure);
  for (const auto state : {BreakerState::closed, BreakerState::open, BreakerState::half_open}) {
    out.gauge("seawall_upstream_breaker", "1 for the state that the breaker is in.",
              upstream.with("state", to_string(state)), stats.breaker == state);
  }
}

// Several routes may have an operation of the same name, and a series may appear only once.
std::map<std::string_view, OperationStats> merged_by_name(
    const std::vector<OperationStats>& operations) {
  std::map<std::string_view, OperationStats> merged;
  for (const OperationStats& each : operations) {
    OperationStats& sum = merged[each.name];
    sum.calls += each.calls;
    sum.successes += each.successes;
    sum.refusals += each.refusals;
    sum.in_flight += each.in_flight;
    sum.limit = std::max(sum.limit, each.limit);
    sum.breaker = std::max(sum.breaker, each.breaker);
    sum.throttled = sum.throttled || each.throttled;
  }
  return merged;
}

void add_operation(Exposition& out, const Labels& operation, const OperationStats& stats) {
  for (const auto& [outcome, count] :
       {std::pair{"success", stats.successes}, std::pair{"refused", stats.refusals},
        std::pair{"other", stats.calls - stats.successes - stats.refusals}}) {
    out.counter("seawall_operation_requests_total", "Requests, by how they ended.",
                operation.with("outcome", outcome), count);
  }
  out.gauge("seawall_operation_in_flight", "Attempts under way.", operation, stats.in_flight);
  out.gauge("seawall_operation_limited", "1 while an adaptive limit holds it back.", operation,
            stats.limit.has_value());
  out.gauge("seawall_operation_breaker_open", "1 while its own breaker is open or half open.",
            operation, stats.breaker != BreakerState::closed);
  out.gauge("seawall_operation_throttled", "1 while its own throttle refuses requests.", operation,
            stats.throttled);
}

void add_overrides(Exposition& out, const Labels& upstream, const UpstreamSnapshot& snapshot) {
  out.gauge("seawall_upstream_breaker_forced", "1 while the breaker is held open or closed.",
            upstream, snapshot.forced != BreakerForce::none);
  out.gauge("seawall_upstream_fault_injected", "1 while a fault is being injected.", upstream,
            snapshot.fault_injected);
  out.gauge("seawall_upstream_admitted_ratio", "The share of requests that an operator admits.",
            upstream, snapshot.overrides.admission.share.fraction());
}

void add_replicas(Exposition& out, const Labels& upstream, const UpstreamSnapshot& snapshot) {
  for (const auto& [stats, drained] : snapshot.replicas) {
    const Labels replica = upstream.with("replica", stats.address);
    out.gauge("seawall_replica_available", "0 while ejected, suspected or drained.", replica,
              stats.available);
    out.gauge("seawall_replica_drained", "1 while an operator has drained it.", replica, drained);
    out.gauge("seawall_replica_in_flight", "Attempts under way.", replica, stats.in_flight);
    if (snapshot.phi_threshold) {
      out.gauge("seawall_replica_phi", "How strongly health checks suspect it.", replica,
                stats.phi);
    }
  }
}

/// The text of thousands of routes is tens of megabytes, so it is made as the client takes it.
class Scrape {
 public:
  explicit Scrape(Snapshot snapshot) : snapshot_(std::move(snapshot)) {
    Section process{[this](Exposition& out) {
      add_process(out, snapshot_);
      if (snapshot_.proxy) {
        add_proxy(out, snapshot_);
      }
    }};
    Section routes;
    Section upstreams;
    Section operations;
    for (const UpstreamSnapshot& upstream : snapshot_.upstreams) {
      for (const auto& route : upstream.routes) {
        routes.emplace_back([&upstream, &route](Exposition& out) {
          const auto& [name, traffic] = route;
          add_route(out,
                    label("upstream", upstream.name)
                        .with("listener", name.listener)
                        .with("route", name.route),
                    traffic);
        });
      }
      for (const auto& operation : merged_by_name(upstream.stats.operations)) {
        operations.emplace_back([&upstream, operation](Exposition& out) {
          const auto& [name, stats] = operation;
          add_operation(out, label("upstream", upstream.name).with("operation", name), stats);
        });
      }
      upstreams.emplace_back([&upstream](Exposition& out) {
        const Labels labels = label("upstream", upstream.name);
        add_guard(out, labels, upstream.stats);
        add_overrides(out, labels, upstream);
        add_replicas(out, labels, upstream);
      });
    }
    sections_ = {std::move(process), std::move(routes), std::move(upstreams),
                 std::move(operations)};
  }
  Scrape(const Scrape&) = delete;
  Scrape& operator=(const Scrape&) = delete;

  [[nodiscard]] std::optional<std::string> next_piece() {
    if (section_ == sections_.size()) {
      return std::nullopt;
    }
    const Section& section = sections_[section_];
    const std::size_t end = std::min(subject_ + subjects_per_piece, section.size());
    while (subject_ < end) {
      section[subject_++](out_);
    }
    std::string piece = out_.take_text();
    if (subject_ == section.size()) {
      subject_ = 0;
      section_ += out_.end_family() ? 0 : 1;
    }
    return piece;
  }

 private:
  /// Each adds the series of one subject, such as a route. It is gone through once for each of its
  /// families, and no family is in two sections.
  using Section = std::vector<std::function<void(Exposition&)>>;

  /// For routes, that is up to some 100 kB.
  static constexpr std::size_t subjects_per_piece = 50;

  const Snapshot snapshot_;
  std::vector<Section> sections_;
  std::size_t section_ = 0;
  std::size_t subject_ = 0;
  Exposition out_;
};

}  // namespace

std::function<std::optional<std::string>()> prometheus_text(Snapshot snapshot) {
  return [scrape = std::make_shared<Scrape>(std::move(snapshot))] { return scrape->next_piece(); };
}

}  // namespace seawall::metrics
