// Receives signals by polling, without handlers.
#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

#include <sys/signalfd.h>

namespace seawall::cli {

/// Threads inherit a mask, so if there are none yet, these signals reach `next` and nothing else.
class Signals {
 public:
  Signals() { sigemptyset(&caught_); }

  void catch_too(std::initializer_list<int> numbers) {
    for (const int number : numbers) {
      sigaddset(&caught_, number);
    }
    pthread_sigmask(SIG_BLOCK, &caught_, nullptr);
  }

  /// Negative if none has come. `max_wait` is under a second.
  [[nodiscard]] int next(std::chrono::nanoseconds max_wait, siginfo_t* details = nullptr) const {
    const timespec span{.tv_sec = 0, .tv_nsec = max_wait.count()};
    return sigtimedwait(&caught_, details, &span);
  }

  /// Whether `number` has come, and waits for `next`.
  [[nodiscard]] static bool is_pending(int number) {
    sigset_t pending{};
    sigpending(&pending);
    return sigismember(&pending, number) == 1;
  }

  /// Is readable when `next` has one of those caught so far. The caller closes it.
  [[nodiscard]] int open_descriptor() const {
    return signalfd(-1, &caught_, SFD_NONBLOCK | SFD_CLOEXEC);
  }

 private:
  sigset_t caught_{};
};

}  // namespace seawall::cli
