// Text in aligned columns.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace seawall::rehearsal {

/// A row with no cells is an empty line.
using Rows = std::vector<std::vector<std::string>>;

void print_columns(const Rows& rows, std::ostream& out);

}  // namespace seawall::rehearsal
