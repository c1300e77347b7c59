// Stops a compiler that is not set to C++20, before it reports hundreds of other errors.
#pragma once

// A compiler goes on after `#error`, but not after a missing header.
#if __cplusplus <= 201703L
#include "Seawall needs C++20: compile with -std=c++20"
#endif
