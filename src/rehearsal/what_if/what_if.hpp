// Asks of a scenario's system how much more load it can take, and what one operation's trouble
// does to the others. The scenario's own faults and hypothesis play no part.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rehearsal/scenario/scenario.hpp"
#include "rehearsal/verdict/recording.hpp"

namespace seawall::rehearsal {

/// The system takes a load if this share of each entry succeeds, and no entry's p99 grows by more
/// than this or, if that is more, than its own length.
inline constexpr double coping_success = 0.99;
inline constexpr Duration coping_delay = std::chrono::seconds{1};

/// How far some of the load can grow.
struct Headroom {
  /// The load entry that grows, or empty for all of them together.
  std::string load{};
  /// Its requests a second now.
  double rate = 0;
  /// Below 1 if the present load is too much, and 0 if the least that was tried is.
  double factor = 0;
  /// The factor is the highest that was tried, and the true one is higher.
  bool at_least = false;
  /// Of all requests at that factor.
  std::optional<Duration> p99{};
};

enum class OperationTrouble : std::uint8_t { slow, hangs, fails };
inline constexpr std::array operation_troubles{OperationTrouble::slow, OperationTrouble::hangs,
                                               OperationTrouble::fails};

/// What becomes of the requests while one operation is in trouble.
struct Spillover {
  std::string operation{};
  OperationTrouble trouble = OperationTrouble::slow;
  RequestCounts own{};
  /// The load that does not call it, with the variant's guards and with none.
  RequestCounts rest{};
  RequestCounts rest_unguarded{};
  /// The entry of that load that fares worst with the guards, and its success.
  std::string worst{};
  double worst_success = 1;
};

struct WhatIfQuestion {
  /// An index into `Scenario::variants`.
  std::size_t variant = 0;
  std::uint64_t seed = 1;
  /// Empty for those that do the most work.
  std::vector<std::string> operations{};
  double slowdown = 10;
};

struct WhatIf {
  WhatIfQuestion question{};
  std::string scenario{};
  std::string variant{};
  /// For how long each change is measured, from its start.
  Duration measured{};
  /// With no change.
  RequestCounts usual{};
  std::vector<Headroom> headroom{};
  std::vector<Spillover> spillover{};
  /// The operations that were not asked about.
  std::size_t left_out = 0;
};

/// Keeps the load that runs from the start, and no faults, checks or usual errors.
[[nodiscard]] Scenario steady_state(Scenario scenario);

/// The names of the operations that the load calls, most work first. One that several services have
/// is "SERVICE.OPERATION".
[[nodiscard]] std::vector<std::string> called_operations(const Scenario& scenario);

/// `scenario` is a `steady_state` that has load. `on_run` hears of each simulation as it starts.
[[nodiscard]] WhatIf what_if(const Scenario& scenario, const WhatIfQuestion& question,
                             const std::function<void(const std::string&)>& on_run);

}  // namespace seawall::rehearsal
