// Replicas of finite capacity and their impatient callers, in virtual time.
#pragma once

#include <cmath>
#include <map>
#include <numbers>
#include <ostream>
#include <set>

#include "replicas/fleet.hpp"

namespace seawall::engine {

struct Shape {
  int replicas = 4;
  int workers = 16;
  Duration service = 20ms;
  /// The log-normal spread of the work.
  double sigma = 0.5;
  std::uint64_t seed = 0;

  static Shape drawn(std::uint64_t seed) {
    Random random{seed};
    const auto from = [&](double low, double high) {
      return low * std::pow(high / low, random.fraction());
    };
    return {static_cast<int>(from(4, 13)), static_cast<int>(from(4, 65)),
            from_seconds(from(0.002, 0.2)), from(0.1, 1), seed};
  }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    return out << shape.replicas << " x " << shape.workers << " workers at "
               << in_seconds(shape.service) << " s, sigma " << shape.sigma << ", seed "
               << shape.seed;
  }
};

/// Calls arrive at random, and are sent again only if their connection is refused.
class Workload : public Fleet {
 public:
  /// Workers behind an endless queue, which finish a job even if its caller has left.
  struct Server {
    double slowdown = 1;
    bool down = false;
    bool failing = false;
    std::multiset<TimePoint> free_at;
    int attempts = 0;
  };

  explicit Workload(const Shape& shape, GuardOptions options = {})
      : Fleet(shape.replicas, std::move(options)),
        servers(shape.replicas),
        patience(25 * shape.service),
        shape_(shape) {
    random = Random{shape.seed};
    for (auto& server : servers) {
      for (int i = 0; i < shape.workers; ++i) {
        server.free_at.insert(now);
      }
    }
  }

  /// Offers `load` times the whole fleet's capacity for `span`.
  void run(double load, Duration span) {
    const double gaps_per_service = load * shape_.replicas * shape_.workers;
    for (const TimePoint end = now + span; now < end;) {
      advance_to(now + scaled(shape_.service, -std::log1p(-random.fraction()) / gaps_per_service));
      ++calls;
      send();
    }
  }

  [[nodiscard]] double loss() const { return static_cast<double>(lost) / calls; }

  std::vector<Server> servers;
  /// Callers hang up after this long.
  Duration patience;
  /// The share of calls that wait `long_wait` without a worker, and whether they have their own
  /// route.
  double long_share = 0;
  Duration long_wait = 10s;
  bool long_route = false;
  int calls = 0;
  int lost = 0;

 private:
  struct Attempt {
    ReplicaSet::Pick pick;
    ReplicaReport report;
    std::size_t route;
  };

  void send() {
    Tried tried;
    for (int attempt = 0; attempt < 3; ++attempt) {
      auto pick = choose(tried);
      if (!servers[pick.id()].down) {
        start(std::move(pick));
        return;
      }
      pick.report({.outcome = Outcome::not_sent}, now);
      tried.add(pick.id());
    }
    ++lost;
  }

  void start(ReplicaSet::Pick pick) {
    Server& server = servers[pick.id()];
    ++server.attempts;
    const bool is_long = random.chance(long_share);
    ReplicaReport report = unavailable;
    if (!server.failing) {
      const Duration latency = is_long ? long_wait : work(server);
      report = {latency <= patience ? Outcome::success : Outcome::timeout, false,
                std::min(latency, patience)};
    }
    const std::size_t route = is_long && long_route ? 1 : 0;
    pending_.emplace(now + report.latency, Attempt{std::move(pick), report, route});
  }

  Duration work(Server& server) {
    const double normal = std::sqrt(-2 * std::log1p(-random.fraction())) *
                          std::cos(2 * std::numbers::pi * random.fraction());
    const double cost = std::exp(shape_.sigma * (normal - shape_.sigma / 2)) * server.slowdown;
    auto worker = server.free_at.extract(server.free_at.begin());
    const TimePoint done = std::max(now, worker.value()) + scaled(shape_.service, cost);
    worker.value() = done;
    server.free_at.insert(std::move(worker));
    return done - now;
  }

  void advance_to(TimePoint time) {
    while (!pending_.empty() && pending_.begin()->first <= time) {
      auto ended = pending_.extract(pending_.begin());
      auto& [pick, report, route] = ended.mapped();
      Duration& typical = typical_.at(route);
      now = ended.key();
      report.typical = typical;
      pick.report(report, now);
      if (report.outcome == Outcome::success) {
        typical += (report.latency - typical) / (typical > 0s ? 64 : 1);
      } else {
        ++lost;
      }
    }
    now = time;
  }

  Shape shape_;
  std::array<Duration, 2> typical_{};
  std::multimap<TimePoint, Attempt> pending_;
};

}  // namespace seawall::engine
