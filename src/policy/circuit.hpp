// A breaker and its throttles, which refuse only calls like those that fail.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <seawall/events.hpp>

#include "base/criticality.hpp"
#include "base/ids.hpp"
#include "policy/breaker.hpp"
#include "policy/suspects.hpp"
#include "policy/throttle.hpp"

namespace seawall::engine {

struct Refusal {
  Reason reason = Reason::shed;
  /// `forever` if it is not known.
  Duration retry_after = forever;
};

/// The properties of a call to which failures may be confined.
struct CallTraits {
  OperationId operation = 0;
  CallerId caller = anonymous_caller;
  /// A hash of what the call is about, such as the id in its path. Zero if that is not known.
  std::uint64_t resource = 0;
};

/// It counts all calls while it refuses none. Once it refuses some, a call is exempt if the
/// failures are confined to other operations, callers or resources. An exempt call is neither
/// refused nor counted, until its own failures make it a suspect. Not thread-safe.
class Circuit {
 public:
  struct Permit {
    Breaker::Permit breaker{};
    bool exempt = false;

    [[nodiscard]] bool is_probe() const noexcept { return breaker.probe_round != 0; }
  };

  struct Ending {
    Outcome outcome = Outcome::ignored;
    Duration latency{};
    Criticality criticality = Criticality::critical;
    /// The concurrency limit is dealing with an overload.
    bool limited = false;
  };

  /// A change of state, to be announced. Making one allocates nothing.
  struct Change {
    EventKind kind = EventKind::breaker_closed;
    Duration wait{};
    /// Set if the failures are all one caller's.
    CallerId caller = anonymous_caller;
    std::array<char, 160> cause{};
  };

  void configure(const BreakerOptions& breaker, const ThrottleOptions& throttle,
                 TimePoint now) noexcept;
  /// Closes the breaker, unless it is forced, and forgets every failure.
  void reset(TimePoint now) noexcept;
  void reset_throttles() noexcept;

  [[nodiscard]] std::optional<Refusal> admit(Permit& permit, const CallTraits& call,
                                             Criticality criticality, Random& random,
                                             TimePoint now) noexcept;
  void record(Permit permit, const CallTraits& call, const Ending& ending, Random& random,
              TimePoint now) noexcept;
  /// For a permit whose attempt is not to be counted.
  void give_back(Permit permit) noexcept { breaker_.give_back(permit.breaker); }
  /// Prompt successes that ended while it was `calm`, in bulk.
  void add_successes(Criticality criticality, std::int64_t count, TimePoint at) noexcept;

  /// Whether it is so far from refusing anything that it need not know whose the successes are.
  [[nodiscard]] bool calm(TimePoint now) noexcept;
  /// Whether it may refuse a call.
  [[nodiscard]] bool restricting(TimePoint now) noexcept;
  [[nodiscard]] bool throttling(TimePoint now) noexcept;
  /// Whether calls like this one keep failing while others succeed.
  [[nodiscard]] bool singles_out(const CallTraits& call, TimePoint now) const noexcept;
  /// Whether an exempt call has succeeded within the breaker's window.
  [[nodiscard]] bool spares_some(TimePoint now) const noexcept;
  /// What is left of the cool-down; zero unless the breaker is open for this call.
  [[nodiscard]] Duration open_for(const CallTraits& call, TimePoint now) const noexcept;
  /// Half open once the cool-down is over, even if no call has come to probe.
  [[nodiscard]] BreakerState state(TimePoint now) const noexcept;
  [[nodiscard]] std::uint32_t generation() const noexcept { return breaker_.generation(); }

  /// Each returns a change once.
  [[nodiscard]] std::optional<Change> take_breaker_change(TimePoint now) noexcept;
  [[nodiscard]] std::optional<Change> take_throttle_change(TimePoint now) noexcept;

 private:
  enum : std::size_t { by_operation, by_caller, by_resource, traits };

  [[nodiscard]] static std::array<Suspects::Value, traits> values_of(const CallTraits& call);
  [[nodiscard]] bool exempts(const CallTraits& call, TimePoint now) const noexcept;
  void count(Breaker::Permit permit, const Ending& ending, Random& random, TimePoint now) noexcept;
  [[nodiscard]] bool merely_overloaded(const Ending& ending, TimePoint now) const noexcept;
  [[nodiscard]] Throttle& throttle(Criticality criticality) noexcept;
  void name_suspects(Change& change, TimePoint now) const noexcept;

  Breaker breaker_{{}};
  std::array<Throttle, criticality_levels> throttles_;
  std::array<Suspects, traits> suspects_;
  /// The last failure was the connection's, which no trait of a call explains.
  bool unreachable_ = false;
  TimePoint last_success_ = TimePoint::min();
  TimePoint last_exempt_success_ = TimePoint::min();
  /// When a call that was not exempt last came or failed.
  TimePoint last_covered_ = TimePoint::min();

  Duration throttle_window_{};
  TimePoint last_throttled_ = TimePoint::min();
  Criticality last_throttled_level_ = Criticality::critical;
  BreakerState announced_state_ = BreakerState::closed;
  bool announced_throttling_ = false;
};

}  // namespace seawall::engine
