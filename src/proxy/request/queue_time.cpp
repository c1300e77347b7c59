#include "proxy/request/queue_time.hpp"

#include <algorithm>
#include <charconv>

namespace seawall::proxy {
namespace {

/// Long enough for a queue to build up unmistaken, and short enough to follow a drifting clock.
constexpr std::chrono::seconds skew_period{30};
/// Refusals empty a queue. Requests that stay too late for longer show that a clock was set.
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

Duration QueueTimes::wait_of(const net::Ip& peer, Duration age, Duration allowed, TimePoint now) {
  // Otherwise one time from the future would make all other requests look late.
  age = std::max(age, Duration::zero());
  const Skew fresh{.least = age, .least_before = age, .period_began = now};

  if (skews_.size() >= most_front_proxies && !skews_.contains(peer)) {
    skews_.clear();
  }
  Skew& skew = skews_.try_emplace(peer, fresh).first->second;
  if (now - skew.period_began >= skew_period) {
    skew.least_before = skew.least;
    skew.least = age;
    skew.period_began = now;
  }
  skew.least = std::min(skew.least, age);
  const Duration wait = age - std::min(skew.least, skew.least_before);

  if (wait < skew.late_by) {
    skew.late_since.reset();
  }
  if (skew.late_since && now - *skew.late_since >= longest_lateness) {
    skew = fresh;
    return Duration::zero();
  }
  if (!skew.late_since && wait >= allowed) {
    skew.late_since = now;
    skew.late_by = allowed;
  }
  return wait;
}

}  // namespace seawall::proxy
