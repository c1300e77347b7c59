// How an attempt can end, and why a call can fail.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <seawall/units.hpp>

namespace seawall {

enum class Outcome : std::uint8_t {
  success,
  permanent,  ///< Failed, and would fail again. Never retried.
  not_sent,   ///< Certainly never reached the dependency, so any call may be tried again.
  transient,  ///< Failed, and may work next time. Retried if the call is repeatable.
  overload,   ///< The dependency refused for lack of capacity. Lowers limits, spares the breaker.
  timeout,    ///< No answer in time. Nobody knows whether the work was done.
  ignored,    ///< Says nothing about the dependency, and is not retried.
};

/// What the dependency said about trying again.
enum class RetryHint : std::uint8_t {
  none,
  no,         ///< A layer below has spent its retries; adding more would multiply them.
  elsewhere,  ///< Shed by one replica; one try on another is welcome.
};

enum class Reason : std::uint8_t {
  failed,         ///< The last attempt failed; `Error::outcome` tells how.
  timeout,        ///< Time ran out while an attempt was under way.
  cancelled,      ///< The caller asked to stop.
  expired,        ///< Too little time was left to send the call.
  rate_limited,   ///< A rate limit has no room yet.
  never_fits,     ///< The call weighs more than a rate limit can ever grant.
  missing_key,    ///< A per-key limit requires a key, and the call has none.
  bulkhead_full,  ///< A fixed concurrency limit, and its queue, had no room in time.
  shed,           ///< The adaptive concurrency limit had no room in time.
  throttled,      ///< The dependency has been refusing calls, so this one was not offered.
  breaker_open,
  no_endpoint,
  held_back,  ///< An operator admits only a share of the calls, and this one was not in it.
};

/// An outcome with its details. A classifier returns this or a bare `Outcome`.
struct Verdict {
  Outcome outcome = Outcome::success;
  /// The wait that the dependency asked for.
  std::optional<Duration> retry_after{};
  RetryHint retry = RetryHint::none;
  /// For `permanent`: the fault lies with the server (HTTP 500), not the request (HTTP 404). A
  /// replica that has many more of these than its peers is ejected.
  bool server_fault = false;
  /// The call's `Error::reason` if it ends with this failure, unless that is a `timeout`. It passes
  /// on a refusal from further down: another guard's, or the dependency's own rate limit.
  Reason reason = Reason::failed;
  /// The HTTP status of the answer. 0 if there is none.
  int status = 0;
  /// What went wrong, for `Error::message`. It must last for ever, as a string literal does.
  const char* cause = nullptr;
};

namespace detail {
/// The names that a guard and its operation were made with.
struct Origin {
  std::string guard;
  std::string operation;
};
}  // namespace detail

[[nodiscard]] std::string_view to_string(Outcome outcome) noexcept;
[[nodiscard]] std::string_view to_string(Reason reason) noexcept;

/// Why a call has no value. Making or copying one allocates nothing.
struct Error {
  Reason reason = Reason::failed;
  /// How the last attempt ended; `not_sent` if there was none.
  Outcome outcome = Outcome::not_sent;
  /// False only if no attempt can have had an effect.
  bool may_have_run = false;
  /// Whether the call was declared harmless to repeat.
  bool repeatable = false;
  /// The last attempt's `Verdict::server_fault`.
  bool server_fault = false;
  /// This layer or one below has done the retrying. Tell callers not to add theirs.
  bool retries_spent = false;
  int attempts = 0;
  /// When to come back, if that is known.
  std::optional<Duration> retry_after{};
  /// What the last attempt threw, if it threw.
  std::exception_ptr exception{};
  /// An `Admission` turned the request away, so the server has done nothing about it. After a
  /// guard's refusal, the server may have done some of the request's work already.
  bool refused_on_arrival = false;
  /// The last attempt's `Verdict::status`. If its classifier gave none, the integer that the
  /// attempt returned, or the `status` or `status_code` of what it returned.
  int status = 0;
  /// The last attempt's `Verdict::cause`.
  const char* cause = nullptr;
  std::shared_ptr<const detail::Origin> origin{};

  /// Whether a call that is not safe to repeat may have had its effect. Find out whether it did,
  /// before you repeat it or tell anybody that it failed.
  [[nodiscard]] bool outcome_unknown() const noexcept { return may_have_run && !repeatable; }

  /// The names of the guard and the operation that the call was made on. Either may be empty.
  [[nodiscard]] std::string_view guard() const noexcept;
  [[nodiscard]] std::string_view operation() const noexcept;

  /// One line for a log, with those names, the status and the exception's own text.
  [[nodiscard]] std::string message() const;
};

}  // namespace seawall
