// Watches the proxy itself, and logs when a trouble of its own begins and ends.
#pragma once

#include <vector>

#include "http/loop.hpp"
#include "proxy/ceilings.hpp"
#include "proxy/event_log.hpp"
#include "proxy/spell.hpp"
#include "proxy/strain.hpp"
#include "proxy/vitals.hpp"

namespace seawall::proxy {

/// Belongs to the thread that runs its loop, except for `vitals`.
class Monitor {
 public:
  Monitor(http::Loop& loop, EventLog& log, const LineWriter& access_log, Ceilings& ceilings,
          std::vector<const Strain*> workers);

  /// All but those that concern connections open and reloads.
  [[nodiscard]] Vitals vitals() const;

 private:
  /// A trouble that shows as a rising count.
  struct Rise {
    /// Once a spell has ended, `in_spell` is what it added.
    [[nodiscard]] Spell::Turn look(std::uint64_t count, TimePoint now);
    [[nodiscard]] std::uint64_t in_spell() const { return seen - before; }

    Spell spell{};
    std::uint64_t seen = 0;
    std::uint64_t before = 0;
  };

  void look();
  void look_at_memory();
  void look_at_connections();
  void look_at_workers();
  void look_at_losses(std::string_view name, const LineWriter::Losses& losses, Rise& rise);

  http::Loop& loop_;
  EventLog& log_;
  const LineWriter& access_log_;
  Ceilings& ceilings_;
  const std::vector<const Strain*> workers_;

  TimePoint next_trim_{};
  Spell memory_;
  Spell strain_;
  std::atomic<bool> bottleneck_ = false;
  Rise overflow_;
  Rise descriptors_;
  Rise log_losses_;
  Rise access_log_losses_;
  http::Timer timer_{loop_, [this] { look(); }};
};

}  // namespace seawall::proxy
