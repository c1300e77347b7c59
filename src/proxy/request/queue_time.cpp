#include "proxy/request/queue_time.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace seawall::proxy {
namespace {

/// Long enough for a queue to build up unmistaken, and short enough to follow a drifting clock.
constexpr std::chrono::seconds skew_period{30};
/// Refusals empty a queue. More late requests than this, over a longer time, show another clock.
constexpr std::uint64_t most_late_requests = 10;
constexpr std::chrono::seconds longest_lateness{1};
/// Forgetting a peer costs no more than to overlook the wait of its next request.
constexpr std::size_t most_front_proxies = 4096;

/// The years 2001 and 2255 in Unix time. No number lies between them in two of the units.
constexpr double earliest_start_seconds = 1e9;
constexpr double latest_start_seconds = 9e9;

}  // namespace

std::optional<std::chrono::system_clock::time_point> parse_request_start(
    std::string_view text) noexcept {
  using Clock = std::chrono::system_clock;
  text.remove_prefix(text.starts_with("t=") ? 2 : 0);
  double count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count, std::chars_format::fixed).ptr != end) {
    return std::nullopt;
  }
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    // The sender rounded down, which must not count as a wait.
    const double rounding = text.find('.') == std::string_view::npos ? 1 : 0;
    const std::chrono::duration<double> start{(count + rounding) / per_second};
    if (start.count() >= earliest_start_seconds && start.count() <= latest_start_seconds) {
      return Clock::time_point{std::chrono::round<std::chrono::microseconds>(start)};
    }
  }
  return std::nullopt;
}

Duration QueueTimes::LeastAge::excess_of(Duration age, TimePoint now) {
  if (now - period_began_ >= skew_period) {
    least_before_ = std::exchange(least_, age);
    period_began_ = now;
  }
  least_ = std::min(least_, age);
  return age - std::min(least_, least_before_);
}

Duration QueueTimes::wait_of(const net::Ip& peer, Duration age, Duration allowed, TimePoint now) {
  // Otherwise one time from the future would make all other requests look late.
  age = std::max(age, Duration::zero());
  if (peers_.size() >= most_front_proxies && !peers_.contains(peer)) {
    peers_.clear();
  }
  auto& [ages, late] = peers_.try_emplace(peer, PeerClock{{age, now}}).first->second;
  const Duration wait = ages.excess_of(age, now);
  if (wait < allowed) {
    // A queue also has waits that are nearly too long. A clock that is far out does not.
    if (wait >= allowed / 2) {
      late.reset();
    }
    return wait;
  }
  if (!late || now - late->last >= skew_period) {
    late = LateRun{.ages = {age, now}, .first = now, .last = now};
  }
  late->last = now;
  const Duration by_own_clock = late->ages.excess_of(age, now);
  const bool lasts = ++late->requests > most_late_requests && now - late->first >= longest_lateness;
  return lasts ? by_own_clock : wait;
}

}  // namespace seawall::proxy
