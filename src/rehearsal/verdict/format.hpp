// The words for figures, checks and findings, so that every kind of output uses the same.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "rehearsal/verdict/results.hpp"

namespace seawall::rehearsal {

/// Rounds down, so that 100% means that nothing failed.
[[nodiscard]] std::string percent(double fraction);
[[nodiscard]] std::string per_second(double rate);
/// A percentile of the successes; "-" if there are none.
[[nodiscard]] std::string latency(const RequestCounts& counts, double rank);
/// `value` is in the unit of `Check::bound`.
[[nodiscard]] std::string amount(Measure measure, double value);
/// Such as " (5%, 25% of attempts)", unless the fault hits everything.
[[nodiscard]] std::string describe_shares(std::span<const Ratio> shares);

/// The enumerators' own names, as JSON has them.
[[nodiscard]] std::string_view to_string(RunVerdict verdict);
[[nodiscard]] std::string_view to_string(Conclusion conclusion);
[[nodiscard]] std::string_view to_string(Recovery recovery);
[[nodiscard]] std::string_view to_string(Expectation expectation);
[[nodiscard]] std::string_view to_string(Measure measure);

/// "critical p99 at most 300 ms".
[[nodiscard]] std::string describe(const Check& check);
/// The same with its times, unless they are from the first fault to the end.
[[nodiscard]] std::string describe(const Scenario& scenario, const Check& check);
/// The measured value with its unit: "212 ms".
[[nodiscard]] std::string describe(const CheckResult& result);
/// "after 1.5 s", or "no: metastable".
[[nodiscard]] std::string describe(const RecoveryResult& recovery);

/// What a run's own figures cover: "from the first fault on: 5 s to 30 s".
[[nodiscard]] std::string describe_period(const Scenario& scenario);
/// Empty unless `--scale` has changed the scenario.
[[nodiscard]] std::string describe_scale(const Scenario& scenario);

/// "wanted success at least 99%, got 80%".
[[nodiscard]] std::string shortfall(const CheckResult& result);

}  // namespace seawall::rehearsal
