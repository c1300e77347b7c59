// The keys of each mechanism, which upstreams and routes share.
//
// Every reader takes `off`, `on` or a map, and changes only the fields that the map names. Ranges
// are not checked here but by "policy/validate.hpp", as they are for the library.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <seawall/options.hpp>

#include "config/config.hpp"
#include "config/setting.hpp"

namespace seawall::config {

/// What `off` means for a duration.
inline constexpr Duration never = off;

/// In the order of `BreakerForce`.
inline constexpr auto force_names = std::to_array<std::string_view>({"none", "open", "closed"});

Reader into(RetryOptions& retry);
/// For a route, which draws on its upstream's budget.
Reader into_route_retry(RetryOptions& retry);
Reader into(HedgeOptions& hedge);
Reader into(BreakerOptions& breaker);
Reader into(ThrottleOptions& throttle);
Reader into(EjectionOptions& ejection);
Reader into(FaultOptions& fault);
Reader into(Outcomes& outcomes);
Reader into_health(Upstream& upstream);
Reader into_concurrency(ConcurrencyOptions& concurrency, std::string& key_header);
Reader into_concurrency(BulkheadOptions& bulkhead, std::string& key_header);
Reader into_rate_limit(std::vector<RateLimitOptions>& rules, std::vector<std::string>& key_headers);
Reader into_fallback(std::optional<Fallback>& fallback);

}  // namespace seawall::config
