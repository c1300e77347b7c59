// The check of an option that only the library has. The rest are in policy/validate.hpp.
#pragma once

#include "policy/validate.hpp"

namespace seawall::library {

/// Throws `std::invalid_argument` unless `met`.
inline void require(bool met, const char* option, const char* cause) {
  if (!met) {
    engine::reject({.key = option, .cause = cause});
  }
}

}  // namespace seawall::library
