// seawall demo: a drill of the scenario in demo/, told for a newcomer.
#include <cmath>
#include <cstddef>
#include <iostream>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/time.hpp"
#include "cli/drill.hpp"
#include "config/quantities.hpp"
#include "embedded/demo_guard.hpp"
#include "embedded/demo_scenario.hpp"
#include "rehearsal/drill/drill.hpp"
#include "rehearsal/scenario/load.hpp"

namespace seawall::cli {
namespace {

using config::format_duration;
using rehearsal::RequestCounts;
using rehearsal::Scenario;

constexpr int bar_width = 10;

std::string endpoint(const rehearsal::LoadSpec& load) { return "/" + load.name; }

std::string answered(const RequestCounts& counts) {
  return fmt::format("{} of {}", counts.succeeded, counts.offered);
}

std::string bar(const RequestCounts& counts) {
  const auto filled = std::lround(counts.success() * bar_width);
  return fmt::format("{:.<{}}", std::string(filled, '#'), bar_width);
}

/// Writes a line for each second, with a column for each endpoint.
class DemoPrinter final : public drill::ProgressListener {
 public:
  explicit DemoPrinter(const Scenario& scenario) : scenario_(scenario) {}

 private:
  void on_begin(const rehearsal::Variant& /*variant*/, proxy::Proxy* guard) override {
    std::cout << (guard == nullptr
                      ? "\nWithout Seawall\n"
                      : "\nWith Seawall, which is told the service's address and nothing else\n");
    write_line("time", [this](std::size_t load) { return endpoint(scenario_.load[load]); });
  }

  void on_progress(const rehearsal::Variant& /*variant*/, const rehearsal::RunRecording& recording,
                   Duration from, Duration until) override {
    write_line(format_duration(until), [&](std::size_t load) {
      const RequestCounts counts = recording.total(from, until, {.load = load});
      return fmt::format("{} {}", answered(counts), bar(counts));
    });
  }

  void on_stop(const rehearsal::Variant& /*variant*/, std::string_view why) override {
    std::cout << "Stopped: " << why << '\n';
  }

  void write_line(std::string_view time, const auto& cell_of) const {
    std::cout << fmt::format("{:>6}", time);
    for (std::size_t load = 0; load < scenario_.load.size(); ++load) {
      std::cout << fmt::format("{:>24}", cell_of(load));
    }
    std::cout << '\n' << std::flush;
  }

  const Scenario& scenario_;
};

void introduce(const Scenario& scenario) {
  const rehearsal::Fault& fault = scenario.faults.front();
  std::cout << fmt::format(
      "A built-in service has {} workers for {} endpoints, and is called over loopback sockets.\n"
      "After {}, /reports turns {:.0f} times slower. Callers hang up after {}.\n"
      "Each line shows how many of that second's requests were answered in time.\n",
      scenario.services.front().workers, scenario.load.size(), format_duration(fault.at),
      fault.slowdown, format_duration(scenario.load.front().calls.front().timeout));
}

void compare(const rehearsal::Rehearsal& result) {
  const Scenario& scenario = result.scenario;
  std::cout << fmt::format("\n{:<42}{:>10}{:>10}\n", "Answered in time since /reports slowed",
                           "without", "with");
  for (std::size_t load = 0; load < scenario.load.size(); ++load) {
    std::cout << fmt::format("  {:<40}", endpoint(scenario.load[load]));
    for (const rehearsal::VariantRun& run : result.runs) {
      const RequestCounts counts =
          run.recording.total(scenario.faults.front().at, scenario.duration, {.load = load});
      std::cout << fmt::format("{:>9.0f}%", counts.success() * 100);
    }
    std::cout << '\n';
  }
  for (const rehearsal::VariantRun& run : result.runs) {
    if (run.evaluation.verdict == rehearsal::RunVerdict::inconclusive) {
      std::cout << "Do not trust these figures: " << run.evaluation.reasons.front() << '\n';
    }
  }
}

}  // namespace

ExitStatus run_demo() {
  const Scenario scenario =
      rehearsal::parse_scenario(std::string{embedded::demo_scenario}, "demo.yaml", {},
                                {{"seawall.yaml", std::string{embedded::demo_guard}}});
  const std::atomic<bool>& interrupted = catch_interruptions();
  introduce(scenario);
  DemoPrinter printer{scenario};
  const rehearsal::Rehearsal result = drill::run(scenario, printer, interrupted);
  if (interrupted) {
    return ExitStatus::inconclusive;
  }
  compare(result);
  std::cout << "\nTo protect a service of your own:\n"
               "  seawall proxy --listen 8080 --upstream HOST:PORT\n"
               "To rehearse an outage of your own, as this did:\n"
               "  seawall drill --help\n";
  return ExitStatus::fine;
}

}  // namespace seawall::cli
