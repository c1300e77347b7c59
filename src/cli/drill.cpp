#include "cli/drill.hpp"

#include <algorithm>
#include <csignal>
#include <iostream>

#include <fmt/core.h>

#include "admin/admin.hpp"
#include "cli/flags.hpp"
#include "config/admin.hpp"
#include "config/diagnostics.hpp"
#include "rehearsal/drill/drill.hpp"
#include "rehearsal/drill/targets.hpp"
#include "rehearsal/verdict/progress.hpp"

namespace seawall::cli {
namespace {

using rehearsal::Variant;

std::atomic<bool> was_interrupted = false;

/// Tells standard error how the drill is going, and serves a guard's live page.
class ProgressPrinter final : public drill::ProgressListener {
 public:
  ProgressPrinter(const rehearsal::Scenario& scenario, std::optional<config::Address> admin)
      : scenario_(scenario), admin_address_(std::move(admin)) {}

 private:
  void on_begin(const Variant& variant, proxy::Proxy* guard) override {
    if (guard != nullptr && admin_address_) {
      const std::string& url = admin_.emplace(*guard, *admin_address_).url();
      std::cerr << fmt::format("{}: watch the guard at {}\n", variant.name, url);
    }
  }

  void on_progress(const Variant& variant, const rehearsal::RunRecording& recording, Duration from,
                   Duration until) override {
    std::cerr << progress_line(scenario_, variant, recording, from, until) + '\n';
  }

  void on_stop(const Variant& variant, std::string_view why) override {
    std::cerr << fmt::format("{}: {}; all faults are off\n", variant.name, why);
  }

  void on_end() noexcept override { admin_.reset(); }

  const rehearsal::Scenario& scenario_;
  std::optional<config::Address> admin_address_;
  std::optional<admin::Admin> admin_;
};

std::optional<config::Address> admin_address(const DrillFlags& flags,
                                             const rehearsal::Scenario& scenario) {
  if (!flags.admin) {
    return std::nullopt;
  }
  config::Address address = parse_flag("--admin", *flags.admin, config::parse_admin_address);
  const auto unguarded = [](const Variant& variant) {
    return std::ranges::all_of(variant.guards, &rehearsal::GuardFile::embedded);
  };
  if (std::ranges::all_of(scenario.variants, unguarded)) {
    throw BadUsage{R"(--admin shows a guard, but no variant to be played has a "seawall" file)"};
  }
  return address;
}

}  // namespace

const std::atomic<bool>& catch_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) { was_interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup, a drill is meant to outlast its terminal.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    sigaction(SIGHUP, &action, nullptr);
  }
  return was_interrupted;
}

ExitStatus run_drill(const DrillFlags& flags) {
  const rehearsal::Scenario scenario = scenario_for(flags);
  const auto reach = flags.allow_remote ? drill::Reach::anywhere : drill::Reach::loopback;
  if (const auto why = objection(scenario, reach)) {
    throw config::BadFile{fmt::format("{}: {}", flags.scenario.value_or(""), *why)};
  }
  ProgressPrinter printer{scenario, admin_address(flags, scenario)};
  return publish(drill::run(scenario, printer, catch_interruptions()), flags);
}

}  // namespace seawall::cli
