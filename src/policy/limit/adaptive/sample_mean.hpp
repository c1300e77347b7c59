// The mean of some samples, and how far it can be trusted.
#pragma once

#include <algorithm>
#include <cmath>

namespace seawall::engine {

class SampleMean {
 public:
  void add(double sample) noexcept {
    ++count_;
    sum_ += sample;
    squares_ += sample * sample;
  }

  [[nodiscard]] int count() const noexcept { return count_; }
  /// Zero without samples.
  [[nodiscard]] double mean() const noexcept { return sum_ / std::max(count_, 1); }
  [[nodiscard]] double variance() const noexcept {
    return std::max(squares_ - sum_ * mean(), 0.0) / std::max(count_ - 1, 1);
  }
  /// The standard error. A few samples can look alike by chance, so `expected` variance counts as
  /// four samples more.
  [[nodiscard]] double error(double expected) const noexcept {
    const double pooled = (variance() * count_ + expected * 4) / (count_ + 4);
    return std::sqrt(pooled / std::max(count_, 1));
  }

 private:
  int count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace seawall::engine
