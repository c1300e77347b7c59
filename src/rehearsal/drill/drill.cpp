#include "rehearsal/drill/drill.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "rehearsal/drill/running_system.hpp"
#include "rehearsal/verdict/abort.hpp"

namespace seawall::drill {
namespace {

using namespace std::chrono_literals;
using rehearsal::RunRecording;
using rehearsal::Scenario;
using rehearsal::Variant;

constexpr Duration between_polls = 25ms;
constexpr Duration time_to_start = 60s;
/// For a service that should be running already.
constexpr Duration time_to_answer = 3s;
constexpr Duration longest_progress_delay = 2s;
/// On top of `max_lag`. A generator that is this far behind would next send a flood.
constexpr Duration longest_backlog = 1s;

/// For how long the load goes on after an abort: as long as it would have after the last fault, or
/// did before the first.
Duration time_to_recover(const Scenario& scenario) {
  if (scenario.faults.empty()) {
    return 0s;
  }
  const Duration last_end = std::ranges::max(scenario.faults, {}, &rehearsal::Fault::until).until;
  return std::max(scenario.duration - last_end, first_fault_at(scenario));
}

/// Takes one variant through its run. All of it happens on one loop, except for the proxies. It
/// acts just before the first fault.
class VariantRunner final : private rehearsal::Actor {
 public:
  VariantRunner(const Scenario& scenario, const Variant& variant, ProgressListener& listener,
                const std::atomic<bool>& interrupted)
      : scenario_(scenario), variant_(variant), listener_(listener), interrupted_(interrupted) {}
  ~VariantRunner() override { listener_.on_end(); }

  RunRecording run() {
    poll_.set(loop_.now());
    try {
      loop_.run();
    } catch (const rehearsal::TooManyCalls& error) {
      give_up(error.what());
    }
    // Time in which nothing was offered any more must not count against the goodput.
    const std::size_t played = recording_.range(0s, std::min(model_.load_until, now())).second;
    recording_.slices.resize(std::max<std::size_t>(played, 1));
    if (system_.out_of_resources()) {
      recording_.doubts.emplace_back(
          "the drill ran short of descriptors or ports; raise `ulimit -n`, or lower the rate");
    }
    // Requests that ended after the decision may have made the start look steady after all.
    if (unsteady_ && !unsteady(scenario_, recording_)) {
      recording_.doubts.push_back(*unsteady_);
    }
    return recording_;
  }

 private:
  void poll() {
    poll_.set(loop_.now() + between_polls);
    if (interrupted_) {
      give_up("it was interrupted");
    } else if (!model_.begun()) {
      await_services();
    } else {
      watch();
    }
  }

  void await_services() {
    const RunningReplica* pending = system_.pending_replica();
    if (pending == nullptr) {
      return begin();
    }
    const std::string name = config::quote(pending->state.spec.name);
    if (pending->own->exited()) {
      throw std::runtime_error{
          fmt::format("the command of service {} ended before it accepted a connection", name)};
    }
    const bool started = !pending->state.spec.command.empty();
    const Duration limit = started ? time_to_start : time_to_answer;
    if (loop_.now() - launched_ > limit) {
      throw std::runtime_error{fmt::format(
          "service {} accepted no connection within {}; {}", name, config::format_duration(limit),
          started ? "its command must listen on {port}, or at its address"
                  : "start it first, or check its address")};
    }
  }

  void begin() {
    listener_.on_begin(variant_, system_.proxies().first());
    system_.update_model();
    const TimePoint epoch = std::chrono::steady_clock::now();
    // Of the events that are due together, the one that was set first runs first.
    model_.events.set(*this, engine::after(epoch, model_.faults.next_change()));
    model_.load_until = scenario_.duration;
    model_.begin(epoch);
  }

  void act() override {
    unsteady_ = unsteady(scenario_, recording_);
    if (unsteady_) {
      model_.load_until = model_.elapsed();
      roll_back(*unsteady_);
    }
  }

  void watch() {
    if (system_.pump.backlog() > scenario_.max_lag + longest_backlog) {
      return give_up("the load generator fell behind; lower the rate, or free the machine");
    }
    system_.update_model();
    if (now() < model_.load_until) {
      system_.proxies().sample(recording_.at(now()), loop_.now());
      consider_aborting();
    }
    report_progress();
    if (now() >= model_.load_until && recording_.unsettled == 0) {
      loop_.stop();
    }
  }

  void consider_aborting() {
    if (recording_.aborted || unsteady_ ||
        (recording_.faults.empty() && !scenario_.faults.empty())) {
      return;
    }
    if (auto why = must_abort(scenario_, recording_, now())) {
      model_.load_until = std::min(model_.load_until, now() + time_to_recover(scenario_));
      roll_back("aborting: " + *why);
      recording_.aborted = {now(), std::move(*why)};
    }
  }

  void give_up(std::string why) {
    roll_back(why);
    recording_.doubts.push_back(std::move(why));
    poll_.cancel();
    loop_.stop();
  }

  void roll_back(std::string_view why) {
    system_.roll_back();
    listener_.on_stop(variant_, why);
  }

  void report_progress() {
    while (reported_ < model_.load_until) {
      const Duration until =
          std::min(reported_ + std::max<Duration>(1s, recording_.width), model_.load_until);
      const rehearsal::RequestCounts counts = recording_.total(reported_, until);
      if (now() < until + (counts.ended() < counts.offered ? longest_progress_delay : 0s)) {
        return;
      }
      listener_.on_progress(variant_, recording_, std::exchange(reported_, until), until);
    }
  }

  [[nodiscard]] Duration now() const { return model_.elapsed(); }

  const Scenario& scenario_;
  const Variant& variant_;
  ProgressListener& listener_;
  const std::atomic<bool>& interrupted_;

  Duration reported_{};
  std::optional<std::string> unsteady_;

  net::Loop loop_;
  RunningSystem system_{loop_, scenario_, variant_};
  rehearsal::SystemModel& model_ = system_.model;
  RunRecording& recording_ = model_.recording;
  TimePoint launched_ = std::chrono::steady_clock::now();
  net::Timer poll_{loop_, [this] { poll(); }};
};

}  // namespace

rehearsal::Rehearsal run(Scenario scenario, ProgressListener& listener,
                         const std::atomic<bool>& interrupted) {
  for (Variant& variant : scenario.variants) {
    std::erase_if(variant.guards, [](const rehearsal::GuardFile& file) { return file.embedded; });
  }
  rehearsal::Rehearsal rehearsal{.scenario = std::move(scenario)};
  for (const Variant& variant : rehearsal.scenario.variants) {
    RunRecording recording{rehearsal.scenario};
    if (interrupted) {
      recording.doubts.emplace_back("it was not run");
    } else {
      recording = VariantRunner{rehearsal.scenario, variant, listener, interrupted}.run();
    }
    rehearsal::Evaluation evaluation = evaluate(rehearsal.scenario, variant, recording);
    rehearsal.runs.push_back({rehearsal.runs.size(), std::move(recording), std::move(evaluation)});
  }
  return rehearsal;
}

}  // namespace seawall::drill
