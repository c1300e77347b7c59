// What is found out about a run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rehearsal/scenario/scenario.hpp"
#include "rehearsal/verdict/recording.hpp"

namespace seawall::rehearsal {

enum class RunVerdict : std::uint8_t {
  held,
  collapsed,     ///< A check failed, or the system stayed down.
  inconclusive,  ///< The run proves nothing either way.
  aborted,       ///< An abort condition stopped it, which counts as a collapse.
};

enum class Recovery : std::uint8_t {
  untested,    ///< No fault began, or too little was seen before or after.
  unharmed,    ///< The success rate never fell.
  recovered,   ///< It fell, and came back by itself.
  metastable,  ///< It was still down at the end, though every fault was over.
  still_down,  ///< It was still down at the end, and so was a fault.
};

struct RecoveryResult {
  Recovery state = Recovery::untested;
  /// For `unharmed` and `recovered`: counted from the end of the last fault, or from the start of
  /// one that lasts to the end of the run.
  std::optional<Duration> took{};
  /// Unless `untested`: the success rate before the first fault, with which it was compared.
  double usual = 1;
  /// The requests that it is about, such as "critical requests". Empty for all.
  std::string whose{};
};

struct CheckResult {
  Check check{};
  /// In the unit of `Check::bound`. Unset for a percentile that falls on a timeout, or no recovery.
  std::optional<double> measured{};
  /// The requests that `measured` rests on.
  std::uint64_t samples = 0;
  bool passed = false;
};

struct Evaluation {
  RunVerdict verdict = RunVerdict::inconclusive;
  /// Never true of an inconclusive run.
  bool as_expected = false;
  /// Why it did not hold, each as a phrase.
  std::vector<std::string> reasons{};
  /// One for each of `Scenario::hypothesis`.
  std::vector<CheckResult> checks{};
  RecoveryResult recovery{};

  /// The requests from the first fault to the end; all of them if there is no fault.
  RequestCounts requests{};
  /// The same for each of `Scenario::load`.
  std::vector<RequestCounts> by_load{};
  /// Their successes a second.
  double goodput = 0;
  /// At the service where it was highest in that time.
  double amplification = 0;
  /// While a fault was on: a drill's control group, if it kept one.
  std::optional<RequestCounts> control{};
};

struct VariantRun {
  /// An index into `Scenario::variants`.
  std::size_t variant = 0;
  RunRecording recording;
  Evaluation evaluation{};
  /// Requests a second, if a search was made: 0 if no load that was tried recovers.
  std::optional<double> highest_load{};
};

/// All that a table, JSON or a report tells.
struct Rehearsal {
  Scenario scenario{};
  /// Set for a simulation, and unset for a drill.
  std::optional<std::uint64_t> seed{};
  std::vector<VariantRun> runs{};
};

/// Of all the variants together.
enum class Conclusion : std::uint8_t { passed, failed, inconclusive };

}  // namespace seawall::rehearsal
