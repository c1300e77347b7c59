// Whom an attempt comes from, which decides what faults do to it.
#pragma once

#include <cstdint>

namespace seawall::drill {

enum class Sender : std::uint8_t {
  load,
  control_group,  ///< Faults with a share pass it by.
  health_check,   ///< It meets faults, but is not counted, and a stand-in does no work for it.
};

}  // namespace seawall::drill
