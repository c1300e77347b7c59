// The accounting: the attempts of one flow that the dependency may still be working on.
#pragma once

#include <cstdint>
#include <vector>

#include "base/time.hpp"

namespace seawall::engine {

/// A queue serves in order, so an answer proves that the attempts sent before it wait no longer.
/// That tells apart three things which a plain count of attempts in flight confuses:
///  - the *backlog*, which nothing has overtaken, may be queueing;
///  - an *abandoned* attempt, whose caller has left, may still be load until it is overtaken;
///  - a *long-running* attempt, overtaken long ago, is a long poll or the like, and is in no queue.
///
/// It allocates only when it holds more than ever before. Not thread-safe.
class FlowLoad {
 public:
  using Sequence = std::uint64_t;

  [[nodiscard]] Sequence send(TimePoint now);
  /// An answer that went through the dependency's queue. Attempts that were sent over `horizon`
  /// before this one become long-running.
  void answer(Sequence attempt, Duration horizon, TimePoint now) noexcept;
  /// Any other reply, which proves nothing about earlier attempts.
  void reply(Sequence attempt, TimePoint now) noexcept;
  void abandon(Sequence attempt) noexcept;
  /// Those abandoned that were sent by `time` are known to be in the queue no longer.
  void forget_abandoned(TimePoint time) noexcept;
  /// So much of the time without a reply was not the dependency's doing.
  void excuse_silence(Duration span, TimePoint now) noexcept;

  [[nodiscard]] int in_flight() const noexcept { return in_flight_; }
  /// All that the dependency may be working on.
  [[nodiscard]] int load() const noexcept { return in_flight_ + abandoned_; }
  /// The same without the long-running.
  [[nodiscard]] int queue_load() const noexcept { return load() - long_running_; }
  /// The attempts in flight that were sent before `time`, and those abandoned if that is asked.
  [[nodiscard]] int sent_before(TimePoint time, bool with_abandoned) const noexcept;

  [[nodiscard]] bool overtaken(Sequence attempt) const noexcept { return attempt < backlog_; }
  [[nodiscard]] bool oldest_in_flight(Sequence attempt) const noexcept;
  /// When the newest attempt that has been answered was sent.
  [[nodiscard]] TimePoint answered_through() const noexcept { return answered_through_; }
  /// When the oldest attempt of the backlog was sent, or `never`.
  [[nodiscard]] TimePoint backlog_since() const noexcept {
    return backlog_ < end_ ? at(backlog_).sent : never;
  }
  /// How many attempts have been sent since then.
  [[nodiscard]] int backlog() const noexcept { return static_cast<int>(end_ - backlog_); }
  /// Since when there has been a backlog of `tuning::stalled_attempts` and no reply, or `never`.
  [[nodiscard]] TimePoint silent_since() const noexcept;

 private:
  enum class State : std::uint8_t { in_flight, abandoned, ended };

  struct Record {
    TimePoint sent{};
    State state = State::ended;
  };

  [[nodiscard]] Record& at(Sequence attempt) noexcept {
    return ring_[attempt & (ring_.size() - 1)];
  }
  [[nodiscard]] const Record& at(Sequence attempt) const noexcept {
    return ring_[attempt & (ring_.size() - 1)];
  }
  void end(Sequence attempt, State state) noexcept;
  void drop_oldest() noexcept;
  void tidy() noexcept;

  /// Its size is a power of two. It holds [begin_, end_). What is in flight before that is
  /// long-running, and the backlog begins at `backlog_`.
  std::vector<Record> ring_;
  Sequence begin_ = 0;
  Sequence backlog_ = 0;
  Sequence end_ = 0;

  int in_flight_ = 0;
  int abandoned_ = 0;
  int long_running_ = 0;
  TimePoint answered_through_ = TimePoint::min();
  TimePoint last_reply_ = TimePoint::min();
};

}  // namespace seawall::engine
