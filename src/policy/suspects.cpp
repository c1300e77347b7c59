#include "policy/suspects.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace seawall::engine {
namespace {

/// Two failures in a row happen to healthy callers too.
constexpr int strikes_of_a_suspect = 3;
/// One success does not clear a value that has failed for long, and two do.
constexpr int most_strikes = 4;
/// Failures are widespread once this many values have begun to fail, with few successes between.
constexpr double widespread_at = 8;
constexpr double most_spread = 2 * widespread_at;
/// While others succeed, a suspect is tried again after this long: the default longest cool-down.
constexpr Duration suspicion_lasts = 2s;

}  // namespace

void Suspects::add_failure(Value value, TimePoint now) noexcept {
  std::size_t index = index_of(value);
  if (index == size_) {
    const auto weight = [](const Entry& each) { return std::tie(each.strikes, each.failed_at); };
    index = size_ < capacity ? size_++
                             : std::ranges::min_element(entries_, {}, weight) - entries_.begin();
    entries_[index] = {.value = value};
  }
  Entry& entry = entries_[index];
  // A run of failures of one value is one piece of evidence about the others, however long it is.
  if (entry.strikes == 0 || entry.succeeded_last) {
    spread_ = std::min(spread_ + 1, most_spread);
  }
  entry = {.value = value, .failed_at = now, .strikes = std::min(entry.strikes + 1, most_strikes)};
  if (is_suspect(value) || !latest_ || !is_suspect(*latest_)) {
    latest_ = value;
  }
}

// The spread holds steady where the odds of a failure are half of those at `failure_rate`.
void Suspects::add_success(Value value, Ratio failure_rate, TimePoint now) noexcept {
  if (!is_suspect(value)) {
    const double rate = std::min(failure_rate.fraction(), 0.5);
    spread_ = std::max(spread_ - rate / (1 - rate) / 2, 0.0);
    others_succeeded_at_ = value != latest_ ? now : others_succeeded_at_;
  }
  if (const std::size_t index = index_of(value); index < size_) {
    Entry& entry = entries_[index];
    entry.succeeded_last = true;
    if (--entry.strikes == 0) {
      entry = entries_[--size_];
    }
  }
}

void Suspects::clear() noexcept {
  size_ = 0;
  latest_.reset();
  spread_ = 0;
  others_succeeded_at_ = TimePoint::min();
}

bool Suspects::clears(Value value, TimePoint now) const noexcept {
  if (!latest_ || value == latest_ || widespread()) {
    return false;
  }
  if (!is_suspect(value)) {
    return true;
  }
  const TimePoint failed_at = entries_[index_of(value)].failed_at;
  return others_succeeded_at_ > failed_at && between(failed_at, now) >= suspicion_lasts;
}

bool Suspects::singles_out(Value value, TimePoint now) const noexcept {
  return !widespread() && is_suspect(value) && between(others_succeeded_at_, now) < suspicion_lasts;
}

int Suspects::count() const noexcept {
  const auto suspect = [](const Entry& each) { return each.strikes >= strikes_of_a_suspect; };
  const auto suspects = std::ranges::count_if(std::span{entries_}.first(size_), suspect);
  return widespread() || !latest_ ? 0 : std::max(static_cast<int>(suspects), 1);
}

// `size_` if there is no such entry.
std::size_t Suspects::index_of(Value value) const noexcept {
  const auto used = std::span{entries_}.first(size_);
  return std::ranges::find(used, value, &Entry::value) - used.begin();
}

bool Suspects::is_suspect(Value value) const noexcept {
  const std::size_t index = index_of(value);
  return index < size_ && entries_[index].strikes >= strikes_of_a_suspect;
}

bool Suspects::widespread() const noexcept { return spread_ >= widespread_at; }

}  // namespace seawall::engine
