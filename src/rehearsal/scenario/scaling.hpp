// A scenario at another size.
#pragma once

#include "rehearsal/scenario/scenario.hpp"

namespace seawall::rehearsal {

/// The same system, `factor` times as large: its load, and all that each replica can take.
[[nodiscard]] Scenario scaled(Scenario scenario, double factor);

}  // namespace seawall::rehearsal
