// Protects a server from its own callers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <seawall/guard.hpp>

namespace seawall {

/// The fields are those of `GuardOptions`, applied to requests coming in.
struct AdmissionOptions {
  std::string name{};
  /// The longest that a request may take. A caller's deadline can only shorten it.
  UsualDeadline deadline = std::chrono::seconds{30};
  /// A request with less time left than this is dropped.
  DurationOption min_remaining{};
  /// Kept back from the deadline that is handed on, for the answer's way home.
  DurationOption deadline_margin{};
  ConcurrencyOptions concurrency{};
  std::vector<RateLimitOptions> rate_limit{};
  bool observe = false;
  Clock clock{};
  std::function<void(const Event&)> on_event{};
};

/// Leave to handle one request. Keep it until the answer is ready: its lifetime is the latency that
/// the limit learns from. It may move between threads and outlive its `Admission`, but is not
/// thread-safe.
class Ticket {
 public:
  Ticket(Ticket&&) noexcept = default;
  Ticket& operator=(Ticket&& other) noexcept;
  /// Settles as a timeout if the deadline has passed, as nothing if the caller has left or an
  /// exception is passing, and otherwise as a success.
  ~Ticket();

  /// The parent for the calls that the request makes.
  [[nodiscard]] const Context& context() const noexcept { return context_; }

  /// Whether the server was overloaded when the request came in, so that a cheaper answer helps.
  [[nodiscard]] bool under_pressure() const noexcept { return under_pressure_; }

  /// Frees the slot early, or with another outcome: `ignored` for a request whose latency means
  /// nothing, such as a long poll. Only the first report counts.
  void settle(Outcome outcome) { permit_.settle(outcome); }

 private:
  friend class Admission;
  Ticket(Permit permit, Clock clock) noexcept;

  void settle_by_itself();

  Permit permit_;
  Clock clock_;
  Context context_;
  bool under_pressure_;
  int exceptions_;
};

template <>
inline constexpr bool detail::is_held<Ticket> = true;

/// Drops requests that have expired and, under overload, sheds the least critical first. A handle:
/// copies share one state, and all are thread-safe.
class Admission {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is out of range.
  explicit Admission(const AdmissionOptions& options);
  Admission() : Admission(AdmissionOptions{}) {}

  /// `request` holds what came over the wire: the time left as `deadline`, and the criticality.
  /// `admit` blocks while the request queues; `try_admit` refuses instead. Criticality acts only
  /// in the queue, so `try_admit` refuses every level alike.
  [[nodiscard]] Result<Ticket> admit(const CallOptions& request = {}) const;
  [[nodiscard]] Result<Ticket> try_admit(const CallOptions& request = {}) const;

  /// Whether the server is overloaded, or requests are queueing.
  [[nodiscard]] bool under_pressure() const { return guard_.under_pressure(); }

  [[nodiscard]] Stats stats() const { return guard_.stats(); }

  /// Replaces every option but the clock, as `Guard::reconfigure` does.
  void reconfigure(const AdmissionOptions& options) const;

 private:
  friend struct detail::Access;

  [[nodiscard]] Result<Ticket> ticket_for(Result<Permit> permit) const;

  Guard guard_;
};

}  // namespace seawall
