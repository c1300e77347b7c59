#include "admin/findings/loss.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>

#include <fmt/core.h>

#include "admin/findings/words.hpp"
#include "policy/identify/caller_id.hpp"

namespace seawall::admin::findings {
namespace {

/// Healthy services lose fewer than this.
constexpr double warning_share = 0.01;
/// A route or an operation that loses this share is broken, however little of the traffic it has.
constexpr double broken_share = 0.5;
/// Fewer errors than this may be chance, and single out nobody.
constexpr std::size_t least_errors = 3;
/// An operation or a caller is named if it has this share of the errors.
constexpr double named_share = 0.8;

bool may_be_replaced(Ending ending) {
  if (const auto* reason = std::get_if<Reason>(&ending)) {
    return !is_callers_doing(*reason);
  }
  return ending != Ending{FailureCause::hung_up} &&
         ending != Ending{FailureCause::too_many_requests};
}

/// The value of `field` that nearly all of the samples have, and the share that have it.
template <class Value>
std::optional<std::pair<Value, double>> prevailing(const std::vector<ErrorSample>& samples,
                                                   Value ErrorSample::*field) {
  std::map<Value, std::size_t> counts;
  for (const ErrorSample& sample : samples) {
    ++counts[sample.*field];
  }
  for (const auto& [value, count] : counts) {
    const double share = share_of(count, samples.size());
    if (count >= least_errors && share >= named_share) {
      return std::pair{value, share};
    }
  }
  return std::nullopt;
}

/// Returns the share of that operation's requests that were lost, or 0 if none is named.
double name_operation(const UpstreamView& upstream, const std::vector<ErrorSample>& samples,
                      double count, Finding& finding) {
  const auto& names = upstream.latest.operation_names;
  const auto most = prevailing(samples, &ErrorSample::operation);
  const auto name = most ? names.find(most->first) : names.end();
  if (name == names.end() || name->second.empty()) {
    return 0;
  }
  finding.operations = {name->second};
  const auto counts = upstream.recent().operations.find(name->second);
  return counts != upstream.recent().operations.end()
             ? share_of(count * most->second, counts->second.calls)
             : 0;
}

// Where all requests come from one caller, so do all failures, and that says nothing against it.
void name_caller(const Traffic& total, const std::vector<ErrorSample>& samples, Finding& finding) {
  const auto most = prevailing(samples, &ErrorSample::caller);
  const auto is_another = [&](engine::CallerId caller) { return caller != most->first; };
  if (most && (finding.origin == Origin::callers ||
               (finding.origin == Origin::upstream &&
                std::ranges::any_of(total.served_callers, is_another)))) {
    finding.caller = engine::CallerLabel{most->first}.text();
  }
}

/// Returns the highest share of a route's requests that were lost.
double name_routes(const UpstreamView& upstream, Ending ending, Finding& finding) {
  std::multimap<std::uint64_t, const RouteName*, std::greater<>> affected;
  double highest = 0;
  for (const auto& [name, traffic] : upstream.recent().routes) {
    if (const std::uint64_t count = count_ended(traffic, ending); count > 0) {
      affected.emplace(count, &name);
      highest = std::max(highest, count >= least_errors ? share_of(count, requests(traffic)) : 0);
    }
  }
  for (const auto& [count, name] : affected) {
    if (finding.routes.size() < words::most_named) {
      finding.routes.push_back(route_label(*name, upstream.latest));
    }
  }
  if (affected.size() > finding.routes.size()) {
    finding.evidence.push_back(fmt::format("They are spread over {} {}.", affected.size(),
                                           upstream.has_routes ? "routes" : "operations"));
  }
  return highest;
}

/// Returns how many of the `count` requests got a fallback.
double note_fallbacks(const Interval& recent, Ending ending, double count, Finding& finding) {
  double replaced = 0;
  for (const auto& [name, traffic] : recent.routes) {
    replaced += may_be_replaced(ending)
                    ? static_cast<double>(count_ended(traffic, ending)) * fallback_share(traffic)
                    : 0;
  }
  if (replaced > 0) {
    // A request that ends during a snapshot may be counted before its fallback is.
    const bool all = count - replaced < 1 || replaced > (1 - warning_share) * count;
    finding.evidence.push_back(fmt::format("{} of them got a fallback, and no error.",
                                           all ? "All" : words::percent(replaced / count)));
  }
  return replaced;
}

}  // namespace

std::uint64_t count_ended(const Traffic& traffic, Ending ending) {
  const auto* cause = std::get_if<FailureCause>(&ending);
  return cause != nullptr ? count_of(traffic, *cause) : traffic.refusals[std::get<Reason>(ending)];
}

std::vector<ErrorSample> samples_of(const Traffic& traffic, Ending ending) {
  std::vector<ErrorSample> samples;
  std::ranges::copy_if(traffic.recent_errors, std::back_inserter(samples),
                       [ending](const ErrorSample& sample) {
                         return ending == (sample.cause ? Ending{*sample.cause} : sample.reason);
                       });
  return samples;
}

Finding measure_loss(const UpstreamView& upstream, Ending ending, Origin origin) {
  const Interval& recent = upstream.recent();
  Finding finding{.severity = Severity::notice, .origin = origin};
  const std::uint64_t count = count_ended(recent.total, ending);
  if (count == 0) {
    return finding;
  }
  const std::uint64_t all = std::max(requests(recent.total), count);
  finding.per_second = per_second(count, recent.span);
  finding.share = share_of(count, all);
  finding.evidence.push_back(
      fmt::format("{}{} of its {} in the last {}.",
                  std::holds_alternative<Reason>(ending) ? "Seawall refused " : "", count,
                  words::counted(all, "request"), words::age(recent.span)));

  const auto samples = samples_of(recent.total, ending);
  const double of_route = name_routes(upstream, ending, finding);
  const auto ended = static_cast<double>(count);
  const double of_operation = name_operation(upstream, samples, ended, finding);
  name_caller(recent.total, samples, finding);
  const double lost = ended - note_fallbacks(recent, ending, ended, finding);

  if (origin != Origin::callers && lost >= least_errors && share_of(lost, all) >= critical_share) {
    finding.severity = Severity::critical;
  } else if (*finding.share >= (origin == Origin::callers ? critical_share : warning_share) ||
             std::max(of_route, of_operation) >= broken_share) {
    finding.severity = Severity::warning;
  }
  return finding;
}

std::string route_label(const RouteName& route, const UpstreamSnapshot& upstream) {
  const auto namesakes = std::ranges::count(upstream.routes, route.route,
                                            [](const auto& each) { return each.first.route; });
  return namesakes > 1 ? route.route + " on " + route.listener : route.route;
}

}  // namespace seawall::admin::findings
