// Finds the values that recur in a stream, in bounded memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace seawall::engine {

/// The Misra-Gries summary. A value that makes up more than one in `capacity` of the stream has a
/// count that keeps rising, and the counts of all others stay near zero. Not thread-safe.
class FrequentValues {
 public:
  explicit FrequentValues(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// Returns the value's count. That is zero if there was no room, and then every count falls.
  int add(std::size_t value) {
    if (const auto known = std::ranges::find(counts_, value, &Count::value);
        known != counts_.end()) {
      return ++known->count;
    }
    if (counts_.size() < capacity_) {
      counts_.push_back({value, 1});
      return 1;
    }
    for (Count& each : counts_) {
      --each.count;
    }
    std::erase_if(counts_, [](const Count& each) { return each.count == 0; });
    return 0;
  }

  void remove(std::size_t value) {
    std::erase_if(counts_, [value](const Count& each) { return each.value == value; });
  }

 private:
  struct Count {
    std::size_t value;
    int count;
  };

  std::size_t capacity_;
  std::vector<Count> counts_;
};

}  // namespace seawall::engine
