#include "rehearsal/simulator/replica.hpp"

#include <algorithm>

#include "rehearsal/simulator/world.hpp"

namespace seawall::rehearsal::simulator {

void Crew::assign(Job& job) {
  if (busy()) {
    queue_.push_back(&job);
  } else {
    --idle_;
    job.work();
  }
}

void Crew::release_worker() {
  while (!queue_.empty()) {
    Job& job = *queue_.front();
    queue_.pop_front();
    if (job.wanted() || !job.replica().model().drops_abandoned) {
      job.work();
      return;
    }
    job.answer({.status = 503});
  }
  ++idle_;
}

void Crew::drop_jobs_of(const Replica& replica) {
  std::erase_if(queue_, [&replica](const Job* job) { return &job->replica() == &replica; });
}

Replica::Replica(World& world, std::size_t service, Crew& crew)
    : world_(world), service_(service), model_(world.scenario.services[service]), crew_(crew) {}

Mishap Replica::strike(Hits hits) {
  Mishap mishap{.blow = reachable() ? Mishap::Blow::none : Mishap::Blow::black_hole};
  for (Affliction* affliction : afflictions) {
    if (world_.random.chance(affliction->share.fraction())) {
      affliction->hits += hits == Hits::counted ? 1 : 0;
      mishap.add(*affliction->fault, world_.random);
    }
  }
  return mishap;
}

HealthReply Replica::check_health() {
  const Mishap mishap = strike(Hits::uncounted);
  if (mishap.blow == Mishap::Blow::black_hole) {
    return {.healthy = false, .after = engine::forever};
  }
  return {.healthy = running() && !paused() && mishap.blow == Mishap::Blow::none,
          .after = mishap.delay_in + mishap.delay_out};
}

Duration Replica::age() const {
  return restarted_ ? world_.agenda.now() - *restarted_ : engine::forever;
}

void Replica::take_on(Job& job) {
  job.seat = held_.size();
  held_.push_back(&job);
  if (model_.crash && held() > model_.crash->beyond) {
    kill();
    world_.agenda.set_in(*this, model_.crash->restart_after);
  } else {
    crew_.assign(job);
  }
}

void Replica::let_go(Job& job) {
  held_[job.seat] = held_.back();
  held_[job.seat]->seat = job.seat;
  held_.pop_back();
}

void Replica::kill() {
  ++deaths_;
  crew_.drop_jobs_of(*this);
  while (!held_.empty()) {
    held_.back()->perish();
  }
  world_.revise_rates();
}

void Replica::restart() {
  if (--deaths_ == 0) {
    restarted_ = world_.agenda.now();
  }
  world_.revise_rates();
}

void Replica::pause() {
  if (pauses_++ == 0) {
    std::ranges::for_each(held_, &Job::freeze);
  }
}

void Replica::resume() {
  if (--pauses_ == 0) {
    std::ranges::for_each(held_, &Job::thaw);
  }
}

void Replica::cut_off() {
  ++cuts_;
  world_.revise_rates();
}

void Replica::reconnect() {
  --cuts_;
  world_.revise_rates();
}

}  // namespace seawall::rehearsal::simulator
