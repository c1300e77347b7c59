// Who waits for a slot, who gets the next one, and who has waited too long.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>

#include <seawall/context.hpp>

#include "base/time.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// The most critical call is served first, and among equals the one whose caller and operation have
/// had the least slot-time.
///
/// At first the queue is taken for a burst. Calls of one rank are served FIFO, and none is refused.
/// It is *overloaded* once callers give up in it, or once it is long and keeps growing. Then it is
/// served LIFO, because the newest caller is the most likely to be still there, and the calls at
/// its back are refused after a few latencies.
///
/// It allocates only when it is longer than ever before. Not thread-safe.
class WaitQueue {
 public:
  /// The lowest is served first.
  struct Place {
    int rank = 0;
    std::uint64_t arrival = 0;

    auto operator<=>(const Place&) const = default;
  };

  struct Node {
    Criticality criticality = Criticality::critical;
    /// From `UsageTable::share_of`.
    double share = 0;
    /// How long the call itself is likely to take; zero if that is unknown.
    Duration latency{};
    TimePoint since{};
    Place place{};
  };

  void configure(int capacity, std::optional<Duration> max_wait) noexcept;
  void set_capacity(const Limiter::Capacity& capacity) noexcept { limit_ = capacity; }

  /// Past the capacity, `pop_refused` then yields one from the back.
  void push(Node& node, TimePoint now);
  /// For one that stops waiting of its own accord.
  void withdraw(Node& node, TimePoint now) noexcept;
  /// A caller has given up, after it had `waited` here and then been given a slot.
  void note_late_service(Duration waited, TimePoint now) noexcept;
  void serve(Node& node, TimePoint now) noexcept;
  /// For one that is to wait elsewhere.
  void remove(Node& node) noexcept;
  void refuse(Node& node, TimePoint now) noexcept;

  /// The next to be given a slot, or null if nobody waits.
  [[nodiscard]] Node* next(TimePoint now) const noexcept;
  /// One that must be refused by now, or null.
  [[nodiscard]] Node* pop_refused(TimePoint now) noexcept;

  /// When `node` is to be refused, as things stand.
  [[nodiscard]] TimePoint expiry(const Node& node, TimePoint now) const noexcept;
  /// When `node` should look at the queue again, in case nothing else happens.
  [[nodiscard]] TimePoint next_poll(const Node& node, TimePoint now) const noexcept;

  [[nodiscard]] int size() const noexcept { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] bool overloaded(TimePoint now) const noexcept { return now < overloaded_until_; }

 private:
  [[nodiscard]] Duration latencies(const Node& node, double count, Duration least) const noexcept;
  [[nodiscard]] Node& oldest_at_back() const noexcept;
  [[nodiscard]] bool over_capacity(const Node& node, TimePoint now) const noexcept;
  void watch_growth(const Node& node, TimePoint now) noexcept;
  void stay_overloaded(const Node& node, TimePoint now) noexcept;

  std::pmr::unsynchronized_pool_resource pool_;
  std::pmr::map<Place, Node*> nodes_{&pool_};
  std::uint64_t arrivals_ = 0;
  int capacity_ = 0;
  std::optional<Duration> max_wait_;
  Limiter::Capacity limit_;

  /// These four start afresh whenever the queue has been empty.
  int withdrawals_ = 0;
  TimePoint watched_since_{};
  int size_then_ = 0;
  int periods_standing_ = 0;

  TimePoint served_at_ = TimePoint::min();
  TimePoint overloaded_until_ = TimePoint::min();
};

}  // namespace seawall::engine
