// A pool of objects that release themselves.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "base/check.hpp"
#include "net/loop.hpp"

namespace seawall::net {

/// Owns objects, derived from `Link`, that find out inside a callback that they are finished. A
/// retired object stays valid until the loop next runs its tasks. Up to `spares` are kept for
/// reuse, but only while they are needed: each holds the memory of the largest job that it has had.
template <class T>
class ObjectPool {
 public:
  explicit ObjectPool(Loop& loop, std::size_t spares = 0)
      : loop_(loop),
        most_spares_(spares),
        trim_(loop, [this] { trim_to(most_spares_); }),
        review_(loop, [this] { review(); }) {}
  ObjectPool(const ObjectPool&) = delete;
  ObjectPool& operator=(const ObjectPool&) = delete;
  ~ObjectPool() {
    active_.clear_and_dispose(destroy);
    retired_.clear_and_dispose(destroy);
  }

  /// Always a new object.
  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    active_.push_back(*new T(std::forward<Arguments>(arguments)...));
    ++active_count_;
    return static_cast<T&>(active_.back());
  }

  /// The object that was retired last, just as it was left, or else a new one.
  template <class... Arguments>
  T& reuse(Arguments&&... arguments) {
    if (retired_.empty()) {
      return add(std::forward<Arguments>(arguments)...);
    }
    unneeded_ = std::min(unneeded_, --retired_count_);
    active_.splice(active_.end(), retired_, retired_.begin());
    ++active_count_;
    return static_cast<T&>(active_.back());
  }

  void retire(T& object) noexcept {
    SEAWALL_DEBUG_CHECK(!active_.empty());
    retired_.splice(retired_.begin(), active_, active_.iterator_to(object));
    --active_count_;
    if (++retired_count_ > most_spares_) {
      trim_.schedule();
    } else if (!review_.pending()) {
      review_.set(loop_.now() + between_reviews);
    }
  }

  [[nodiscard]] bool empty() const noexcept { return active_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return active_count_; }

  /// `visit` may retire the object that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    for (auto next = active_.begin(); next != active_.end();) {
      visit(static_cast<T&>(*next++));
    }
  }

 private:
  static constexpr std::chrono::milliseconds between_reviews{500};

  static void destroy(Link* object) { delete static_cast<T*>(object); }

  /// The oldest go first.
  void trim_to(std::size_t count) {
    for (; retired_count_ > count; --retired_count_) {
      retired_.pop_back_and_dispose(destroy);
      unneeded_ -= unneeded_ > 0 ? 1 : 0;
    }
  }

  void review() {
    SEAWALL_CHECK(unneeded_ <= retired_count_);
    trim_to(retired_count_ - unneeded_);
    unneeded_ = retired_count_;
    if (retired_count_ > 0) {
      review_.set(loop_.now() + between_reviews);
    }
  }

  Loop& loop_;
  LinkList active_;
  LinkList retired_;
  std::size_t active_count_ = 0;
  std::size_t retired_count_ = 0;
  std::size_t most_spares_;
  /// How many spares have been unused since the last review.
  std::size_t unneeded_ = 0;
  Task trim_;
  Timer review_;
};

}  // namespace seawall::net
