// A bounded set of connections, opened on demand.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include <seawall/units.hpp>

namespace seawall::store {

/// Thread-safe. A `Slot` holds a connection, or none yet, and whatever is known about it.
template <class Slot>
class Pool {
 public:
  struct GiveBack {
    Pool* pool;
    void operator()(Slot* slot) const { pool->give_back(slot); }
  };
  using Loan = std::unique_ptr<Slot, GiveBack>;

  explicit Pool(std::size_t size) : slots_(size) {
    for (Slot& slot : slots_) {
      idle_.push_back(&slot);
    }
  }

  /// The slot that was used last, so that few connections are opened. Null past the deadline.
  [[nodiscard]] Loan borrow(TimePoint deadline) {
    std::unique_lock lock{mutex_};
    if (!returned_.wait_until(lock, deadline, [this] { return !idle_.empty(); })) {
      return Loan{nullptr, GiveBack{this}};
    }
    Loan loan{idle_.back(), GiveBack{this}};
    idle_.pop_back();
    return loan;
  }

 private:
  void give_back(Slot* slot) {
    const std::lock_guard lock{mutex_};
    idle_.push_back(slot);
    returned_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Slot> slots_;
  std::vector<Slot*> idle_;
};

}  // namespace seawall::store
