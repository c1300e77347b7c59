// Watches the proxy itself, and logs when a trouble of its own begins and ends.
#pragma once

#include <vector>

#include "metrics/process_stats.hpp"
#include "net/loop.hpp"
#include "proxy/resources/debouncer.hpp"
#include "proxy/resources/resource_limits.hpp"
#include "proxy/resources/worker_load.hpp"
#include "proxy/telemetry/event_log.hpp"

namespace seawall::proxy {

using metrics::ProcessStats;

/// Belongs to the thread that runs its loop, except for `process_stats`.
class Monitor {
 public:
  Monitor(net::Loop& loop, EventLog& log, const LineWriter& access_log, ResourceLimits& resources,
          std::vector<const WorkerLoad*> workers);

  /// All but those that concern connections open and reloads.
  [[nodiscard]] ProcessStats process_stats() const;

 private:
  /// A trouble that shows as a rising count.
  struct RisingCount {
    /// Once the trouble has ended, `added` is how far the count rose during it.
    [[nodiscard]] Debouncer::Edge look(std::uint64_t count, TimePoint now);
    [[nodiscard]] std::uint64_t added() const { return seen - before; }

    Debouncer debouncer{};
    std::uint64_t seen = 0;
    std::uint64_t before = 0;
  };

  void look();
  void look_at_memory();
  void look_at_connections();
  void look_at_workers();
  void look_at_losses(std::string_view name, const LineWriter::Losses& losses, RisingCount& count);

  net::Loop& loop_;
  EventLog& log_;
  const LineWriter& access_log_;
  ResourceLimits& resources_;
  const std::vector<const WorkerLoad*> workers_;

  TimePoint next_trim_{};
  Debouncer memory_;
  Debouncer overload_;
  std::atomic<bool> bottleneck_ = false;
  RisingCount overflow_;
  RisingCount descriptors_;
  RisingCount log_losses_;
  RisingCount access_log_losses_;
  net::Timer timer_{loop_, [this] { look(); }};
};

}  // namespace seawall::proxy
