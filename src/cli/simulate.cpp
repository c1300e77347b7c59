#include "cli/simulate.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>

#include <fmt/core.h>
#include <unistd.h>

#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "proxy/resources/memory.hpp"
#include "rehearsal/simulator/omissions.hpp"
#include "rehearsal/simulator/simulate.hpp"

namespace seawall::cli {
namespace {

using namespace std::chrono_literals;
using rehearsal::Scenario;

/// A line on standard error now and then, so that a quick run says nothing. A terminal's line is
/// written over, and wiped at the end.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { std::cerr << (terminal_ ? wipe : ""); }

  [[nodiscard]] rehearsal::OnProgress of(const Scenario& scenario, std::string what) {
    return [this, &scenario, what = std::move(what)](Duration played) {
      const auto now = std::chrono::steady_clock::now();
      if (now - shown_ >= (terminal_ ? 200ms : 5s)) {
        shown_ = now;
        std::cerr << fmt::format("{}{}: {} of {}{}", terminal_ ? wipe : "", what,
                                 config::format_duration(played),
                                 config::format_duration(scenario.duration), terminal_ ? "" : "\n");
      }
    };
  }

 private:
  static constexpr auto wipe = "\r\x1b[K";

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

/// An exception could not be relied on to get out of the model, or to leave memory for a message.
[[noreturn]] void refuse_for_lack_of_memory() {
  std::fputs(
      "seawall: the scenario needs more memory than there is here; lower its rates, timeouts, "
      "cache keys, replicas or proxies\n",
      stderr);
  std::_Exit(static_cast<int>(ExitStatus::bad_input));
}

std::uint64_t parse_seed(const std::string& text) {
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw BadUsage{"--seed must be a whole number from 0 to 2^64 - 1, not " + config::quote(text)};
  }
  return seed;
}

rehearsal::Rehearsal rehearse(const SimulateFlags& flags) {
  const std::uint64_t seed = parse_seed(flags.seed.value_or("1"));
  rehearsal::Rehearsal result{.scenario = scenario_for(flags), .seed = seed};
  const Scenario& scenario = result.scenario;
  const auto ends = [&scenario](const auto& fault) { return fault.until < scenario.duration; };
  if (flags.highest_load && std::ranges::none_of(scenario.faults, ends)) {
    throw BadUsage{"--highest-load needs a fault that ends before the scenario does"};
  }
  for (const std::string& omission : rehearsal::omissions(scenario)) {
    std::cerr << "note: " << omission << '\n';
  }
  Progress progress;
  for (std::size_t variant = 0; variant < scenario.variants.size(); ++variant) {
    const std::string& name = scenario.variants[variant].name;
    result.runs.push_back(simulate(scenario, variant, seed, progress.of(scenario, name)));
    if (flags.highest_load) {
      result.runs.back().highest_load =
          highest_load(scenario, variant, seed, progress.of(scenario, name + ", searching"));
    }
  }
  return result;
}

}  // namespace

ExitStatus run_simulate(const SimulateFlags& flags) {
  proxy::cap_heap();
  std::set_new_handler(refuse_for_lack_of_memory);
  return publish(rehearse(flags), flags);
}

}  // namespace seawall::cli
