#include "rehearsal/verdict/measure.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/time.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

double goodput(const Scenario& scenario, const RunRecording& recording, const Check& check,
               const RequestCounts& counts) {
  const auto [first, last] = recording.range(check.from, check.until);
  const Duration covered = std::min(recording.width * Duration::rep(last), scenario.duration) -
                           recording.width * Duration::rep(first);
  return first < last ? static_cast<double>(counts.succeeded) / engine::in_seconds(covered) : 0;
}

/// A request that timed out was slower than any that did not. Were it left out, a system would look
/// the quicker the more of its requests hung.
std::optional<Duration> latency(const RequestCounts& counts, Percentile percentile) {
  const double place = percentile.rank * static_cast<double>(counts.succeeded + counts.timed_out);
  const auto succeeded = static_cast<double>(counts.succeeded);
  if (counts.succeeded == 0 || place > 100 * succeeded) {
    return std::nullopt;
  }
  return counts.latency.at({counts.timed_out == 0 ? percentile.rank : place / succeeded});
}

double amplification(const Scenario& scenario, const RunRecording& recording, const Check& check) {
  std::vector<double> sent(scenario.services.size());
  for (auto [index, last] = recording.range(check.from, check.until); index < last; ++index) {
    for (std::size_t service = 0; service < sent.size(); ++service) {
      sent[service] += static_cast<double>(recording.slices[index].services[service].attempts);
    }
  }
  std::vector<double> needed(sent.size());
  for (std::size_t load = 0; load < scenario.load.size(); ++load) {
    const auto offered = recording.total(check.from, check.until, {.load = load}).offered;
    for (const CallSpec& call : scenario.load[load].calls) {
      const auto each = fan_out(scenario, call.service);
      for (std::size_t service = 0; service < sent.size(); ++service) {
        needed[service] += static_cast<double>(offered) * each[service];
      }
    }
  }
  double highest = 0;
  for (std::size_t service = 0; service < sent.size(); ++service) {
    highest = needed[service] > 0 ? std::max(highest, sent[service] / needed[service]) : highest;
  }
  return highest;
}

/// When the last fault ended, or began if it never ended.
struct LastFault {
  Duration since{};
  bool fault_goes_on = false;
};

LastFault last_fault(const Scenario& scenario, const RunRecording& recording) {
  LastFault after;
  for (const FaultSpan& span : recording.faults) {
    const bool endless =
        scenario.faults[span.fault].until >= scenario.duration && !recording.aborted;
    after.since = std::max(after.since, endless ? span.from : span.until);
    after.fault_goes_on = after.fault_goes_on || endless;
  }
  return after;
}

/// A fall in the success rate of so many points is harm, or of this share of a low rate.
constexpr double harmful_fall = 0.05;
constexpr double harmful_share = 0.25;
/// Hundreds of samples are looked at, so chance alone must almost never explain a dip.
constexpr double chance_deviations = 5;

/// The requests in which a fall to nothing stands far out from chance. A low rate needs more.
double fair_sample(const Scenario& scenario, double usual) {
  return std::max<double>(scenario.min_samples,
                          std::pow(2 * chance_deviations, 2) * (1 - usual) / usual);
}

std::string whose_requests(const Scenario& scenario, const RequestFilter& filter) {
  std::string level =
      filter.criticality ? std::string{to_string(*filter.criticality)} + " requests" : "";
  if (!filter.load || scenario.load.size() == 1) {
    return level;
  }
  return (level.empty() ? "" : level + " of ") + scenario.load[*filter.load].name;
}

/// The end of the last slice from which a fair sample of requests fared clearly worse than `usual`.
std::optional<Duration> down_until(const Scenario& scenario, const RunRecording& recording,
                                   const RequestFilter& filter, double usual) {
  const Duration first_fault = recording.round_down(first_fault_at(scenario));
  const auto [first, last] = recording.range(first_fault, scenario.duration);
  std::vector<RequestCounts> counts;
  for (std::size_t index = 0; index < last; ++index) {
    const Duration start = recording.width * Duration::rep(index);
    counts.push_back(recording.total(start, start + recording.width, filter));
  }
  const double enough = fair_sample(scenario, usual);
  for (std::size_t start = last; start-- > first;) {
    double ended = 0;
    double succeeded = 0;
    for (std::size_t index = start; index < last && ended < enough; ++index) {
      ended += static_cast<double>(counts[index].ended());
      succeeded += static_cast<double>(counts[index].succeeded);
    }
    if (ended >= enough) {
      const double noise = chance_deviations * std::sqrt(usual * (1 - usual) / ended);
      const double harm = std::min(harmful_fall, harmful_share * usual);
      if (succeeded / ended < usual - std::max(harm, noise)) {
        return recording.width * Duration::rep(start + 1);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

RecoveryResult measure_recovery(const Scenario& scenario, const RunRecording& recording,
                                const RequestFilter& filter) {
  const auto [since, fault_goes_on] = last_fault(scenario, recording);
  const auto enough = static_cast<std::uint64_t>(scenario.min_samples);
  const RequestCounts before =
      recording.total({}, recording.round_down(first_fault_at(scenario)), filter);
  const auto is_fair_sample_from = [&](Duration from) {
    return static_cast<double>(recording.total(from, scenario.duration, filter).ended()) >=
           fair_sample(scenario, before.success());
  };
  if (recording.faults.empty() || before.ended() < enough || before.succeeded == 0 ||
      !is_fair_sample_from(since)) {
    return {};
  }
  RecoveryResult result{.usual = before.success(), .whose = whose_requests(scenario, filter)};
  const auto down = down_until(scenario, recording, filter, before.success());
  const Duration took = std::max(down.value_or(since) - since, Duration::zero());
  // The last requests of a run are too few to be judged, and so show no recovery.
  const bool seen_well = !down || is_fair_sample_from(*down);
  if (seen_well && took <= (scenario.duration - since) * 3 / 4) {
    result.state = down ? Recovery::recovered : Recovery::unharmed;
    result.took = took;
  } else {
    result.state = fault_goes_on ? Recovery::still_down : Recovery::metastable;
  }
  return result;
}

CheckResult measure(const Scenario& scenario, const RunRecording& recording, const Check& asked) {
  // Whole slices are all that there is, and no request that was asked about may be left out.
  Check check = asked;
  check.from = recording.round_down(check.from);
  const RequestCounts counts = recording.total(check.from, check.until, check.filter);
  CheckResult result{.check = asked, .samples = counts.ended()};
  const auto in_seconds = [](std::optional<Duration> span) -> std::optional<double> {
    return span ? std::optional{std::chrono::duration<double>{*span}.count()} : std::nullopt;
  };
  switch (check.measure) {
    case Measure::success:
      result.measured = counts.success();
      break;
    case Measure::latency:
      result.measured = in_seconds(latency(counts, check.percentile));
      result.samples = counts.succeeded + counts.timed_out;
      break;
    case Measure::goodput:
      result.measured = goodput(scenario, recording, check, counts);
      break;
    case Measure::amplification:
      result.measured = amplification(scenario, recording, check);
      break;
    case Measure::recovery: {
      const RecoveryResult back = measure_recovery(scenario, recording, check.filter);
      result.measured = in_seconds(back.took);
      result.samples = back.state == Recovery::untested ? 0 : result.samples;
      break;
    }
  }
  // A bound that was written as a percentage is not exactly the fraction that it stands for.
  constexpr double rounding = 1e-12;
  result.passed =
      result.measured && (check.is_floor() ? *result.measured >= check.bound - rounding
                                           : *result.measured <= check.bound + rounding);
  return result;
}

}  // namespace seawall::rehearsal
