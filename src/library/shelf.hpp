// The last good value of each key, for a bounded number of keys.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <seawall/units.hpp>

namespace seawall::library {

/// The key used least recently makes room. What it lets go of it hands back, so that users'
/// destructors can run outside the owner's lock. Not thread-safe.
class Shelf {
 public:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    TimePoint fetched;
  };
  using Entries = std::list<Entry>;

  explicit Shelf(std::size_t capacity) : capacity_(capacity) {}

  /// Counts as a use.
  const Entry* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return &entries_.front();
  }

  Entries remove(std::string_view key) {
    Entries removed;
    if (const auto node = index_.extract(key)) {
      removed.splice(removed.end(), entries_, node.mapped());
    }
    return removed;
  }

  Entries put(std::string_view key, std::shared_ptr<const void> value, TimePoint now) {
    Entries removed = remove(key);
    if (entries_.size() >= capacity_) {
      removed = remove(entries_.back().key);
    }
    Entries added{{.key = std::string{key}, .value = std::move(value), .fetched = now}};
    index_.emplace(added.front().key, added.begin());
    entries_.splice(entries_.begin(), added);
    return removed;
  }

 private:
  std::size_t capacity_;
  /// The most recently used comes first.
  Entries entries_;
  std::map<std::string_view, Entries::iterator> index_;
};

}  // namespace seawall::library
