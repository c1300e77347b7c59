// Objects that are used again, so that memory follows what is under way and not what has been.
#pragma once

#include <cstddef>
#include <deque>
#include <stdexcept>
#include <vector>

namespace seawall::rehearsal {

inline constexpr std::size_t most_under_way = 1'000'000;

/// A run has more calls than the model can hold.
class TooManyCalls : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An object stays where it is for as long as the list lasts.
template <class Item>
class FreeList {
 public:
  /// As it was given back, or else new and made from `arguments`. Throws `TooManyCalls`.
  template <class... Arguments>
  Item& take(Arguments&... arguments) {
    if (!spare_.empty()) {
      Item& item = *spare_.back();
      spare_.pop_back();
      return item;
    }
    if (all_.size() == most_under_way) {
      throw TooManyCalls{"over a million calls were under way at once, which is the limit"};
    }
    return all_.emplace_back(arguments...);
  }

  void give_back(Item& item) { spare_.push_back(&item); }

  [[nodiscard]] std::deque<Item>& all() { return all_; }

 private:
  std::deque<Item> all_;
  std::vector<Item*> spare_;
};

}  // namespace seawall::rehearsal
