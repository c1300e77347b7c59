#include "proxy/resources/monitor.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include "config/quantities.hpp"

namespace seawall::proxy {
namespace {

using Edge = Debouncer::Edge;

constexpr std::chrono::milliseconds look_interval{20};
constexpr std::chrono::milliseconds between_trims{500};
constexpr double saturated_share = 0.9;
constexpr std::chrono::milliseconds grave_lag{100};

std::size_t mebibytes(std::size_t bytes) { return bytes >> 20; }

}  // namespace

Edge Monitor::RisingCount::look(std::uint64_t count, TimePoint now) {
  if (!debouncer.on()) {
    before = seen;
  }
  return debouncer.look(std::exchange(seen, count) != count, now);
}

Monitor::Monitor(net::Loop& loop, EventLog& log, const LineWriter& access_log,
                 ResourceLimits& resources, std::vector<const WorkerLoad*> workers)
    : loop_(loop),
      log_(log),
      access_log_(access_log),
      resources_(resources),
      workers_(std::move(workers)) {
  look();
}

ProcessStats Monitor::process_stats() const {
  ProcessStats process_stats{.most_connections = resources_.most_connections(),
                             .memory = resources_.memory(),
                             .most_memory = resources_.most_memory(),
                             .bottleneck = bottleneck_,
                             .log_lines_lost = log_.losses().lines,
                             .access_log_lines_lost = access_log_.losses().lines};
  for (const WorkerLoad* worker : workers_) {
    process_stats.busy_share = std::max(process_stats.busy_share, worker->busy_share());
    process_stats.lag = std::max(process_stats.lag, worker->lag());
  }
  return process_stats;
}

void Monitor::look() {
  look_at_memory();
  look_at_connections();
  look_at_workers();
  look_at_losses("log", log_.losses(), log_losses_);
  look_at_losses("access log", access_log_.losses(), access_log_losses_);
  timer_.set(loop_.now() + look_interval);
}

void Monitor::look_at_memory() {
  // A worker may have found it so, and have shed requests since the last look.
  const bool was_short = resources_.short_of_memory();
  std::size_t bytes = resources_.measure_memory();
  // What has been freed stays resident until the allocator is told to give it back, and
  // would make the allowance smaller than it need be.
  const bool scarce = was_short || bytes >= resources_.most_memory() / 4 * 3;
  if (scarce && loop_.now() >= next_trim_) {
    next_trim_ = loop_.now() + between_trims;
    malloc_trim(0);
    bytes = resources_.measure_memory();
  }
  resources_.set_memory(bytes);

  const Edge edge = memory_.look(was_short || resources_.short_of_memory(), loop_.now());
  if (edge == Edge::began) {
    log_.warn(
        fmt::format("at the memory ceiling, with {} of {} MiB in use and {} requests under way, so "
                    "more are shed",
                    mebibytes(bytes), mebibytes(resources_.most_memory()), resources_.requests()));
  } else if (edge == Edge::ended) {
    log_.info(fmt::format("below the memory ceiling again, with {} MiB in use", mebibytes(bytes)));
  }
}

void Monitor::look_at_connections() {
  const Edge overflow = overflow_.look(resources_.overflow(), loop_.now());
  if (overflow == Edge::began) {
    log_.warn(fmt::format("at the ceiling of {} connections, so new ones are shed",
                          resources_.most_connections()));
  } else if (overflow == Edge::ended) {
    log_.info(fmt::format("no more connections are being shed, after {} past the ceiling",
                          overflow_.added()));
  }

  const Edge shortage = descriptors_.look(resources_.descriptor_shortages(), loop_.now());
  if (shortage == Edge::began) {
    log_.warn(fmt::format(
        "short of file descriptors, so new connections must wait; raise `ulimit -n` above {}",
        getdtablesize()));
  } else if (shortage == Edge::ended) {
    log_.info("no longer short of file descriptors");
  }
}

void Monitor::look_at_workers() {
  const ProcessStats now = process_stats();
  const bool saturated = now.busy_share >= saturated_share;
  const Edge edge = overload_.look(saturated || now.lag >= grave_lag, loop_.now());
  bottleneck_ = overload_.on();
  if (edge == Edge::began) {
    log_.warn(fmt::format(
        "the proxy itself is the bottleneck: a worker was {:.0f}% busy and up to {} late; {}",
        now.busy_share * 100, config::format_duration(now.lag),
        saturated ? "give it more threads and processors"
                  : "look for a CPU quota or a busy neighbour"));
  } else if (edge == Edge::ended) {
    log_.info("the proxy keeps up again");
  }
}

void Monitor::look_at_losses(std::string_view name, const LineWriter::Losses& losses,
                             RisingCount& count) {
  const Edge edge = count.look(losses.lines, loop_.now());
  if (edge == Edge::began) {
    log_.warn(fmt::format("{}: lines are being lost: {}", name, losses.cause()));
  } else if (edge == Edge::ended) {
    log_.warn(fmt::format("{}: {} lines were lost, {} since the start", name, count.added(),
                          losses.lines));
  }
}

}  // namespace seawall::proxy
