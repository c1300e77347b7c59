// A rehearsal's results, as a table or as JSON.
#pragma once

#include <iosfwd>

#include "rehearsal/verdict/verdict.hpp"

namespace seawall::rehearsal {

/// The variants side by side, and a last line that sums up.
void print_table(const Rehearsal& rehearsal, std::ostream& out);

void print_json(const Rehearsal& rehearsal, std::ostream& out);

}  // namespace seawall::rehearsal
