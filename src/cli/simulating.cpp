#include "cli/simulating.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>

#include <unistd.h>

#include "cli/commands.hpp"
#include "config/diagnostics.hpp"
#include "proxy/resources/memory.hpp"

namespace seawall::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto wipe_line = "\r\x1b[K";

/// An exception could not be relied on to get out of the model, or to leave memory for a message.
[[noreturn]] void refuse_for_lack_of_memory() {
  std::fputs(
      "seawall: the scenario needs more memory than there is here; lower its rates, timeouts, "
      "cache keys, replicas or proxies\n",
      stderr);
  std::_Exit(static_cast<int>(ExitStatus::bad_input));
}

}  // namespace

ProgressLine::ProgressLine() : terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() { std::cerr << (terminal_ ? wipe_line : ""); }

void ProgressLine::show(const std::function<std::string()>& text) {
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ >= (terminal_ ? 200ms : 5s)) {
    shown_ = now;
    std::cerr << (terminal_ ? wipe_line + text() : text() + '\n');
  }
}

void bound_memory() {
  proxy::cap_heap();
  std::set_new_handler(refuse_for_lack_of_memory);
}

std::uint64_t parse_seed(const std::optional<std::string>& flag) {
  const std::string text = flag.value_or("1");
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw BadUsage{"--seed must be a whole number from 0 to 2^64 - 1, not " + config::quote(text)};
  }
  return seed;
}

}  // namespace seawall::cli
