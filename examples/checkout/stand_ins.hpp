// The thirty services of scenarios/checkout.yaml, inside this process.
#pragma once

#include <algorithm>
#include <array>
#include <random>
#include <string_view>

#include <seawall/context.hpp>
#include <seawall/outcome.hpp>

#include "agenda.hpp"

namespace checkout {

using seawall::Outcome;

struct Reply {
  Outcome outcome = Outcome::transient;
};

/// When coupons are slow.
struct Outage {
  TimePoint begins;
  TimePoint ends;
};

/// Each service works for about 20 ms, and fails one attempt in a thousand. For one thread.
class StandIns {
 public:
  explicit StandIns(Outage outage) : outage_(outage) {
    std::lognormal_distribution<float> factor{-spread * spread / 2, spread};
    std::ranges::generate(factors_, [&] { return factor(random_); });
  }

  [[nodiscard]] Agenda& agenda() { return agenda_; }
  [[nodiscard]] std::mt19937_64& random() { return random_; }

  /// A time with this mean and a log-normal spread.
  [[nodiscard]] Duration work(Duration mean) {
    return std::chrono::duration_cast<Duration>(mean * factors_[random_() % factors_.size()]);
  }

  /// As an asynchronous client would, gives the reply, or a timeout when the attempt's time is up.
  asio::awaitable<Reply> ask(std::string_view service, const seawall::Attempt& attempt) {
    const TimePoint sent = now();
    const bool slow = service == "coupons" && sent >= outage_.begins && sent < outage_.ends;
    const Duration taken = work(20ms) + (slow ? 4980ms : 0ms);
    if (taken > attempt.timeout()) {
      return agenda_.at(sent + attempt.timeout(), Reply{Outcome::timeout});
    }
    return agenda_.at(sent + taken,
                      Reply{random_() % 1000 == 0 ? Outcome::transient : Outcome::success});
  }

 private:
  static constexpr float spread = 0.3F;

  Outage outage_;
  Agenda agenda_;
  std::mt19937_64 random_{std::random_device{}()};
  /// Drawn beforehand, to leave the processor to the guards.
  std::array<float, 8192> factors_{};
};

}  // namespace checkout
