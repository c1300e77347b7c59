#include "store/deadline.hpp"

#include <algorithm>
#include <cerrno>
#include <limits>

#include <poll.h>

#include "base/time.hpp"
#include "library/access.hpp"

namespace seawall::store {

TimePoint now() noexcept { return std::chrono::steady_clock::now(); }

TimePoint deadline_in(Duration timeout) noexcept { return engine::after(now(), timeout); }

bool is_manual(const Clock& clock) noexcept { return detail::Access::manual(clock) != nullptr; }

Answer<TimePoint> deadline_for(const Context& context, Duration timeout, const Clock& clock) {
  if (context.stop.stop_requested()) {
    return Failure{Cause::unavailable, "the request was cancelled before the store was called"};
  }
  if (context.deadline <= clock.now()) {
    return Failure{Cause::unavailable, "the request's deadline passed before the store was called"};
  }
  // A manual clock stands still during the call, so its deadline cannot pass.
  return std::min(is_manual(clock) ? engine::never : TimePoint{context.deadline},
                  deadline_in(timeout));
}

std::int64_t in_milliseconds(Duration span) noexcept {
  return std::chrono::ceil<std::chrono::milliseconds>(std::min(span, Duration::max() / 2)).count();
}

int milliseconds_until(TimePoint deadline) noexcept {
  const std::int64_t left = in_milliseconds(engine::between(now(), deadline));
  return static_cast<int>(std::min<std::int64_t>(left, std::numeric_limits<int>::max()));
}

bool wait_for(int socket, short events, TimePoint deadline) noexcept {
  pollfd watched{.fd = socket, .events = events, .revents = 0};
  int ready = 0;
  do {
    ready = poll(&watched, 1, milliseconds_until(deadline));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

bool readable(int socket) noexcept { return wait_for(socket, POLLIN, now()); }

}  // namespace seawall::store
