// The tables of leases and of fences.
#pragma once

#include "store/schema.hpp"

namespace seawall::store {

extern const Schema lease_schema;
extern const Schema fence_schema;

}  // namespace seawall::store
