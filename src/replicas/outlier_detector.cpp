#include "replicas/outlier_detector.hpp"

#include <algorithm>
#include <cmath>

#include "base/check.hpp"

namespace seawall::engine {
namespace {

constexpr std::size_t most_peers = 8;
/// A probe that has no answer after this long, as with a long poll, no longer delays the next.
constexpr Duration outlier_probe_timeout = 30s;
/// The remembered ejection time halves in this many times `base` of good health.
constexpr double half_life = 10;

std::string_view describe(EjectionCause cause) {
  if (cause == EjectionCause::error_rate) {
    return "error rate";
  }
  return cause == EjectionCause::slowness ? "slow" : "failures";
}

bool shows_recovery(const ReplicaReport& report, EjectionCause cause) {
  const bool still_slow = cause == EjectionCause::slowness && far_slower_than_usual(report);
  return report.outcome == Outcome::overload || (served(report) && !still_slow);
}

}  // namespace

void OutlierDetector::configure(const EjectionOptions& options, TimePoint now) {
  options_ = options;
  failures_to_eject_ = options.enabled ? options.failures : 0;
  const auto count = static_cast<double>(members_.replicas.size());
  // The margin keeps a third of three from rounding down to none.
  const double allowed = std::min(count * options.max_ejected.fraction() + 1e-9, count - 1);
  ejections_left_ = allowed > 0 ? static_cast<int>(allowed) : 0;
  ejections_left_ -= static_cast<int>(std::ranges::count_if(members_.replicas, &Replica::ejected));
  for (Replica* replica : members_.replicas) {
    if ((replica->ejected() && ejections_left_ < 0) || (replica->outlier() && !options.enabled)) {
      restore(*replica, now);
    }
  }
  SEAWALL_CHECK(ejections_left_ >= 0);
}

EjectionCause OutlierDetector::compare_with_peers(const Replica& replica, EjectionCause suspected,
                                                  int run, TimePoint now) const {
  const ReplicaList& healthy = members_.pool(replica.locality).healthy;
  const std::uint32_t size = healthy.size();
  std::array<const OutlierStats*, most_peers> peers{};
  std::size_t found = 0;
  // A stride spreads the sample, since neighbours in the list often share a rack and fail together.
  const std::uint32_t stride = std::max<std::uint32_t>(size / (most_peers + 1), 1);
  for (std::uint32_t i = 0; i < size && found < most_peers; i += stride) {
    if (const Replica& peer = healthy[(replica.id + i) % size]; &peer != &replica) {
      peers[found++] = &peer.outlier_stats;
    }
  }
  return replica.outlier_stats.confirm(suspected, {peers.data(), found}, run, now);
}

void OutlierDetector::review(Replica& replica, const ReplicaReport& report, bool probe,
                             TimePoint now) {
  const bool cap_has_room = replica.status == OutlierStatus::ejection_capped && ejections_left_ > 0;
  if (shows_recovery(report, replica.ejection.cause)) {
    restore(replica, now);
  } else if (probe || cap_has_room) {
    eject(replica, replica.ejection.cause, now);
  }
}

Duration OutlierDetector::next_length(const Replica& replica, TimePoint now) const {
  Duration last = replica.ejection.length;
  if (!replica.outlier()) {
    const double healthy = in_seconds(between(replica.ejection.restored_at, now));
    last = scaled(last, std::exp2(-std::floor(healthy / (half_life * in_seconds(options_.base)))));
  }
  // The length doubles only if a peer is doing well, so that a general outage ends promptly.
  const bool alone = std::ranges::any_of(members_.replicas, [&](const Replica* peer) {
    return peer != &replica && peer->locality == replica.locality.get() && !peer->excluded() &&
           !peer->outlier() && peer->outlier_stats.doing_well();
  });
  return std::max<Duration>(options_.base,
                            std::min<Duration>(alone ? scaled(last, 2) : last, options_.cap));
}

void OutlierDetector::eject(Replica& replica, EjectionCause cause, TimePoint now) {
  SEAWALL_CHECK(cause != EjectionCause::none);
  Ejection& ejection = replica.ejection;
  ejection.cause = cause;
  ejection.skip_slow_start = false;
  if (!replica.ejected() && ejections_left_ <= 0) {
    ejection.probe_at = after(now, options_.base);
    set_status(replica, OutlierStatus::ejection_capped);
    return;
  }
  ejection.length = next_length(replica, now);
  ejection.probe_at = after(now, ejection.length);
  set_status(replica, OutlierStatus::ejected);
  members_.announce(replica, {.kind = EventKind::endpoint_ejected,
                              .at = now,
                              .cause = describe(cause),
                              .wait = ejection.length});
}

void OutlierDetector::restore(Replica& replica, TimePoint now) {
  SEAWALL_CHECK(replica.outlier());
  // When the first replica recovers from a general outage, the others are probed at once.
  if (members_.pool(replica.locality).healthy.size() == 0) {
    for (Replica* peer : members_.replicas) {
      if (peer->locality == replica.locality.get() && peer->outlier()) {
        peer->ejection.probe_at = std::min(peer->ejection.probe_at, now);
        peer->ejection.skip_slow_start = true;
      }
    }
  }
  if (replica.ejected()) {
    replica.hidden_load = {};
    replica.slow_start.begin(now, replica.ejection.skip_slow_start ? 0s : members_.slow_start);
    if (!replica.health.suspected) {
      members_.announce(replica, {.kind = EventKind::endpoint_restored, .at = now});
    }
  }
  replica.outlier_stats = {};
  replica.ejection.restored_at = now;
  set_status(replica, OutlierStatus::normal);
}

void OutlierDetector::set_status(Replica& replica, OutlierStatus status) {
  SEAWALL_CHECK(replica.listed);
  ejections_left_ += static_cast<int>(replica.ejected());
  ejections_left_ -= static_cast<int>(status == OutlierStatus::ejected);
  if (replica.status != status) {
    replica.status = status;
    replica.generation = replica.generation + 1;
  }
  members_.changed = true;
}

Replica* OutlierDetector::due_for_probe(Locality locality, const Tried& tried,
                                        TimePoint now) const {
  const auto due = std::ranges::find_if(members_.replicas, [&](const Replica* each) {
    return each->outlier() && each->locality == locality && !each->excluded() &&
           each->ejection.probe_at <= now && !tried.contains(each->id);
  });
  return due == members_.replicas.end() ? nullptr : *due;
}

Replica* OutlierDetector::begin_probe(Locality locality, const Tried& tried, TimePoint now) {
  Replica* replica = due_for_probe(locality, tried, now);
  if (replica != nullptr) {
    replica->ejection.probe_at = after(now, outlier_probe_timeout);
  }
  members_.changed = true;
  return replica;
}

void OutlierDetector::cancel_probe(Replica& replica) noexcept {
  replica.ejection.probe_at = TimePoint::min();
  members_.pool(replica.locality).next_probe = TimePoint::min();
}

}  // namespace seawall::engine
