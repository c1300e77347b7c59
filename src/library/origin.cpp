#include "library/origin.hpp"

#include <seawall/fallback.hpp>

#include "guard/route.hpp"
#include "library/driver.hpp"

namespace seawall {

void detail::count_fallback(const Error& error) noexcept {
  // Nobody is served the fallback of a call that was cancelled.
  if (!error.origin || error.reason == Reason::cancelled) {
    return;
  }
  const auto route = static_cast<const library::RouteOrigin&>(*error.origin).route.lock();
  if (route && route->meter() != nullptr) {
    route->meter()->add_fallback(library::this_thread.shard);
  }
}

}  // namespace seawall
