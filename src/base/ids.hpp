// How the engine tells operations and callers apart. It sees no path and no credential.
#pragma once

#include <cstddef>
#include <cstdint>

namespace seawall::engine {

/// One kind of call to a dependency: an index below `most_operations`.
using OperationId = std::uint16_t;

/// For each dependency. Real services have tens of busy operations, and rare ones can share an id.
inline constexpr std::size_t most_operations = 256;

/// A keyed hash of who makes a call.
using CallerId = std::uint64_t;

/// All calls that do not say whose they are count as one caller's.
inline constexpr CallerId anonymous_caller = 0;

}  // namespace seawall::engine
