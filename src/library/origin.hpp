// Where an error came from.
#pragma once

#include <memory>

#include <seawall/guard.hpp>

namespace seawall::library {

/// Every `detail::Origin` is one of these. An error that is kept does not keep its guard.
struct RouteOrigin : detail::Origin {
  std::weak_ptr<engine::Route> route;
};

}  // namespace seawall::library
