// What travels with a call.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include <seawall/text.hpp>
#include <seawall/units.hpp>

namespace seawall {

/// How much a call matters. Under overload the lowest is shed first.
enum class Criticality : std::uint8_t { sheddable, sheddable_plus, critical, critical_plus };

/// The name used in files and headers, such as "sheddable_plus".
[[nodiscard]] std::string_view to_string(Criticality criticality) noexcept;
[[nodiscard]] std::optional<Criticality> parse_criticality(std::string_view name) noexcept;

/// The terms on which a piece of work runs. Calls made on its behalf inherit them.
struct Context {
  Deadline deadline{};
  Criticality criticality = Criticality::critical;
  /// Whether doing the work twice is harmless. It is not inherited: each call says so for itself.
  bool repeatable = false;
  /// 1 for a first attempt. Calls made for a retry are not retried in their turn.
  int attempt = 1;
  std::stop_token stop{};
  /// The tenant or user that the work is for. It is the `key` of every call that has none.
  Text caller{};
};

namespace detail {

struct Access;

/// Whether an object has been copied, or has said that it was read.
class ReadMark {
 public:
  ReadMark() noexcept = default;
  ReadMark(const ReadMark& other) noexcept { other.set(); }
  ReadMark& operator=(const ReadMark& other) noexcept {
    read_.store(false, std::memory_order_relaxed);
    other.set();
    return *this;
  }
  ~ReadMark() = default;

  void set() const noexcept { read_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool is_set() const noexcept { return read_.load(std::memory_order_relaxed); }

 private:
  mutable std::atomic<bool> read_ = false;
};

}  // namespace detail

/// One try at a call, as the guarded function sees it. Valid until that try ends.
class Attempt {
 public:
  /// Guards make these. Make one yourself to test a guarded function on its own.
  explicit Attempt(Context context = {}, Duration timeout = Duration::max(),
                   std::string_view endpoint = {}, bool under_pressure = false,
                   std::string_view traceparent = {}) noexcept
      : context_(std::move(context)),
        timeout_(timeout),
        endpoint_(endpoint),
        traceparent_(traceparent),
        under_pressure_(under_pressure) {}

  /// The time that this attempt may take, from its start. `Duration::max()` if there is no limit.
  [[nodiscard]] Duration timeout() const noexcept { return timeout_; }

  /// `timeout()` in whole milliseconds that fit an `int`. At least 1, because 0 means "for ever" to
  /// many clients.
  [[nodiscard]] int timeout_ms() const noexcept {
    constexpr auto most = std::numeric_limits<int>::max();
    const auto whole = std::chrono::floor<std::chrono::milliseconds>(timeout_).count();
    if (whole < 1) {
      return 1;
    }
    return whole < most ? static_cast<int>(whole) : most;
  }

  /// 1 for a first attempt; never below the parent's number.
  [[nodiscard]] int number() const noexcept { return context_.attempt; }

  /// The address of the chosen replica. Empty if the guard has no `endpoints`.
  [[nodiscard]] std::string_view endpoint() const noexcept { return endpoint_; }

  /// Whether the dependency is overloaded, so that a cheaper request would help.
  [[nodiscard]] bool under_pressure() const noexcept { return under_pressure_; }

  /// The W3C `traceparent` header to send. Empty unless the call's observer gave one.
  [[nodiscard]] std::string_view traceparent() const noexcept { return traceparent_; }

  /// The parent for calls that this attempt makes. Its `stop` asks the attempt to give up.
  [[nodiscard]] const Context& context() const noexcept {
    context_read_.set();
    return context_;
  }

 private:
  friend struct detail::Access;

  Context context_;
  Duration timeout_;
  std::string_view endpoint_;
  std::string_view traceparent_;
  bool under_pressure_;
  /// Until this is set nobody else has the stop token, so its driver may use it for another
  /// attempt.
  detail::ReadMark context_read_;
};

}  // namespace seawall
