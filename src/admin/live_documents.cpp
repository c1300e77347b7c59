#include "admin/live_documents.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>

#include <nlohmann/json.hpp>

#include "admin/findings/replicas.hpp"

namespace seawall::admin {
namespace {

using Document = nlohmann::ordered_json;
using findings::Finding;
using findings::findings_in;
using findings::ReplicaState;
using findings::UpstreamView;

/// A card lists the worst of its replicas and the busiest of its operations, up to these many.
constexpr std::size_t most_listed_replicas = 24;
constexpr std::size_t most_listed_operations = 12;

/// Text from the environment or from a request need not be UTF-8.
AdminReply reply_with(const Document& document, int indent = -1) {
  return {.body = document.dump(indent, ' ', false, Document::error_handler_t::replace) + '\n'};
}

/// Three significant digits keep a refresh small, and a small rate above zero.
Document brief(std::optional<double> number) {
  if (!number) {
    return {};
  }
  if (*number <= 0 || *number >= 100) {
    return std::llround(*number);
  }
  const double scale = std::pow(10, 2 - std::floor(std::log10(*number)));
  return std::round(*number * scale) / scale;
}

Document brief(std::optional<Duration> span) {
  return span ? brief(engine::in_seconds(*span)) : Document{};
}

Document unless_empty(const std::string& text) {
  return text.empty() ? Document() : Document(text);
}

std::int64_t since_start(const History& history, TimePoint at) {
  return std::chrono::round<std::chrono::milliseconds>(at - history.started()).count();
}

Document document_of(const std::vector<Finding>& findings) {
  Document list = Document::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", name_of(finding.severity)},
                    {"upstream", unless_empty(finding.upstream)},
                    {"cause", finding.cause},
                    {"origin", name_of(finding.origin)},
                    {"summary", finding.summary},
                    {"evidence", finding.evidence},
                    {"operations", finding.operations},
                    {"routes", finding.routes},
                    {"caller", unless_empty(finding.caller)},
                    {"per_second", brief(finding.per_second)},
                    {"share", finding.share ? Document(*finding.share) : Document()}});
  }
  return list;
}

Document document_of(const Rates& rates) {
  return {{"goodput", brief(rates.goodput)},
          {"fallback", brief(rates.fallback)},
          {"failed", brief(rates.failed)},
          {"refused", brief(rates.refused)},
          {"hung_up", brief(rates.hung_up)}};
}

Document overview_line(const UpstreamView& upstream) {
  const auto& replicas = upstream.latest.replicas;
  const auto up = std::ranges::count_if(replicas, [&](const ReplicaSnapshot& replica) {
    return state_of(replica, upstream) >= ReplicaState::unknown;
  });
  Document line = document_of(rates_in(upstream.history.current()));
  line.update({{"name", upstream.latest.name},
               {"p99", brief(quantile(upstream.history.current().total.latencies, 0.99))},
               {"in_flight", upstream.latest.stats.in_flight},
               {"replicas_up", up},
               {"replicas", replicas.size()}});
  return line;
}

Document listed_replicas(const UpstreamView& upstream) {
  std::multimap<ReplicaState, const EndpointStats*> by_state;
  for (const ReplicaSnapshot& replica : upstream.latest.replicas) {
    by_state.emplace(state_of(replica, upstream), &replica.stats);
  }
  Document list = Document::array();
  for (const auto& [state, stats] : by_state | std::views::take(most_listed_replicas)) {
    list.push_back(
        {{"address", stats->address},
         {"zone", stats->zone},
         {"state", name_of(state)},
         {"in_flight", stats->in_flight},
         {"phi", upstream.latest.phi_threshold ? brief(std::min(stats->phi, 999.0)) : Document()}});
  }
  return list;
}

Document listed_operations(const UpstreamView& upstream) {
  const Interval& recent = upstream.history.current();
  const auto counts_of = [&](const OperationStats& operation) {
    const auto found = recent.operations.find(operation.name);
    return found != recent.operations.end() ? found->second : OperationCounts{};
  };
  const auto importance = [&](const OperationStats& each) {
    return std::pair{each.limit || each.throttled || each.breaker != BreakerState::closed,
                     counts_of(each).calls + each.in_flight};
  };
  std::vector<OperationStats> operations = upstream.latest.stats.operations;
  std::ranges::stable_sort(operations, std::greater{}, importance);
  operations.resize(std::min(operations.size(), most_listed_operations));
  // Rows that changed places with their rates could not be read.
  std::ranges::stable_sort(operations, {}, &OperationStats::name);

  Document list = Document::array();
  for (const OperationStats& operation : operations) {
    const OperationCounts counts = counts_of(operation);
    list.push_back(
        {{"name", operation.name},
         {"per_second", brief(per_second(counts.calls, recent.span))},
         {"success",
          counts.calls > 0 ? Document(share_of(counts.successes, counts.calls)) : Document()},
         // The last that was measured would hide a hang.
         {"latency", counts.successes > 0 ? brief(operation.latency) : Document()},
         {"in_flight", operation.in_flight},
         {"limit", brief(operation.limit)},
         {"breaker", to_string(operation.breaker)},
         {"throttled", operation.throttled},
         {"cause", operation.limit ? operation.limit_cause : operation.refusal_cause}});
  }
  return list;
}

}  // namespace

AdminReply findings_document(const History& history) {
  return reply_with({{"findings", document_of(findings_in(history))}}, 2);
}

AdminReply overview_document(const History& history) {
  const Snapshot& latest = history.latest();
  Document upstreams = Document::array();
  for (const UpstreamSnapshot& upstream : latest.upstreams) {
    upstreams.push_back(overview_line({upstream, history.of(upstream.name), latest.at}));
  }
  const auto [span, rejected] = history.rejections();
  const auto rejections = std::reduce(rejected.begin(), rejected.end());
  return reply_with(
      {{"name", latest.name},
       // Differs after a restart. It is text, because JavaScript would round such a number.
       {"run", std::to_string(history.started().time_since_epoch().count())},
       {"uptime", since_start(history, latest.at)},
       {"readiness", name_of(latest.readiness)},
       {"proxy", latest.proxy},
       {"connections", latest.process_stats.connections},
       {"memory_bytes", latest.process_stats.memory},
       {"busy", brief(latest.process_stats.busy_share)},
       {"rejected", brief(per_second(rejections, span))},
       {"findings", document_of(findings_in(history))},
       {"upstreams", std::move(upstreams)}});
}

AdminReply upstream_document(const History& history, const UpstreamSnapshot& upstream,
                             std::int64_t known_until) {
  const UpstreamView view{upstream, history.of(upstream.name), history.latest().at};
  Document samples = Document::array();
  for (const Sample& sample : view.history.samples()) {
    if (const std::int64_t at = since_start(history, sample.at); at > known_until) {
      samples.push_back(document_of(sample.rates));
      samples.back().update({{"at", at},
                             {"p50", brief(sample.p50)},
                             {"p99", brief(sample.p99)},
                             {"limit", brief(sample.limit)},
                             {"in_flight", sample.in_flight},
                             {"queued", sample.queued},
                             {"breaker", to_string(sample.breaker)}});
    }
  }
  return reply_with({{"breaker", to_string(upstream.stats.breaker)},
                     {"observe", upstream.observing},
                     {"operations", listed_operations(view)},
                     {"all_operations", upstream.stats.operations.size()},
                     {"replicas", listed_replicas(view)},
                     {"all_replicas", upstream.replicas.size()},
                     {"samples", std::move(samples)}});
}

}  // namespace seawall::admin
