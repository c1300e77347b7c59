// Decides when the flows that have no queue limit have begun to queue.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/time.hpp"
#include "policy/limit/adaptive/sample_mean.hpp"

namespace seawall::engine {

/// A queue, and what is known of it. Latencies are in seconds.
struct QueueFinding {
  enum class Sign : std::uint8_t { growth, timeouts, other_guards };

  Sign sign = Sign::growth;
  /// The latency of late attempts, now and when they began.
  double latency = 0;
  double first_latency = 0;
  /// How many late answers come in a second, and how many workers that takes. Zero if not known.
  double rate = 0;
  double capacity = 0;
};

/// Late answers alone prove nothing: a dependency may just have become slower. Then their rate
/// rises until it matches the calls. Behind a queue their rate stays at the dependency's capacity,
/// and they get later and later. Not thread-safe.
class QueueDetector {
 public:
  struct LateAnswer {
    std::size_t flow = 0;
    double latency = 0;
    double baseline = 0;
    /// Of its flow.
    bool baseline_trusted = true;
    bool first_attempts_answered = true;
    int backlog = 0;
    int flow_load = 0;
    double usual_load = 0;
    double usual_rate = 0;
    /// Whether it has prompt answers too. They are an unknown part of that rate, and they overtake
    /// the late ones, so that no backlog shows.
    bool bypassed = false;
    /// The attempts of all flows that the dependency may be working on.
    int load = 0;

    /// With no baseline to go by, calls that simply take long look like a growing queue. But they
    /// are not answered in order.
    [[nodiscard]] bool maybe_long_call() const noexcept {
      return !baseline_trusted && (!first_attempts_answered || 2 * backlog < flow_load);
    }
  };

  [[nodiscard]] std::optional<QueueFinding> add_late_answer(const LateAnswer& answer,
                                                            TimePoint now) noexcept;
  /// For an attempt of that flow which nothing had overtaken.
  [[nodiscard]] std::optional<QueueFinding> add_timeout(std::size_t flow, double latency,
                                                        TimePoint now) noexcept;
  /// Timeouts between answers of the same flow are its slowest attempts, and no sign of a queue.
  void note_answer(std::size_t flow) noexcept { timeouts_ = flow == timing_out_ ? 0 : timeouts_; }

 private:
  struct Window {
    /// Both hold logarithms.
    SampleMean stretch{};
    SampleMean latency{};
    /// The sums of the latencies, and of the baselines.
    double time = 0;
    double work = 0;
    TimePoint start = never;
    double length = 0;
    int load = 0;
    /// The flow of all its answers, if they are of one and were all bypassed.
    std::optional<std::size_t> bypassed_flow{};

    [[nodiscard]] double mean() const noexcept { return time / latency.count(); }
    [[nodiscard]] double rate() const noexcept { return stretch.count() / length; }
    /// The logarithms of the factors by which answers have become later and more frequent, and the
    /// standard error of the second.
    [[nodiscard]] double later_than(const Window& other) const noexcept;
    [[nodiscard]] double faster_than(const Window& other) const noexcept;
    [[nodiscard]] double rate_error(const Window& other) const noexcept;
  };

  /// The first late answer of one flow since its backlog has been large, and what has followed.
  struct LargeBacklog {
    LateAnswer first{};
    TimePoint since{};
    int answers = 0;
  };

  [[nodiscard]] std::optional<QueueFinding> watch_backlog(const LateAnswer& answer,
                                                          TimePoint now) noexcept;
  [[nodiscard]] std::optional<QueueFinding> watch_latency(const LateAnswer& answer,
                                                          TimePoint now) noexcept;
  [[nodiscard]] const Window* find_start_of_growth(const Window& before) noexcept;
  [[nodiscard]] bool has_grown(const Window& first, const Window& before) const noexcept;

  Window window_;
  Window last_;
  /// The window since which late answers have been getting later faster than their rate has risen.
  std::optional<Window> mark_;
  /// The last few since. While the workers were filling up the rate rose, which hides a queue from
  /// the mark but not from these.
  std::array<Window, 6> recent_{};
  std::size_t windows_ = 0;
  int growing_windows_ = 0;
  std::optional<LargeBacklog> backlog_;

  int timeouts_ = 0;
  std::size_t timing_out_ = 0;
  TimePoint last_timeout_ = TimePoint::min();
};

}  // namespace seawall::engine
