#include "replicas/replica_set.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <stdexcept>
#include <utility>

#include "replicas/balancer.hpp"

namespace seawall::engine {
namespace {

bool elsewhere(const EndpointOptions& endpoint, const GuardOptions& options) {
  return !options.zone.empty() && !endpoint.zone.empty() && endpoint.zone != options.zone;
}

bool reusable(const Replica& replica) { return !replica.listed && replica.in_flight.total() == 0; }

}  // namespace

void ReplicaSet::update(const auto& change) {
  std::unique_lock lock{mutex_};
  change();
  if (std::exchange(members_.changed, false)) {
    publish();
  }
  EventBuffer events = std::exchange(members_.events, {});
  lock.unlock();
  if (notify_) {
    events.deliver_to(notify_);
  }
}

ReplicaSet::Pick::Pick(ReplicaSet& set, Replica& replica, bool probe, unsigned shard) noexcept {
  InFlight::Part& counted_in = replica.in_flight.raise(shard);
  replica_ = {&replica, Release{&set, &counted_in, replica.generation, probe}};
}

void ReplicaSet::Pick::report(const ReplicaReport& report, TimePoint now) {
  if (replica_ == nullptr) {
    return;
  }
  Replica& replica = *replica_;
  Release& attempt = replica_.get_deleter();
  OutlierDetector& outliers = attempt.set->outliers_;
  replica.hidden_load.record(report, now);
  if (!outliers.enabled() || replica.generation != attempt.generation) {
    return;
  }
  // Another thread may change the replica before this one has the mutex.
  const auto unchanged = [&] { return replica.listed && replica.generation == attempt.generation; };
  if (replica.outlier()) {
    // An attempt that was dropped early has shown nothing. If it is a probe, release cancels it.
    if (report.outcome != Outcome::ignored || abandoned(report)) {
      attempt.set->update([&] {
        if (unchanged() && replica.outlier()) {
          outliers.review(replica, report, attempt.probe, now);
        }
      });
      attempt.probe = false;
    }
  } else if (const auto cause = outliers.record(replica, report, now);
             cause != EjectionCause::none) {
    attempt.set->update([&] {
      if (unchanged() && outliers.enabled()) {
        outliers.eject(replica, cause, now);
      }
    });
  }
}

ReplicaSet::ReplicaSet(std::function<void(Event)> notify) : notify_(std::move(notify)) {}

void ReplicaSet::configure(const GuardOptions& options, TimePoint now) {
  update([&] {
    const auto held = std::ranges::count_if(replicas_, [](auto& each) { return !reusable(*each); });
    if (options.endpoints.size() > ReplicaList::capacity ||
        held + options.endpoints.size() > std::numeric_limits<ReplicaId>::max()) {
      throw std::length_error("seawall: too many endpoints are listed or still in use");
    }
    members_.slow_start = options.slow_start;
    // With no replica in the guard's own zone there is nothing to prefer, so all count as local.
    const bool any_near = !std::ranges::all_of(
        options.endpoints, [&](const EndpointOptions& each) { return elsewhere(each, options); });
    std::vector<Replica*> members;
    std::map<std::string_view, Replica*> by_address;
    for (const auto& endpoint : options.endpoints) {
      const auto known = by_address_.extract(endpoint.address);
      Replica& replica = known ? *known.mapped() : add(endpoint.address, now);
      replica.zone = endpoint.zone;
      replica.locality =
          any_near && elsewhere(endpoint, options) ? Locality::remote : Locality::local;
      members.push_back(&replica);
      by_address.emplace(replica.address, &replica);
    }
    members_.replicas = std::move(members);
    const auto dropped = std::exchange(by_address_, std::move(by_address));
    outliers_.configure(options.ejection, now);
    health_.configure(options.health, now);
    // In this order, a chooser that finds a replica unlisted will not find it again.
    publish();
    for (const auto& [address, replica] : dropped) {
      replica->listed = false;
    }
  });
}

Replica& ReplicaSet::add(const std::string& address, TimePoint now) {
  const auto unused = std::ranges::find_if(replicas_, [](auto& each) { return reusable(*each); });
  const auto id = static_cast<ReplicaId>(unused - replicas_.begin());
  if (unused == replicas_.end()) {
    replicas_.push_back(std::make_unique<Replica>(id));
  }
  Replica& replica = *replicas_[id];
  replica.address = address;
  replica.status = OutlierStatus::normal;
  replica.hidden_load = {};
  replica.outlier_stats = {};
  replica.ejection = {};
  const bool joins_others = !members_.replicas.empty();
  replica.health = {.awaits_first_pass = joins_others};
  replica.drained = false;
  replica.slow_start.begin(now, joins_others ? members_.slow_start : 0s);
  replica.listed = true;
  return replica;
}

void ReplicaSet::publish() {
  publish(Locality::local);
  publish(Locality::remote);
  std::vector<Replica*> unhealthy;
  std::ranges::copy_if(members_.replicas, std::back_inserter(unhealthy), [](const Replica* each) {
    return !each->drained && (each->excluded() || each->outlier());
  });
  members_.unhealthy.assign(unhealthy);
  members_.single = members_.replicas.size() == 1;
  localities_in_use_ = static_cast<int>(std::ranges::count_if(
      members_.pools, [](const auto& each) { return each.rotation.size() > 0; }));
}

void ReplicaSet::publish(Locality locality) {
  const auto matching = [&](auto qualifies) {
    std::vector<Replica*> found;
    std::ranges::copy_if(members_.replicas, std::back_inserter(found), [&](const Replica* each) {
      return each->locality == locality && qualifies(*each);
    });
    return found;
  };
  const auto healthy = matching([](auto& each) { return !each.excluded() && !each.outlier(); });
  auto rotation = matching(
      [&](auto& each) { return !each.excluded() && (healthy.empty() || !each.ejected()); });
  if (rotation.empty()) {
    rotation = matching([](auto& each) { return !each.drained; });
  }
  if (rotation.empty()) {
    rotation = matching([](auto&) { return true; });
  }
  TimePoint next_probe = never;
  for (auto* outlier : matching([](auto& each) { return !each.excluded() && each.outlier(); })) {
    next_probe = std::min(next_probe, outlier->ejection.probe_at);
  }
  members_.pool(locality).rotation.assign(rotation);
  members_.pool(locality).healthy.assign(healthy);
  members_.pool(locality).next_probe = next_probe;
}

bool ReplicaSet::has_healthy(Locality locality, const Tried& tried, TimePoint now) {
  suspect_overdue(now);
  if (has_untried(members_.pool(locality).healthy, tried)) {
    return true;
  }
  if (now < members_.pool(locality).next_probe.get()) {
    return false;
  }
  const std::lock_guard lock{mutex_};
  return outliers_.due_for_probe(locality, tried, now) != nullptr;
}

bool ReplicaSet::has_another(const Tried& tried, TimePoint now) {
  return !empty() && (has_healthy(Locality::local, tried, now) ||
                      (zoned() && has_healthy(Locality::remote, tried, now)) ||
                      (tried.unreached() && has_untried(members_.unhealthy, tried)));
}

ReplicaSet::Pick ReplicaSet::choose(Locality locality, const Tried& tried, Random& random,
                                    TimePoint now, unsigned shard) {
  suspect_overdue(now);
  // The balancer reads the load of replicas that have rivals, so theirs is kept in one place.
  const bool single = members_.single;
  ReplicaMembership::Pool& from = members_.pool(locality);
  // A call that has failed once is not sent to an outlier while a healthy replica is untried.
  const bool healthy_only = !tried.empty() && has_untried(from.healthy, tried);
  if (!healthy_only && now >= from.next_probe.get()) {
    Pick probe;
    update([&] {
      if (Replica* replica = outliers_.begin_probe(locality, tried, now)) {
        probe = Pick{*this, *replica, true, 0};
      }
    });
    if (probe) {
      return probe;
    }
  }
  // Retries leave the turns alone, or a failing replica's turn would come round with every call.
  const auto turn = tried.empty() ? from.turn.get() : static_cast<std::uint32_t>(random.next());
  if (tried.empty() && !single) {
    from.turn = turn + 1;
  }
  while (from.rotation.size() > 0) {
    Replica* replica =
        choose_from(healthy_only ? from.healthy : from.rotation, tried, turn, random, now);
    if (replica == nullptr && tried.unreached()) {
      replica = choose_from(members_.unhealthy, tried, turn, random, now);
    }
    if (replica == nullptr) {
      replica = choose_from(from.healthy.size() > 0 ? from.healthy : from.rotation, {}, turn,
                            random, now);
    }
    if (replica != nullptr) {
      if (Pick pick{*this, *replica, false, single ? shard : 0}; replica->listed) {
        return pick;
      }
    }
  }
  return {};
}

ReplicaSet::Draining ReplicaSet::drain(std::string_view address, bool drained, TimePoint now) {
  Draining result = Draining::unknown_address;
  update([&] {
    const auto found = by_address_.find(address);
    if (found == by_address_.end()) {
      return;
    }
    Replica& replica = *found->second;
    const auto stays = [&](const Replica* each) { return each != &replica && !each->drained; };
    result = drained && std::ranges::none_of(members_.replicas, stays) ? Draining::last_replica
                                                                       : Draining::done;
    if (result == Draining::done && std::exchange(replica.drained, drained) != drained) {
      replica.slow_start.begin(now, members_.slow_start);
      members_.changed = true;
    }
  });
  return result;
}

std::vector<std::string> ReplicaSet::drained() {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> addresses;
  for (const Replica* replica : members_.replicas) {
    if (replica->drained) {
      addresses.push_back(replica->address);
    }
  }
  return addresses;
}

std::vector<EndpointStats> ReplicaSet::stats(TimePoint now) {
  suspect_overdue(now);
  const std::lock_guard lock{mutex_};
  std::vector<EndpointStats> all;
  all.reserve(members_.replicas.size());
  for (const Replica* replica : members_.replicas) {
    all.push_back({
        .address = replica->address,
        .zone = replica->zone,
        .in_flight = replica->in_flight.total(),
        .available = !replica->excluded() && !replica->ejected(),
        .phi = health_.phi(*replica, now),
        .outlier = replica->outlier(),
    });
  }
  return all;
}

void ReplicaSet::heartbeat(std::string_view address, TimePoint now) {
  update([&] {
    if (const auto found = by_address_.find(address); found != by_address_.end()) {
      health_.heartbeat(*found->second, now);
    }
  });
}

void ReplicaSet::observer_alive(TimePoint now) {
  update([&] { health_.observer_alive(now); });
}

void ReplicaSet::suspect_overdue(TimePoint now) {
  if (health_.any_overdue(now)) {
    update([&] { health_.suspect_overdue(now); });
  }
}

void ReplicaSet::cancel_probe(Replica& replica, std::uint32_t generation) noexcept {
  const std::lock_guard lock{mutex_};
  if (replica.generation == generation) {
    outliers_.cancel_probe(replica);
  }
}

}  // namespace seawall::engine
