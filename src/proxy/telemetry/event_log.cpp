#include "proxy/telemetry/event_log.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>

#include "proxy/telemetry/timestamp.hpp"

namespace seawall::proxy {
namespace {

constexpr std::size_t most_waiting_bytes = std::size_t{256} * 1024;
/// A limit may move many times a second. For each upstream, the log has one change in this time.
constexpr Duration limit_change_spacing = std::chrono::seconds{1};

std::string for_span(Duration span) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(span).count();
  return milliseconds > 0 ? fmt::format(" for {} ms", milliseconds) : "";
}

std::string what_happened(const Event& event) {
  switch (event.kind) {
    case EventKind::breaker_opened:
      return event.wait == Duration::max() ? "breaker forced open"
                                           : "breaker opened" + for_span(event.wait);
    case EventKind::breaker_half_opened:
      return "breaker is probing";
    case EventKind::breaker_closed:
      return "breaker closed";
    case EventKind::limit_imposed:
      return fmt::format("overloaded; concurrency limited to {}", event.limit);
    case EventKind::throttle_started:
      return "throttling";
    case EventKind::throttle_ended:
      return "throttling ended";
    case EventKind::limit_changed:
      return fmt::format("concurrency limit is now {}", event.limit);
    case EventKind::limit_lifted:
      return "concurrency limit lifted";
    case EventKind::endpoint_ejected:
      return fmt::format("replica {} taken out{}", event.endpoint, for_span(event.wait));
    case EventKind::endpoint_restored:
      return fmt::format("replica {} is back", event.endpoint);
    default:
      return {};
  }
}

/// As in " on GET /a for caller 3f9a1c77". Empty for the whole upstream.
std::string scope_of(const Event& event) {
  return fmt::format("{}{}{}{}", event.operation.empty() ? "" : " on ", event.operation,
                     event.caller.empty() ? "" : " for caller ", event.caller);
}

bool begins_refusals(EventKind kind) {
  return kind == EventKind::breaker_opened || kind == EventKind::throttle_started ||
         kind == EventKind::limit_imposed;
}

/// As in "12 rate_limited, 3 shed".
std::string list_refusals(const ReasonCounts& before, const ReasonCounts& after) {
  std::string list;
  for (std::size_t index = 0; index < detail::reason_capacity; ++index) {
    const auto reason = static_cast<Reason>(index);
    const bool refusal =
        reason != Reason::failed && reason != Reason::timeout && reason != Reason::cancelled;
    if (refusal && after[reason] > before[reason]) {
      list += fmt::format("{}{} {}", list.empty() ? "" : ", ", after[reason] - before[reason],
                          to_string(reason));
    }
  }
  return list;
}

}  // namespace

std::string describe(const Event& event, bool observing) {
  const std::string what = what_happened(event);
  if (what.empty()) {
    return {};
  }
  const std::string cause = event.cause.empty() ? "" : fmt::format(" ({})", event.cause);
  const bool waived = observing && begins_refusals(event.kind);
  return fmt::format("upstream {}: {}{}{}{}", event.guard, what, cause, scope_of(event),
                     waived ? "; only observing, so nothing is refused" : "");
}

std::string describe_refusals(std::string_view upstream, const Stats& before, const Stats& after,
                              std::chrono::seconds span) {
  std::string what;
  if (const std::string real = list_refusals(before.errors, after.errors); !real.empty()) {
    what = "refused " + real;
  }
  const std::string waived = list_refusals(before.would_refuse, after.would_refuse);
  if (!waived.empty()) {
    what += fmt::format("{}would have refused {}", what.empty() ? "" : "; ", waived);
  }
  return what.empty() ? "" : fmt::format("upstream {}: in {} s, {}", upstream, span.count(), what);
}

EventLog::EventLog(bool enabled) : enabled_(enabled), writer_(most_waiting_bytes) {
  writer_.direct_to(net::Descriptor{fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)});
}

void EventLog::write(const Event& event) {
  // Most events concern a single call, and are not worth the search.
  if (!what_happened(event).empty()) {
    const std::lock_guard lock{mutex_};
    if (event.kind == EventKind::limit_changed) {
      TimePoint& next = next_limit_change_[std::string{event.guard}];
      if (event.at < next) {
        return;
      }
      next = event.at + limit_change_spacing;
    }
    const bool observing = std::ranges::find(observed_, event.guard) != observed_.end();
    const std::string line = describe(event, observing);
    const bool worse = begins_refusals(event.kind) || event.kind == EventKind::endpoint_ejected;
    write(worse ? "warning" : "info", line);
  }
}

void EventLog::set_observed(std::vector<std::string> names) {
  const std::lock_guard lock{mutex_};
  observed_ = std::move(names);
  next_limit_change_.clear();  // The upstreams may have changed.
}

void EventLog::write(std::string_view level, std::string_view text) {
  std::string line;
  append_timestamp(line);
  finish_line(fmt::format("{} {} ", line, level), text);
}

void EventLog::finish_line(std::string line, std::string_view text) {
  if (!enabled_) {
    return;
  }
  // Nothing that is quoted in a line may pass for another, or steer a terminal.
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += static_cast<char>(byte);
    }
  }
  writer_.write(line += '\n');
}

}  // namespace seawall::proxy
