// One process of a modelled service: what it holds, and whether it is running.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "rehearsal/scenario/behaviour.hpp"
#include "rehearsal/simulator/agenda.hpp"
#include "rehearsal/simulator/messages.hpp"

namespace seawall::rehearsal::simulator {

class Job;
class Replica;
class World;

/// Workers and their queue, which replicas of several services may share.
class Crew {
 public:
  explicit Crew(const Service& service) : idle_(service.workers), room_(service.queue) {}

  [[nodiscard]] bool busy() const { return idle_ == 0; }
  [[nodiscard]] bool full() const { return busy() && queue_.size() >= room_; }

  /// Starts the job now, or when its turn comes.
  void assign(Job& job);
  void release_worker();
  /// Forgets the queued jobs of a replica that has died.
  void drop_jobs_of(const Replica& replica);

 private:
  int idle_;
  std::size_t room_;
  std::deque<Job*> queue_;
};

/// A fault that picks attempts, while it is on.
struct Affliction {
  const Fault* fault = nullptr;
  Ratio share{};
  std::uint64_t hits = 0;
};

/// It acts to restart after a crash.
class Replica final : public Actor {
 public:
  Replica(World& world, std::size_t service, Crew& crew);

  [[nodiscard]] std::size_t service() const { return service_; }
  [[nodiscard]] const Service& model() const { return model_; }
  [[nodiscard]] Crew& crew() const { return crew_; }

  [[nodiscard]] bool running() const { return deaths_ == 0; }
  [[nodiscard]] bool reachable() const { return cuts_ == 0; }
  [[nodiscard]] bool live() const { return running() && reachable(); }
  [[nodiscard]] bool paused() const { return pauses_ > 0; }
  enum class Hits : std::uint8_t { counted, uncounted };
  /// What the faults that are on do to one attempt.
  [[nodiscard]] Mishap strike(Hits hits);
  /// A check does not wait behind requests, so only a fault fails or delays it.
  [[nodiscard]] HealthReply check_health();

  [[nodiscard]] int held() const { return static_cast<int>(held_.size()); }
  /// Since its last restart; `forever` if it has had none.
  [[nodiscard]] Duration age() const;

  /// Takes the job on, unless that is one too many and the replica crashes with all that it holds.
  void take_on(Job& job);
  void let_go(Job& job);

  // Faults may overlap, so each of these is undone only by as many of its opposite.
  void kill();
  void restart();
  void pause();
  void resume();
  void cut_off();
  void reconnect();

  void act() override { restart(); }

  std::vector<Affliction*> afflictions;

 private:
  World& world_;
  std::size_t service_;
  const Service& model_;
  Crew& crew_;
  std::vector<Job*> held_;
  int deaths_ = 0;
  int pauses_ = 0;
  int cuts_ = 0;
  std::optional<TimePoint> restarted_;
};

}  // namespace seawall::rehearsal::simulator
