#include "proxy/resources/worker_load.hpp"

#include <cmath>

namespace seawall::proxy {
namespace {

/// A smaller difference in the share of time that workers are busy is noise.
constexpr double busy_step = 0.1;

/// The share is up to a period old, and a burst would all go to the worker that was least busy
/// then. So a connection that has come since counts as an average one, and one that has left takes
/// its part with it.
double expected_share(const WorkerReading& worker, double of_average_connection) {
  const auto now = static_cast<double>(worker.connections);
  const auto then = static_cast<double>(worker.connections_then);
  return now < then ? worker.busy_share * now / then
                    : worker.busy_share + (now - then) * of_average_connection;
}

}  // namespace

std::size_t least_busy(std::span<const WorkerReading> workers, std::size_t turn) {
  double busy = 0;
  double connections = 0;
  for (const WorkerReading& worker : workers) {
    busy += worker.busy_share;
    connections += static_cast<double>(worker.connections_then);
  }
  const auto rank = [&](std::size_t index) {
    const double share = expected_share(workers[index], busy / std::max(connections, 1.0));
    return std::pair{std::floor(share / busy_step), workers[index].connections};
  };
  std::size_t best = turn % workers.size();
  for (std::size_t step = 1; step < workers.size(); ++step) {
    const std::size_t index = (turn + step) % workers.size();
    best = rank(index) < rank(best) ? index : best;
  }
  return best;
}

}  // namespace seawall::proxy
