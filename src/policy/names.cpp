// The public enumerations as text.
#include <array>

#include <seawall/context.hpp>
#include <seawall/events.hpp>
#include <seawall/options.hpp>
#include <seawall/outcome.hpp>

namespace seawall {
namespace {

constexpr std::array criticalities{"sheddable", "sheddable_plus", "critical", "critical_plus"};

template <class Enum, std::size_t Count>
std::string_view name_of(Enum value, const std::array<const char*, Count>& names) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names[index] : "unknown";
}

}  // namespace

std::string_view to_string(Criticality criticality) noexcept {
  return name_of(criticality, criticalities);
}

std::optional<Criticality> parse_criticality(std::string_view name) noexcept {
  for (std::size_t i = 0; i < criticalities.size(); ++i) {
    if (name == criticalities[i]) {
      return static_cast<Criticality>(i);
    }
  }
  return std::nullopt;
}

std::string_view to_string(Outcome outcome) noexcept {
  return name_of(outcome, std::array{"success", "permanent", "not_sent", "transient", "overload",
                                     "timeout", "ignored"});
}

std::string_view to_string(Reason reason) noexcept {
  return name_of(reason, std::array{"failed", "timeout", "cancelled", "expired", "rate_limited",
                                    "never_fits", "missing_key", "bulkhead_full", "shed",
                                    "throttled", "breaker_open", "no_endpoint", "held_back"});
}

std::string_view to_string(BreakerState state) noexcept {
  return name_of(state, std::array{"closed", "open", "half_open"});
}

std::string_view to_string(EventKind kind) noexcept {
  return name_of(
      kind, std::array{"breaker_opened", "breaker_half_opened", "breaker_closed", "limit_imposed",
                       "limit_lifted", "endpoint_ejected", "endpoint_restored", "retry", "hedge",
                       "refused", "would_refuse", "fault_injected", "limit_changed",
                       "throttle_started", "throttle_ended"});
}

}  // namespace seawall
