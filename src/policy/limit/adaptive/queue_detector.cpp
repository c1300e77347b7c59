#include "policy/limit/adaptive/queue_detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

// The baseline of a bypassed flow mixes both kinds of answer. It rises with the share of the slow
// kind, and would hide a part of their growth.
double QueueDetector::Window::later_than(const Window& other) const noexcept {
  return bypassed_flow && bypassed_flow == other.bypassed_flow
             ? latency.mean() - other.latency.mean()
             : stretch.mean() - other.stretch.mean();
}

double QueueDetector::Window::faster_than(const Window& other) const noexcept {
  return std::log(rate() / other.rate());
}

double QueueDetector::Window::rate_error(const Window& other) const noexcept {
  return std::sqrt(1.0 / stretch.count() + 1.0 / other.stretch.count());
}

std::optional<QueueFinding> QueueDetector::add_late_answer(const LateAnswer& answer,
                                                           TimePoint now) noexcept {
  const auto by_latency = watch_latency(answer, now);
  return by_latency ? by_latency : watch_backlog(answer, now);
}

// The quick way to see a queue that is served in order. A dependency that is only slower has a
// large backlog too, but that stops growing with its first answers.
std::optional<QueueFinding> QueueDetector::watch_backlog(const LateAnswer& answer,
                                                         TimePoint now) noexcept {
  const bool large = answer.backlog > tuning::large_backlog * std::max(answer.usual_load, 1.0) &&
                     !answer.maybe_long_call();
  if (backlog_ && answer.flow != backlog_->first.flow &&
      answer.backlog < 2 * backlog_->first.backlog &&
      seconds_between(backlog_->since, now) < tuning::overdue_stretch * answer.latency) {
    return std::nullopt;
  }
  if (!large || !backlog_ || answer.flow != backlog_->first.flow ||
      answer.backlog < backlog_->first.backlog) {
    backlog_ = large ? std::optional{LargeBacklog{answer, now}} : std::nullopt;
    return std::nullopt;
  }
  const LateAnswer& first = backlog_->first;
  const double rate =
      ++backlog_->answers / std::max(seconds_between(backlog_->since, now), tuning::latency_floor);
  if (backlog_->answers < tuning::recent_samples ||
      answer.latency < tuning::overdue_stretch * answer.baseline ||
      answer.latency < tuning::queue_growth * first.latency ||
      answer.backlog <
          tuning::queue_growth * first.backlog + tuning::significant * std::sqrt(first.backlog)) {
    return std::nullopt;
  }
  return QueueFinding{.latency = answer.latency,
                      .first_latency = first.latency,
                      .rate = rate,
                      .capacity = rate * answer.baseline};
}

std::optional<QueueFinding> QueueDetector::watch_latency(const LateAnswer& answer,
                                                         TimePoint now) noexcept {
  if (window_.start == never) {
    window_.start = now;
    return std::nullopt;
  }
  const bool alike = answer.bypassed && answer.baseline_trusted &&
                     (window_.stretch.count() == 0 || window_.bypassed_flow == answer.flow);
  window_.bypassed_flow = alike ? std::optional{answer.flow} : std::nullopt;
  window_.stretch.add(std::log(answer.latency / answer.baseline));
  window_.latency.add(std::log(answer.latency));
  window_.time += answer.latency;
  window_.work += answer.baseline;
  window_.length = seconds_between(window_.start, now);
  window_.load = answer.load;
  const double mean = std::exp(window_.latency.mean());
  if (window_.stretch.count() < tuning::least_samples ||
      window_.length < std::max(tuning::harmless_delay, mean / 4)) {
    return std::nullopt;
  }
  const Window before = std::exchange(last_, std::exchange(window_, {.start = now}));
  const Window* first = find_start_of_growth(before);
  growing_windows_ = first != nullptr ? growing_windows_ + 1 : 0;
  // So few answers may also be the first of a dependency that has become far slower.
  const bool doubtful =
      (!answer.bypassed && last_.rate() < answer.usual_rate / 4) || answer.maybe_long_call();
  if (first == nullptr || growing_windows_ < (doubtful ? tuning::doubtful_windows : 1)) {
    return std::nullopt;
  }
  return QueueFinding{.latency = mean,
                      .first_latency = std::exp(first->latency.mean()),
                      .rate = last_.rate(),
                      .capacity = answer.maybe_long_call()
                                      ? std::max(last_.work, last_.time / 2) / last_.length
                                      : last_.work / last_.length};
}

// Returns a window since which a queue has grown, or null. Moves the mark if there is none.
const QueueDetector::Window* QueueDetector::find_start_of_growth(const Window& before) noexcept {
  recent_[windows_++ % recent_.size()] = last_;
  const Window& mark = mark_ ? *mark_ : last_;
  const double later = last_.later_than(mark);
  // A queue delays all alike, and cannot grow by more than the time that has passed. When a new
  // kind of slow call joins in, neither holds.
  const bool other_kind = last_.mean() - before.mean() > last_.length + before.length ||
                          last_.mean() > tuning::late_stretch * std::exp(last_.latency.mean());
  if (other_kind || last_.load <= mark.load || later < 0 ||
      last_.faster_than(mark) > later + last_.rate_error(mark)) {
    mark_ = last_;
    return nullptr;
  }
  if (has_grown(mark, before)) {
    return &mark;
  }
  const auto* first = std::ranges::find_if(recent_, [&](const Window& each) {
    return each.start > mark.start && each.start < before.start && has_grown(each, before);
  });
  return first != recent_.end() ? first : nullptr;
}

bool QueueDetector::has_grown(const Window& first, const Window& before) const noexcept {
  // Where no backlog shows, this is the only early sign, so chance in the rate must not hide it.
  const auto faster_than = [this](const Window& other) {
    return last_.faster_than(other) - (last_.bypassed_flow ? last_.rate_error(other) : 0);
  };
  const double later = last_.later_than(first);
  const double faster = faster_than(first);
  const double later_error = std::hypot(last_.stretch.error(0), first.stretch.error(0));
  const bool grown =
      later - std::max(faster, 0.0) > std::log(tuning::queue_growth) + 2 * later_error &&
      last_.load > first.load + tuning::significant * std::sqrt(first.load + 1) &&
      last_.mean() > tuning::same_latency * first.mean();
  // A window that began before the answers turned late has too low a rate. So the growth must have
  // shown in the window before as well.
  const bool steadily = before.later_than(first) > later / 4 && before.load > first.load &&
                        last_.load > before.load &&
                        faster_than(before) < std::log(tuning::queue_growth);
  return grown && steadily;
}

std::optional<QueueFinding> QueueDetector::add_timeout(std::size_t flow, double latency,
                                                       TimePoint now) noexcept {
  const double gap = seconds_between(std::exchange(last_timeout_, now), now);
  timeouts_ = gap > latency ? 1 : timeouts_ + 1;
  timing_out_ = flow;
  if (timeouts_ < tuning::telling_timeouts) {
    return std::nullopt;
  }
  const bool answering = last_.length > 0 && seconds_between(last_.start, now) < 2 * latency;
  return QueueFinding{.sign = QueueFinding::Sign::timeouts,
                      .latency = latency,
                      .first_latency = latency,
                      .rate = answering ? last_.rate() : 0,
                      .capacity = answering ? last_.work / last_.length : 0};
}

}  // namespace seawall::engine
