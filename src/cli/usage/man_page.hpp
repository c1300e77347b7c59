// The man page, made from the same declarations as the help.
#pragma once

#include <string>

#include <CLI/App.hpp>

namespace seawall::cli {

/// In the man(7) dialect of roff.
[[nodiscard]] std::string man_page(const CLI::App& program);

}  // namespace seawall::cli
