#include "cli/watchdog.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/lease/clock.hpp"

namespace seawall::cli {
namespace {

using store::LeaseSchedule;
using store::Uptime;
using store::uptime;

struct WatchdogMessage {
  enum class Kind : std::int64_t { expires_at, start, forward };
  Kind kind{};
  std::int64_t value = 0;
};

/// Never blocks. A message that is lost can only make the command stop early, which is safe.
template <class Message>
void post(int channel, const Message& message) {
  send(channel, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/// Leaves time for the processes to die, and for the store's clock to run a little fast.
Uptime kill_time(Uptime expiry, Duration ttl) { return expiry - ttl / 8; }

constexpr auto watchdog_name = "lease-watchdog";

/// The watchdog's own process.
class WatchdogProcess {
 public:
  WatchdogProcess(int channel, std::vector<std::string> command, Duration ttl, Duration max_run,
                  const sigset_t& signal_mask)
      : channel_(channel),
        command_(std::move(command)),
        ttl_(ttl),
        max_run_(max_run),
        signal_mask_(signal_mask) {
    // Signals that are sent to the wrapper's process group must not reach the watchdog.
    setpgid(0, 0);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals_ =
        process::checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
  }

  CommandEnding run() {
    while (token_ == 0 && wrapper_alive_) {
      wait_until(Uptime::max());
    }
    if (!wrapper_alive_ || uptime() >= step_down()) {
      return {.cut_short = true};
    }
    spawn();
    const Uptime started = uptime();
    const Uptime time_up = started + std::min(max_run_, Uptime::max() - started);
    const auto stop_at = [&] { return std::min(step_down(), time_up); };
    while (reap() && running_ != 0 && wrapper_alive_ && uptime() < stop_at()) {
      wait_until(stop_at());
    }
    const bool cut_short = running_ != 0;
    const bool timed_out = cut_short && uptime() >= time_up;
    stop_everything();
    return {.status = status_, .cut_short = cut_short, .timed_out = timed_out};
  }

 private:
  [[nodiscard]] Uptime step_down() const { return expiry_ - LeaseSchedule::stop_time(ttl_); }

  void spawn() {
    const std::string token = "SEAWALL_FENCING_TOKEN=" + std::to_string(token_);
    running_ = process::spawn({.words = command_, .environment = {token}}, [this] {
      // In the wrapper's group the command can use the terminal, and the shell's job control works.
      setpgid(0, wrapper_group_);
      pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);
    });
  }

  void stop_everything() {
    if (!reap()) {
      return;
    }
    const Uptime grace_ends = kill_time(uptime() + LeaseSchedule::stop_time(ttl_), ttl_);
    const auto deadline = [&] { return std::min(grace_ends, kill_time(expiry_, ttl_)); };
    if (uptime() < deadline()) {
      descendants_.signal(SIGTERM);
    }
    while (reap() && uptime() < deadline()) {
      wait_until(deadline());
    }
    descendants_.kill();
  }

  /// Whether any process is left.
  bool reap() {
    return process::reap([this](pid_t child, int status) {
      if (child == running_) {
        running_ = 0;
        status_ = status;
      }
    });
  }

  /// Returns early when a message arrives or a process dies.
  void wait_until(Uptime deadline) {
    const auto timeout = std::clamp(deadline - uptime(), Duration::zero(), store::longest_sleep);
    std::array<pollfd, 2> events{
        {{child_signals_, POLLIN, 0}, {wrapper_alive_ ? channel_ : -1, POLLIN, 0}}};
    poll(events.data(), events.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count()));
    for (signalfd_siginfo signal{}; read(child_signals_, &signal, sizeof signal) > 0;) {
    }
    WatchdogMessage received;
    ssize_t size = 0;
    while ((size = recv(channel_, &received, sizeof received, MSG_DONTWAIT)) > 0) {
      handle(received);
      if (received.kind == WatchdogMessage::Kind::start) {
        return;  // A signal that follows must find the command running.
      }
    }
    wrapper_alive_ = size < 0 && errno == EAGAIN;
  }

  void handle(const WatchdogMessage& received) {
    if (received.kind == WatchdogMessage::Kind::expires_at) {
      expiry_ = Uptime{received.value};
    } else if (received.kind == WatchdogMessage::Kind::start) {
      token_ = received.value;
    } else if (running_ != 0) {
      kill(running_, static_cast<int>(received.value));
    }
  }

  int channel_;
  std::vector<std::string> command_;
  Duration ttl_;
  Duration max_run_;
  sigset_t signal_mask_;
  pid_t wrapper_group_ = getpgrp();
  process::Descendants descendants_;
  int child_signals_ = -1;
  bool wrapper_alive_ = true;
  Uptime expiry_{};
  std::int64_t token_ = 0;
  pid_t running_ = 0;
  int status_ = 0;
};

}  // namespace

Watchdog::Watchdog(const std::vector<std::string>& command, Duration ttl, Duration max_run,
                   const sigset_t& signal_mask, std::span<char> command_line)
    : ttl_(ttl) {
  helper_ = process::fork_helper(watchdog_name, [&](int channel) {
    // A `pkill -f` that matches the wrapper's command line must not match the watchdog's.
    std::ranges::fill(command_line, '\0');
    std::string_view{watchdog_name}.copy(command_line.data(), command_line.size());
    post(channel, WatchdogProcess{channel, command, ttl, max_run, signal_mask}.run());
  });
}

Watchdog::~Watchdog() {
  close(helper_.channel);
  descendants_.kill();
}

void Watchdog::expires_at(Uptime expiry) {
  expiry_ = expiry;
  post(helper_.channel, WatchdogMessage{WatchdogMessage::Kind::expires_at, expiry.count()});
}

void Watchdog::start(std::int64_t token) const {
  post(helper_.channel, WatchdogMessage{WatchdogMessage::Kind::start, token});
}

void Watchdog::forward(int signal) const {
  post(helper_.channel, WatchdogMessage{WatchdogMessage::Kind::forward, signal});
}

std::optional<CommandEnding> Watchdog::ending() {
  const bool exited = waitpid(helper_.pid, nullptr, WNOHANG) != 0;
  if (!exited && uptime() < kill_time(expiry_, ttl_)) {
    return std::nullopt;
  }
  descendants_.kill();
  CommandEnding ending{.cut_short = true, .watchdog_died = exited};
  // If the watchdog exited with messages unread, one ECONNRESET comes before its report.
  if (recv(helper_.channel, &ending, sizeof ending, MSG_DONTWAIT) < 0 && errno == ECONNRESET) {
    recv(helper_.channel, &ending, sizeof ending, MSG_DONTWAIT);
  }
  return ending;
}

}  // namespace seawall::cli
