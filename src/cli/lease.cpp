#include "cli/lease.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <future>
#include <thread>

#include <fmt/core.h>

#include "base/time.hpp"
#include "cli/flags.hpp"
#include "cli/signals.hpp"
#include "cli/watchdog.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "store/backend.hpp"
#include "store/lease/clock.hpp"
#include "store/lease/engine.hpp"

namespace seawall::cli {
namespace {

using namespace std::chrono_literals;
using store::Answer;
using store::Cause;
using store::Lease;

void say(std::string_view text) { std::fputs(fmt::format("seawall: {}\n", text).c_str(), stderr); }

bool asks_to_stop(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

/// Takes the signals that are meant for the command, before any thread is started.
class CommandSignals {
 public:
  CommandSignals() {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &inherited_);
    taken_.catch_too({SIGCHLD});
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
      // One that is ignored, as under nohup, stays so.
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) {
        taken_.catch_too({number});
      }
    }
  }

  [[nodiscard]] const sigset_t& inherited_mask() const { return inherited_; }

  /// Its number is 0 if none came in time. `max_wait` is under a second.
  [[nodiscard]] siginfo_t next(Duration max_wait) const {
    siginfo_t signal{};
    (void)taken_.next(max_wait, &signal);
    return signal;
  }

  /// Uses up the signals that it looks at.
  [[nodiscard]] bool stop_is_pending() const {
    int signal = next(0s).si_signo;
    while (signal != 0 && !asks_to_stop(signal)) {
      signal = next(0s).si_signo;
    }
    return signal != 0;
  }

 private:
  Signals taken_;
  sigset_t inherited_{};
};

/// What the terminal sends has reached the command already, since it goes to the whole group.
bool needs_forwarding(const siginfo_t& signal) {
  const bool from_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP;
  return signal.si_signo != 0 && signal.si_signo != SIGCHLD && !from_terminal;
}

/// What `timeout` exits with.
constexpr auto out_of_time = static_cast<ExitStatus>(124);

Duration duration_flag(std::string_view flag, const std::optional<std::string>& text,
                       Duration absent) {
  return text ? parse_flag(flag, *text, config::parse_duration) : absent;
}

ExitStatus status_flag(std::string_view flag, const std::optional<std::string>& text) {
  const auto parse = [](std::string_view digits) { return config::parse_integer(digits, 0, 255); };
  return text ? static_cast<ExitStatus>(parse_flag(flag, *text, parse)) : ExitStatus::failed;
}

/// The flags, checked. Nothing is connected to yet.
struct LeaseRunOptions {
  explicit LeaseRunOptions(const LeaseFlags& flags) try
      : name(flags.name.value_or("")),
        ttl(duration_flag("--ttl", flags.ttl, store::LeaseOptions{}.ttl)),
        wait_until(store::deadline_in(
            duration_flag("--max-wait", flags.max_wait, flags.wait ? off : Duration::zero()))),
        max_run(duration_flag("--max-run", flags.max_run, off)),
        taken_status(status_flag("--taken-status", flags.taken_status)),
        store_status(status_flag("--store-status", flags.store_status)),
        database({.url = flags.store}),
        leases(database, {.ttl = ttl,
                          .owner = flags.owner.value_or(""),
                          .soft_lock = flags.soft_lock
                                           ? std::optional{store::Store{{.url = *flags.soft_lock}}}
                                           : std::nullopt}) {
    check_names(flags);
    if (max_run <= Duration::zero()) {
      throw BadUsage{"--max-run must be more than zero; leave it out for no limit"};
    }
  } catch (const std::invalid_argument& error) {
    throw BadUsage{error.what()};
  }

  /// For a command that `failure` kept from starting.
  [[nodiscard]] ExitStatus give_up(const store::Failure& failure) const {
    say(failure.message);
    return failure.cause == Cause::taken ? taken_status : store_status;
  }

  std::string name;
  Duration ttl;
  TimePoint wait_until;
  Duration max_run;
  ExitStatus taken_status;
  ExitStatus store_status;
  store::Store database;
  store::Leases leases;
};

/// The record that `--once` keeps.
class OnceRecord {
 public:
  OnceRecord(const LeaseRunOptions& options, std::optional<std::string> key)
      : options_(options), key_(std::move(key)), engine_(store::lease_engine(options.database)) {}

  [[nodiscard]] bool is_once() const { return key_.has_value(); }

  [[nodiscard]] Answer<bool> done() const {
    return key_ ? engine_->is_done(options_.name, *key_, deadline()) : false;
  }

