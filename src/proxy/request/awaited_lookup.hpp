// An attempt that reached no replica, whose failure waits for DNS to name another.
#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "guard/step.hpp"
#include "http/stream.hpp"
#include "proxy/upstream/lookup_rounds.hpp"

namespace seawall::proxy {

class AwaitedLookup {
 public:
  /// Requests the lookup.
  AwaitedLookup(engine::AttemptId failed, http::StreamError why,
                std::shared_ptr<LookupRounds> rounds, TimePoint now)
      : attempt(failed),
        failure(why),
        rounds_(std::move(rounds)),
        round_(rounds_->request()),
        until_(now + longest_wait) {}

  [[nodiscard]] bool over(TimePoint now) const {
    return now >= until_ || rounds_->has_ended(round_);
  }

  const engine::AttemptId attempt;
  const http::StreamError failure;

 private:
  /// Covers the pause between two rounds and a healthy resolver's answer, but not a sick one's.
  static constexpr std::chrono::milliseconds longest_wait{300};

  std::shared_ptr<LookupRounds> rounds_;
  LookupRounds::Round round_;
  TimePoint until_;
};

}  // namespace seawall::proxy
