// The answers of `seawall what-if`, for people and for programs.
#pragma once

#include <iosfwd>

#include "rehearsal/what_if/what_if.hpp"

namespace seawall::rehearsal {

void print_what_if(const WhatIf& answer, std::ostream& out);
void print_what_if_json(const WhatIf& answer, std::ostream& out);

}  // namespace seawall::rehearsal
