// One attempt, as the network and the service see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "guard/step.hpp"
#include "rehearsal/scenario/behaviour.hpp"
#include "rehearsal/simulator/agenda.hpp"
#include "rehearsal/simulator/messages.hpp"

namespace seawall::rehearsal::simulator {

class Exchange;
struct Link;
class Replica;
class World;

///     arriving --> queued --> working --> calling --> returning
///
/// It goes on when its caller leaves, which is how abandoned work comes to waste capacity.
class Job final : public Actor {
 public:
  explicit Job(World& world) : world_(world) {}

  /// The caller will `hear` of it as `leg`, if it waits. Null if a fault has swallowed it.
  [[nodiscard]] static Job* send(World& world, Exchange& caller, engine::AttemptId leg,
                                 Replica& replica, const Terms& terms);
  void abandon() { caller_ = nullptr; }
  [[nodiscard]] bool wanted() const { return caller_ != nullptr; }
  [[nodiscard]] Replica& replica() const { return *replica_; }

  // For its replica.
  void work();
  void answer(const Reply& reply);
  void perish();
  void freeze();
  void thaw();

  /// A call of the present stage has ended.
  void call_ended(const Link& link, const Reply& reply);

  void act() override;

  /// Its place among those that its replica holds.
  std::size_t seat = 0;

 private:
  enum class Phase : std::uint8_t { arriving, queued, working, calling, returning };

  void travel(Duration extra);
  void arrive();
  void finish_work();
  void begin_stage();
  void go_on_in(Duration span);
  void release_worker();
  void send_back(const Reply& reply);

  World& world_;
  Exchange* caller_ = nullptr;
  Replica* replica_ = nullptr;
  engine::AttemptId leg_ = 0;
  Phase phase_ = Phase::arriving;
  bool has_worker_ = false;
  double cost_ = 1;
  Terms terms_;
  Mishap mishap_;
  Reply reply_;
  /// While its replica is paused: the time that it still had to go.
  std::optional<Duration> frozen_;
  std::uint32_t cache_key_ = 0;
  /// Stages begun so far, and the calls of the last. Those that have ended may serve others by now.
  std::size_t stages_ = 0;
  std::vector<Exchange*> calls_;
  std::size_t calls_left_ = 0;
};

}  // namespace seawall::rehearsal::simulator
