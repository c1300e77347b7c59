#include "rehearsal/simulator/world.hpp"

#include <algorithm>

namespace seawall::rehearsal::simulator {

int Fleet::live() const {
  return static_cast<int>(std::ranges::count_if(replicas, &Replica::live));
}

World::World(const Scenario& played, const Variant& chosen, std::uint64_t seed)
    : scenario(played),
      variant(chosen),
      random(seed),
      recording(played),
      slice(&recording.slices.front()),
      fleets(played.services.size()),
      overtime_(*slice) {
  for (std::size_t traffic = 0; traffic < scenario.load.size(); ++traffic) {
    sources_.emplace_back(*this, traffic);
  }
  build_fleets();
  link_calls();
  label_guards();
  for (std::size_t fault = 0; fault < scenario.faults.size(); ++fault) {
    episodes.emplace_back(*this, fault);
  }
  revise_rates();
  schedule_end_of_slice();
}

World::~World() { std::ranges::for_each(exchanges.all(), &Exchange::shut_down); }

void World::build_fleets() {
  for (std::size_t service = 0; service < fleets.size(); ++service) {
    const Service& model = scenario.services[service];
    fleets[service].crews.resize(model.workers_of ? 0 : model.replicas.size(), Crew{model});
    if (model.cache) {
      fleets[service].cache.emplace(*model.cache, random);
    }
  }
  for (std::size_t service = 0; service < fleets.size(); ++service) {
    for (Crew& crew : fleets[scenario.services[service].workers_of.value_or(service)].crews) {
      fleets[service].replicas.emplace_back(*this, service, crew);
    }
  }
}

void World::link_calls() {
  for (std::size_t service = 0; service < fleets.size(); ++service) {
    const Service& model = scenario.services[service];
    for (const Stage& stage : model.calls) {
      std::vector<Link>& links = fleets[service].stages.emplace_back();
      for (const ServiceCall& call : stage) {
        Link& made = links.emplace_back(link(model.name, "", call.ask));
        made.optional = call.optional;
        made.attempts = made.route != nullptr ? 1 : made.attempts;
      }
    }
  }
}

Link World::link(std::string_view caller, std::string_view zone, const Ask& ask) {
  Route* route = proxies.route_for(*this, caller, ask);
  return {.ask = ask,
          .route = route,
          .repeatable = route != nullptr && route->may_repeat(ask.method),
          .attempts = ask.attempts,
          .rotation = Rotation{scenario.services[ask.service], zone},
          .remembers = ask.method == "GET"};
}

void World::label_guards() {
  for (const auto& [place, upstream] : proxies.upstreams()) {
    recording.guards.push_back(label_of(variant, place.first, upstream.settings().guard.name));
  }
}

void World::revise_rates() { std::ranges::for_each(sources_, &Source::revise_rate); }

void World::offer(std::size_t traffic, Criticality criticality) {
  if (agenda.elapsed() < scenario.duration) {
    recording.offer(traffic, criticality, agenda.elapsed());
    ++unsettled_;
  }
}

void World::settle(Criticality criticality, Duration due, Ending ending) {
  if (due < scenario.duration) {
    recording.settle(criticality, due, ending, agenda.elapsed());
    --unsettled_;
  }
}

void World::schedule_end_of_slice() {
  const Duration end = recording.width * Duration::rep(slices_over_ + 1);
  agenda.set(*this, Agenda::moment(std::min(end, scenario.duration)));
}

void World::act() {
  for (const auto& [place, upstream] : proxies.upstreams()) {
    const Stats stats = upstream.dependency()->stats(agenda.now());
    slice->guards.push_back(
        {.limit = stats.limit, .in_flight = stats.in_flight, .breaker = stats.breaker});
  }
  if (++slices_over_ < recording.slices.size()) {
    slice = &recording.slices[slices_over_];
    schedule_end_of_slice();
  } else {
    slice = &overtime_;
  }
}

bool World::play_slice() {
  for (const Slice* current = slice; slice == current;) {
    agenda.advance();
  }
  if (slice != &overtime_) {
    return true;
  }
  // A fault's last step may be due at the very end too.
  const auto is_due = [](const Episode& episode) { return Agenda::due(episode) != engine::never; };
  while (unsettled_ > 0 || std::ranges::any_of(episodes, is_due)) {
    agenda.advance();
  }
  return false;
}

}  // namespace seawall::rehearsal::simulator
