#include "rehearsal/verdict/columns.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

namespace seawall::rehearsal {

void print_columns(const Rows& rows, std::ostream& out) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool last = column + 1 == row.size();
      out << fmt::format("{:{}}", row[column], last ? 1 : widths[column] + 3);
    }
    out << '\n';
  }
}

}  // namespace seawall::rehearsal
