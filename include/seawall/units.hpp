// The quantities that options are written in.
//
// A value of the wrong kind is accepted by a constructor that then fails with a message. If it
// matched no constructor, the compiler would instead list those of the class that takes the
// options.
#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <limits>
#include <type_traits>

#include <seawall/detail/standard.hpp>

namespace seawall {

using Duration = std::chrono::nanoseconds;

/// A moment on the process's monotonic clock. `TimePoint::max()` is "never".
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;

namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T>;

template <class>
inline constexpr bool never_true = false;

/// Rounds to nanoseconds, and saturates where a conversion would overflow. A NaN is zero.
template <class Rep, class Period>
constexpr Duration to_duration(std::chrono::duration<Rep, Period> span) {
  if constexpr (std::is_same_v<decltype(span), Duration>) {
    return span;
  } else {
    constexpr double longest_ns = 9.2e18;
    const std::chrono::duration<double, std::nano> real{span};
    if (real.count() > -longest_ns && real.count() < longest_ns) {
      return std::is_integral_v<Rep> ? std::chrono::duration_cast<Duration>(span)
                                     : std::chrono::round<Duration>(real);
    }
    return real.count() > 0 ? Duration::max() : (real.count() < 0 ? Duration::min() : Duration{});
  }
}

}  // namespace detail

/// A share of a whole: `10_pct`, or the fraction `0.1`.
class Ratio {
 public:
  constexpr Ratio() = default;
  constexpr Ratio(double fraction) : fraction_(fraction) {}
  constexpr explicit Ratio(int fraction) : fraction_(fraction) {}
  template <std::integral Whole>
  constexpr Ratio(Whole /*number*/) {
    static_assert(detail::never_true<Whole>,
                  "seawall: a share, such as failure_rate, is written 50_pct or 0.5");
  }

  [[nodiscard]] constexpr double fraction() const { return fraction_; }
  constexpr bool operator==(const Ratio&) const = default;
  constexpr std::partial_ordering operator<=>(const Ratio& other) const {
    return fraction_ <=> other.fraction_;
  }

 private:
  double fraction_ = 0;
};

/// A point in the spread of observed latencies: `Percentile{95}`.
struct Percentile {
  double rank = 95;
  bool operator==(const Percentile&) const = default;
};

/// The type of `off`.
struct Off {
  template <class Options>
  requires std::same_as<decltype(Options::enabled), bool>
  constexpr operator Options() const {
    Options options;
    options.enabled = false;
    return options;
  }
  constexpr operator Duration() const { return Duration::max(); }
  constexpr operator Ratio() const { return Ratio{std::numeric_limits<double>::infinity()}; }
};

/// Switches a mechanism off (`.retry = off`), or sets a time or a share that is never reached
/// (`.deadline = off`).
inline constexpr Off off{};

/// A `Duration` in a struct of options. It takes any unit, as in `300ms` or `1.5s`, and `off`. One
/// that is too long to count in nanoseconds is `off`. `{}` is `DefaultNs`.
template <Duration::rep DefaultNs>
struct BasicDurationOption : Duration {
  constexpr BasicDurationOption() : Duration(DefaultNs) {}
  constexpr BasicDurationOption(Off /*off*/) : Duration(Duration::max()) {}
  template <class Rep, class Period>
  constexpr BasicDurationOption(const std::chrono::duration<Rep, Period>& span)
      : Duration(detail::to_duration(span)) {}
  template <detail::Number Bare>
  constexpr BasicDurationOption(Bare /*number*/) : Duration() {
    static_assert(detail::never_true<Bare>,
                  "seawall: a time, such as a deadline, needs a unit: write 300ms or 1.5s");
  }
  template <class Source, class Span>
  constexpr BasicDurationOption(const std::chrono::time_point<Source, Span>& /*moment*/)
      : Duration() {
    static_assert(detail::never_true<Span>,
                  "seawall: a deadline in options is a length of time, such as 300ms. To end at a "
                  "given moment, pass a Context with that deadline as the parent.");
  }
};

using DurationOption = BasicDurationOption<0>;
/// One that is `off` unless it is given.
using TimeLimit = BasicDurationOption<Duration::max().count()>;
/// One that is 30 s unless it is given.
using UsualDeadline = BasicDurationOption<Duration{std::chrono::seconds{30}}.count()>;

/// The `TimePoint` by which work must end. `{}` and `off` are never.
struct Deadline : TimePoint {
  constexpr Deadline() : TimePoint(TimePoint::max()) {}
  constexpr Deadline(Off /*off*/) : Deadline() {}
  template <class Span>
  constexpr Deadline(const std::chrono::time_point<std::chrono::steady_clock, Span>& moment)
      : TimePoint(detail::to_duration(moment.time_since_epoch())) {}
  template <class Span>
  requires std::is_convertible_v<Span, DurationOption> &&
      (!std::is_convertible_v<Span, TimePoint>)constexpr Deadline(const Span& /*span*/) {
    static_assert(detail::never_true<Span>,
                  "seawall: the deadline of a Context is a moment on the steady clock: write "
                  "std::chrono::steady_clock::now() + 300ms");
  }
};

/// So many in so long: `{500, 1s}`.
struct Rate {
  double count = 0;
  DurationOption per = std::chrono::seconds{1};
  bool operator==(const Rate&) const = default;
};

inline namespace literals {

constexpr Ratio operator""_pct(unsigned long long percent) {
  return Ratio{static_cast<double>(percent) / 100};
}
constexpr Ratio operator""_pct(long double percent) {
  return Ratio{static_cast<double>(percent) / 100};
}

}  // namespace literals
}  // namespace seawall

// `50_pct` needs no `using`. A literal cannot be qualified, as every other name can.
using namespace seawall::literals;

/// Without this, `<chrono>` would take an option for a number in `span / option`.
template <seawall::detail::Number Rep, seawall::Duration::rep DefaultNs>
struct std::common_type<Rep, seawall::BasicDurationOption<DefaultNs>> {};  // NOLINT: it is allowed.
