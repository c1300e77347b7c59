#include "policy/limit/wait_queue.hpp"

#include <algorithm>
#include <cmath>

#include "base/check.hpp"
#include "base/criticality.hpp"

namespace seawall::engine {
namespace {

/// Stands in for the latency until there is a sample.
constexpr Duration assumed_latency = 100ms;

// In latencies, each with a floor so that a short pause of the machine does not count.
/// What an overloaded queue lets the calls at its back wait, and what it lets the others wait.
constexpr double short_wait = 3;
constexpr Duration least_short_wait = 10ms;
constexpr double long_wait = 16;
constexpr Duration least_long_wait = 500ms;
/// A queue that has grown from one such period to the next is no burst.
constexpr double growth_period = 16;
constexpr Duration least_growth_period = 1s;
/// After so many periods of never being empty, a shorter and shorter queue is too long.
constexpr double periods_of_a_burst = 4;

/// So many callers must give up, with the queue never empty, to show that it is too long.
constexpr int telling_withdrawals = 4;
/// An overloaded queue may always hold this many, so that it does not empty by chance.
constexpr int least_capacity = 16;

/// Shares within 19% of each other have one rank, so that LIFO can act among near equals.
constexpr int ranks_per_doubling = 4;
constexpr int share_ranks = 24 * ranks_per_doubling;

int rank_of(const WaitQueue::Node& node) {
  const double halvings = std::min(-std::log2(node.share) * ranks_per_doubling, 1.0 * share_ranks);
  const auto level = static_cast<int>(criticality_levels) - static_cast<int>(node.criticality);
  return level * 2 * share_ranks - static_cast<int>(halvings);
}

}  // namespace

void WaitQueue::configure(int capacity, std::optional<Duration> max_wait) noexcept {
  capacity_ = capacity;
  max_wait_ = max_wait;
}

void WaitQueue::push(Node& node, TimePoint now) {
  if (nodes_.empty()) {
    withdrawals_ = 0;
    watched_since_ = now;
    size_then_ = 0;
    periods_standing_ = 0;
  }
  node.since = now;
  node.place = {.rank = rank_of(node), .arrival = ++arrivals_};
  nodes_.emplace(node.place, &node);
  watch_growth(node, now);
}

void WaitQueue::withdraw(Node& node, TimePoint now) noexcept {
  note_late_service(between(node.since, now), now);
  remove(node);
}

// A caller that would not even wait for as long as a call takes says nothing about the queue.
void WaitQueue::note_late_service(Duration waited, TimePoint now) noexcept {
  if (nodes_.empty()) {
    return;
  }
  const Node& node = *nodes_.begin()->second;
  if (waited >= std::min(latencies(node, 1, 0s), least_long_wait / 2) &&
      ++withdrawals_ >= telling_withdrawals) {
    stay_overloaded(node, now);
  }
}

void WaitQueue::serve(Node& node, TimePoint now) noexcept {
  remove(node);
  served_at_ = now;
}

void WaitQueue::remove(Node& node) noexcept {
  const std::size_t removed = nodes_.erase(node.place);
  SEAWALL_CHECK(removed == 1);
}

void WaitQueue::refuse(Node& node, TimePoint now) noexcept {
  remove(node);
  stay_overloaded(node, now);
}

WaitQueue::Node* WaitQueue::next(TimePoint now) const noexcept {
  if (nodes_.empty()) {
    return nullptr;
  }
  const auto& [place, oldest] = *nodes_.begin();
  const bool lifo = overloaded(now) || withdrawals_ > 0;
  return lifo ? std::prev(nodes_.lower_bound({.rank = place.rank + 1}))->second : oldest;
}

WaitQueue::Node* WaitQueue::pop_refused(TimePoint now) noexcept {
  if (nodes_.empty()) {
    return nullptr;
  }
  Node* node = &oldest_at_back();
  if (now < expiry(*node, now)) {
    if (size() <= capacity_ && !over_capacity(*node, now)) {
      return nullptr;
    }
    // Unless the queue is served LIFO, the newest is refused, as from any full queue.
    node = overloaded(now) ? node : nodes_.rbegin()->second;
  }
  refuse(*node, now);
  return node;
}

TimePoint WaitQueue::expiry(const Node& node, TimePoint now) const noexcept {
  if (max_wait_) {
    return after(node.since, *max_wait_);
  }
  if (!overloaded(now)) {
    return limit_.fails_fast ? after(std::max(node.since, served_at_),
                                     latencies(node, long_wait, least_long_wait))
                             : never;
  }
  const bool at_back = node.place.rank + ranks_per_doubling >= nodes_.rbegin()->first.rank;
  return after(node.since, at_back ? latencies(node, short_wait, least_short_wait)
                                   : latencies(node, long_wait, least_long_wait));
}

// The interval doubles, so that a long queue does not set many timers.
TimePoint WaitQueue::next_poll(const Node& node, TimePoint now) const noexcept {
  const Duration least = std::min(latencies(node, short_wait, least_short_wait), least_long_wait);
  return std::min(expiry(node, now),
                  after(now, std::clamp(between(node.since, now), least, least_growth_period)));
}

Duration WaitQueue::latencies(const Node& node, double count, Duration least) const noexcept {
  const Duration latency = limit_.latency > 0s ? limit_.latency : node.latency;
  return std::max(least, scaled(latency > 0s ? latency : assumed_latency, count));
}

WaitQueue::Node& WaitQueue::oldest_at_back() const noexcept {
  return *nodes_.lower_bound({.rank = nodes_.rbegin()->first.rank})->second;
}

// Whether it holds more calls than the slots could serve before they expire.
bool WaitQueue::over_capacity(const Node& node, TimePoint now) const noexcept {
  return overloaded(now) && !max_wait_ && size() > least_capacity &&
         size() * in_seconds(latencies(node, 1, 0s)) >
             limit_.slots * in_seconds(latencies(node, short_wait, least_short_wait));
}

// A fixed number of callers keeps a queue at one length, and all of them are served in the end.
void WaitQueue::watch_growth(const Node& node, TimePoint now) noexcept {
  const Duration period = latencies(node, growth_period, least_growth_period);
  if (between(watched_since_, now) < period) {
    return;
  }
  const bool grew = size_then_ > 0 && size() > size_then_ + 2 * std::sqrt(size_then_);
  ++periods_standing_;
  const double bearable =
      in_seconds(period) * std::min(1.0, periods_of_a_burst / periods_standing_);
  const bool lengthy = size() * in_seconds(latencies(node, 1, 0s)) > limit_.slots * bearable;
  if (grew && lengthy) {
    stay_overloaded(node, now);
  }
  watched_since_ = now;
  size_then_ = size();
}

void WaitQueue::stay_overloaded(const Node& node, TimePoint now) noexcept {
  overloaded_until_ = after(now, latencies(node, long_wait, least_long_wait));
}

}  // namespace seawall::engine