  /// Keeps trying for up to a TTL, since without the record the job will run again.
  [[nodiscard]] Answer<void> record_success() const {
    for (const auto give_up = store::deadline_in(options_.ttl); key_;) {
      auto recorded = engine_->mark_done(options_.name, *key_, deadline());
      if (recorded || recorded.error().cause == Cause::refused || store::now() > give_up) {
        return recorded;
      }
      std::this_thread::sleep_for(100ms);
    }
    return {};
  }

  [[nodiscard]] ExitStatus skip() const {
    say(fmt::format("{} has already succeeded; nothing to do", config::quote(key_.value_or(""))));
    return ExitStatus::fine;
  }

 private:
  [[nodiscard]] TimePoint deadline() const {
    return store::Access::backend(options_.database)->deadline();
  }

  const LeaseRunOptions& options_;
  std::optional<std::string> key_;
  std::unique_ptr<store::LeaseEngine> engine_;
};

Answer<Lease> acquire(const LeaseRunOptions& options, const std::stop_token& stop) {
  const std::string id = store::new_acquire_id();
  auto lease = options.leases.acquire(options.name, {.acquire_id = id});
  const Duration wait = engine::between(store::now(), options.wait_until);
  if (lease || wait == Duration::zero() || lease.error().cause == Cause::refused) {
    return lease;
  }
  say(lease.error().message + "; waiting");
  return options.leases.acquire(options.name, {.wait = wait, .stop = stop, .acquire_id = id});
}

/// The signal that came first, or 0 if the answer did.
int await(const std::future<Answer<Lease>>& answer, const CommandSignals& signals) {
  for (bool ready = false; !ready;) {
    ready = answer.wait_for(100ms) == std::future_status::ready;
    if (const int signal = signals.next(0s).si_signo; asks_to_stop(signal)) {
      return signal;
    }
  }
  return 0;
}

struct CommandRun {
  CommandEnding ending;
  /// Somebody asked for it to stop, so a status of 0 does not show that its work is done.
  bool interrupted = false;
};

CommandRun supervise(Watchdog& watchdog, const Lease& lease, const CommandSignals& signals,
                     Duration ttl) {
  const auto report = [&] {
    // In this order, a pause in between makes the time earlier, never later.
    const store::Uptime now = store::uptime();
    watchdog.expires_at(now + lease.remaining());
  };
  report();
  watchdog.start(lease.token());
  bool interrupted = false;
  while (true) {
    const auto signal = signals.next(std::min<Duration>(ttl / 20, 100ms));
    interrupted = interrupted || asks_to_stop(signal.si_signo);
    if (needs_forwarding(signal)) {
      watchdog.forward(signal.si_signo);
    }
    report();
    if (const auto ending = watchdog.ending()) {
      // A signal to the whole group can end the command before it is read here.
      return {*ending, interrupted || signals.stop_is_pending()};
    }
  }
}

ExitStatus conclude(const CommandRun& run, const OnceRecord& record) {
  const CommandEnding& ending = run.ending;
  if (ending.timed_out) {
    say("the command outlasted --max-run, so it was stopped");
    return out_of_time;
  }
  if (ending.cut_short) {
    say(ending.watchdog_died ? "the watchdog died, so the command was stopped"
                             : "the lease was in doubt, so the command was stopped");
    return ExitStatus::inconclusive;
  }
  if (ending.status == 0 && run.interrupted && record.is_once()) {
    say("the command was interrupted, so it is not recorded as a success");
    return ExitStatus::inconclusive;
  }
  if (const auto recorded = ending.status == 0 ? record.record_success() : Answer<void>{};
      !recorded) {
    say("the command succeeded, but may be run again: " + recorded.error().message);
    return ExitStatus::inconclusive;
  }
  return static_cast<ExitStatus>(ending.status);
}

}  // namespace

ExitStatus run_under_lease(const LeaseFlags& flags) {
  const LeaseRunOptions options{flags};
  const CommandSignals signals;
  Watchdog watchdog{flags.command, options.ttl, options.max_run, signals.inherited_mask(),
                    flags.command_line};
  const OnceRecord record{options, flags.once};
  if (const auto done = record.done(); done && *done) {
    return record.skip();
  }

  std::stop_source stop;
  auto answer = std::async(std::launch::async, acquire, std::cref(options), stop.get_token());
  if (const int signal = await(answer, signals); signal != 0) {
    stop.request_stop();
    return static_cast<ExitStatus>(128 + signal);
  }
  const Answer<Lease> lease = answer.get();
  // The last holder may have done it since the first look.
  const Answer<bool> done = lease ? record.done() : lease.error();
  if (!done) {
    return options.give_up(done.error());
  }
  if (*done) {
    return record.skip();
  }
  return conclude(supervise(watchdog, *lease, signals, options.ttl), record);
}

}  // namespace seawall::cli
