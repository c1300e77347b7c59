// All that one simulated run is made of.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "rehearsal/simulator/episode.hpp"
#include "rehearsal/simulator/exchange.hpp"
#include "rehearsal/simulator/job.hpp"
#include "rehearsal/simulator/proxy.hpp"
#include "rehearsal/simulator/replica.hpp"
#include "rehearsal/simulator/source.hpp"
#include "rehearsal/simulator/stock.hpp"
#include "rehearsal/verdict/recording.hpp"

namespace seawall::rehearsal::simulator {

/// A service's replicas, and what they have in common.
struct Fleet {
  std::deque<Crew> crews{};
  std::deque<Replica> replicas{};
  std::optional<CacheTable> cache{};
  std::vector<std::vector<Link>> stages{};

  [[nodiscard]] int live() const;
};

/// The actors reach each other through its members. It acts itself at the end of each slice.
class World final : public Actor {
 public:
  World(const Scenario& played, const Variant& chosen, std::uint64_t seed);
  ~World() override;

  /// Runs until the next slice is over. Returns false, and runs on until every recorded request has
  /// ended, if that was the last. Throws `Swamped`.
  bool play_slice();

  [[nodiscard]] Link link(std::string_view caller, std::string_view zone, const Ask& ask);
  void revise_rates();

  // The load goes on past the end, unrecorded, or the last requests would find a system at ease.
  void offer(std::size_t traffic, Criticality criticality);
  void settle(Criticality criticality, Duration due, Ending ending);

  void act() override;

  const Scenario& scenario;
  const Variant& variant;
  Agenda agenda;
  engine::Random random;
  Recording recording;
  /// Where attempts are counted now.
  Slice* slice;
  std::vector<Fleet> fleets;
  std::deque<Episode> episodes;
  Proxies proxies;
  Stock<Job> jobs;
  Stock<Exchange> exchanges;

 private:
  void build_fleets();
  void link_calls();
  void label_guards();
  void schedule_end_of_slice();

  std::deque<Source> sources_;
  Slice overtime_;
  std::size_t slices_over_ = 0;
  std::uint64_t unsettled_ = 0;
};

}  // namespace seawall::rehearsal::simulator
