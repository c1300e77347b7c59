#include "store/random_id.hpp"

#include <random>

namespace seawall::store {

std::int64_t random_id() {
  // Not a seeded generator, whose sequence a forked process would repeat.
  thread_local std::random_device device;
  return std::uniform_int_distribution<std::int64_t>{}(device);
}

}  // namespace seawall::store
