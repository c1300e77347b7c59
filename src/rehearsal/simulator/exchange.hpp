// One call, as its caller sees it: the engine's driver in virtual time.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "guard/call.hpp"
#include "rehearsal/scenario/behaviour.hpp"
#include "rehearsal/simulator/agenda.hpp"
#include "rehearsal/simulator/messages.hpp"

namespace seawall::rehearsal::simulator {

class Job;
class Route;
class World;

/// The way that an `Ask` takes in one variant.
struct Link {
  const Ask& ask;
  /// Null if it goes straight to the service.
  Route* route = nullptr;
  bool repeatable = false;
  bool optional = false;
  /// Of the caller's own loop.
  int attempts = 1;
  Rotation rotation;
  /// Whether `fallback.stale` could stand in for it. All its requests are for the same resource.
  bool remembers = false;
  std::optional<TimePoint> last_answered{};
};

/// Each round of the caller's own loop is one `engine::Call` or, with no guard, one attempt.
class Exchange final : public Actor, private engine::WakerSource, private engine::Waker {
 public:
  explicit Exchange(World& world) : world_(world) {}

  /// For a request of the load, whose ending is recorded.
  void begin(Link& link, const Terms& terms);
  /// For a service's call, whose ending `job` is told of, perhaps at once.
  void begin_for(Job& job, Link& link, const Terms& terms);
  /// Ends it, and tells nobody.
  void hang_up();
  /// Lets go of the engine, which may wake other exchanges. For the end of a run.
  void shut_down() { call_.reset(); }

  [[nodiscard]] bool is_for(const Job& job) const { return job_ == &job; }
  [[nodiscard]] const Link& link() const { return *link_; }

  /// A reply is on its way. This fetches meanwhile the memory that hearing it will touch.
  void expect_reply() const;
  void hear(engine::AttemptId leg, const Reply& reply);
  /// No reply will ever come on this leg.
  void lose(engine::AttemptId leg) { legs_[leg] = nullptr; }

  void act() override;

 private:
  std::shared_ptr<engine::Waker> waker() override;
  void wake() noexcept override;

  void start(Link& link, const Terms& terms);
  void begin_round();
  void drive();
  void conclude();
  void send(engine::AttemptId leg);
  void send_unguarded(engine::AttemptId leg, const Terms& terms);
  void cut(engine::AttemptId leg);
  void leave();
  /// With no reply, the caller's patience ran out.
  void end_round(const std::optional<Reply>& reply);

  World& world_;
  Link* link_ = nullptr;
  /// Null for a request of the load, and once it has ended.
  Job* job_ = nullptr;
  Terms terms_;
  Duration due_{};
  int rounds_ = 0;
  bool backing_off_ = false;
  TimePoint gives_up_at_{};
  Reply last_reply_;
  std::array<Job*, engine::max_parallel_attempts> legs_{};
  std::optional<engine::Call> call_;
};

}  // namespace seawall::rehearsal::simulator
