#include "policy/limit/adaptive/flow_load.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {
namespace {

constexpr std::size_t first_ring_size = 16;
/// 1 MiB. Past it, the oldest attempt is taken for long-running.
constexpr std::size_t largest_ring_size = 65'536;

}  // namespace

FlowLoad::Sequence FlowLoad::send(TimePoint now) {
  if (end_ - begin_ == largest_ring_size) {
    drop_oldest();
    tidy();
  } else if (end_ - begin_ == ring_.size()) {
    std::vector<Record> larger(std::max(first_ring_size, 2 * ring_.size()));
    for (Sequence attempt = begin_; attempt < end_; ++attempt) {
      larger[attempt % larger.size()] = at(attempt);
    }
    ring_.swap(larger);
  }
  at(end_) = {.sent = now, .state = State::in_flight};
  ++in_flight_;
  return end_++;
}

void FlowLoad::answer(Sequence attempt, Duration horizon, TimePoint now) noexcept {
  if (attempt >= backlog_) {
    answered_through_ = at(attempt).sent;
    for (; backlog_ < attempt; ++backlog_) {
      if (Record& record = at(backlog_); record.state == State::abandoned) {
        record.state = State::ended;
        --abandoned_;
      }
    }
  }
  reply(attempt, now);
  while (begin_ < backlog_ && between(at(begin_).sent, answered_through_) > horizon) {
    drop_oldest();
  }
  tidy();
}

void FlowLoad::reply(Sequence attempt, TimePoint now) noexcept {
  last_reply_ = now;
  end(attempt, State::ended);
}

void FlowLoad::abandon(Sequence attempt) noexcept {
  end(attempt, overtaken(attempt) ? State::ended : State::abandoned);
}

void FlowLoad::forget_abandoned(TimePoint time) noexcept {
  while (backlog_ < end_ && at(backlog_).state == State::abandoned && at(backlog_).sent <= time) {
    at(backlog_).state = State::ended;
    --abandoned_;
    tidy();
  }
}

void FlowLoad::excuse_silence(Duration span, TimePoint now) noexcept {
  if (const TimePoint since = silent_since(); since != never) {
    last_reply_ = std::min(after(since, span), now);
  }
}

int FlowLoad::sent_before(TimePoint time, bool with_abandoned) const noexcept {
  int count = long_running_;
  for (Sequence attempt = begin_; attempt < end_ && at(attempt).sent < time; ++attempt) {
    count += at(attempt).state == State::in_flight ||
                     (with_abandoned && at(attempt).state == State::abandoned)
                 ? 1
                 : 0;
  }
  return count;
}

bool FlowLoad::oldest_in_flight(Sequence attempt) const noexcept {
  while (attempt > begin_ && at(attempt - 1).state != State::in_flight) {
    --attempt;
  }
  return attempt <= begin_;
}

TimePoint FlowLoad::silent_since() const noexcept {
  if (std::min(backlog(), queue_load()) < tuning::stalled_attempts) {
    return never;
  }
  return std::max(last_reply_, at(backlog_ + tuning::stalled_attempts - 1).sent);
}

void FlowLoad::end(Sequence attempt, State state) noexcept {
  --in_flight_;
  if (attempt < begin_) {
    --long_running_;
  } else {
    SEAWALL_DEBUG_CHECK(attempt < end_ && at(attempt).state == State::in_flight);
    at(attempt).state = state;
    abandoned_ += state == State::abandoned ? 1 : 0;
    tidy();
  }
  SEAWALL_DEBUG_CHECK(long_running_ >= 0 && long_running_ <= in_flight_);
}

void FlowLoad::drop_oldest() noexcept {
  const State state = at(begin_++).state;
  long_running_ += state == State::in_flight ? 1 : 0;
  abandoned_ -= state == State::abandoned ? 1 : 0;
}

void FlowLoad::tidy() noexcept {
  while (begin_ < end_ && at(begin_).state == State::ended) {
    ++begin_;
  }
  backlog_ = std::max(backlog_, begin_);
  while (backlog_ < end_ && at(backlog_).state == State::ended) {
    ++backlog_;
  }
}

}  // namespace seawall::engine
