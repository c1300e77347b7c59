// What one thread remembers of the paths that it has recognised.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "policy/identify/operation_table.hpp"

namespace seawall::engine {

/// A direct-mapped cache, which spares a thread the lock of the tree that all threads share.
class RecentPaths {
 public:
  struct Entry {
    /// A hash of the method and of the segments that are not plainly parameters.
    std::uint64_t shape = 0;
    OperationTable::Lease lease{};
    /// It is used until then, and so many times. After that the tree is told of those uses.
    TimePoint until = TimePoint::min();
    std::uint64_t most_uses = 0;
    std::uint64_t uses = 0;
  };

  struct Lookup {
    std::optional<OperationTable::Lease> lease{};
    /// If there is no lease: the requests of this shape that the tree has not heard of.
    std::uint64_t untold = 0;
  };

  [[nodiscard]] Lookup find(std::uint64_t shape, TimePoint now) {
    const std::lock_guard lock{mutex_};
    if (entries_.empty() || slot_of(shape).shape != shape) {
      return {};
    }
    Entry& entry = slot_of(shape);
    if (now < entry.until && entry.uses < entry.most_uses) {
      ++entry.uses;
      return {.lease = entry.lease};
    }
    return {.untold = std::exchange(entry, {}).uses};
  }

  /// The cache grows with the tree, which has `nodes` nodes.
  void keep(const Entry& entry, std::size_t nodes) {
    const std::lock_guard lock{mutex_};
    if (const std::size_t size = std::bit_ceil(slots_per_node * nodes); size > entries_.size()) {
      entries_.assign(size, {});
    }
    slot_of(entry.shape) = entry;
  }

 private:
  static constexpr std::size_t slots_per_node = 4;

  [[nodiscard]] Entry& slot_of(std::uint64_t shape) noexcept {
    return entries_[shape & (entries_.size() - 1)];
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace seawall::engine
