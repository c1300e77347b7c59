// The types that a driver and the engine exchange about a call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <seawall/context.hpp>
#include <seawall/outcome.hpp>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "replicas/replica_set.hpp"

namespace seawall::engine {

inline constexpr std::size_t max_parallel_attempts = 4;

/// Tells apart the attempts of one call that are under way together: an index below
/// `max_parallel_attempts`, used again once its attempt has ended.
using AttemptId = std::uint8_t;

/// A call, as its driver describes it. The views must outlive the call.
struct Request {
  /// The caller's own deadline. The route's applies as well.
  TimePoint deadline = never;
  std::optional<Criticality> criticality{};
  bool repeatable = false;
  /// The attempt number that came with the call. A retry is not retried.
  int attempt = 1;
  /// What the call costs in rate-limit permits.
  int weight = 1;
  /// For per-key bulkheads, and for rate rules unless `rate_keys` is given. Empty if there is none.
  std::string_view key{};
  /// One key for each of the route's rate rules, then one for each of the dependency's.
  std::span<const std::string_view> rate_keys{};
  /// Whether the driver can run attempts side by side.
  bool can_hedge = false;
  /// Whether the call may wait before its first attempt.
  bool can_wait = true;
  /// Threads that pass different numbers write to different cache lines.
  unsigned shard = 0;
  /// Decides every random choice made for the call.
  std::uint64_t seed = 0;
  /// The outcome is wanted even after the caller has gone, so `deadline` replaces the route's, and
  /// an attempt that cannot be repeated has no timeout of its own.
  bool detached = false;
  /// What the driver has learned the call to be. Unset, it is its route's one operation.
  std::optional<OperationId> operation{};
  CallerId caller = anonymous_caller;
  /// A hash of what the call is about, such as the id in its path. Zero if that is not known.
  std::uint64_t resource = 0;
};

/// How to send one attempt.
struct Plan {
  /// The number to pass on: the higher of this call's count and the one that it came with.
  int number = 1;
  Criticality criticality = Criticality::critical;
  /// The time to advertise to the dependency. Positive; `forever` if there is no limit.
  Duration timeout{};
  bool under_pressure = false;
  /// The last attempt met a stale pooled connection, so this one should not use the pool.
  bool fresh_connection = false;
  /// Meaningful only if the dependency has endpoints.
  ReplicaId replica = 0;
  std::string_view endpoint{};
  /// From the call's observer. Empty if there is none to send.
  std::string_view traceparent{};
};

/// How an attempt ended, as far as its driver knows.
struct Report {
  Verdict verdict{};
  /// A reused connection closed before any answer. That counts as no failure, and a call that may
  /// be repeated is sent again without using the retry budget.
  bool stale_connection = false;
  /// The driver itself had no room for the attempt. Nothing was sent, and `verdict` is not read.
  std::optional<Reason> refusal{};
  /// The driver could not interrupt the attempt, and it ended after its timeout. The caller gets
  /// its answer, but it counts against the dependency as a timeout.
  bool overran = false;
};

struct CallStep {
  enum class Kind : std::uint8_t {
    send,    ///< Start `attempt` by its `plan`; call `attempt_ended` unless it is cancelled.
    cancel,  ///< Abandon `attempt`, and report nothing of it.
    wait,    ///< Ask again at `until`, or when woken, or when an attempt ends.
    finish,  ///< The call is over, and no attempt is under way.
  };

  Kind kind = Kind::finish;
  AttemptId attempt = 0;
  TimePoint until = never;
  /// For `wait`: the call is in a queue, so its waker may end the wait early.
  bool queued = false;
};

}  // namespace seawall::engine
