// How much memory the process may have, and how much it has.
#pragma once

#include <cstddef>
#include <filesystem>

#include "config/config.hpp"
#include "net/descriptor.hpp"

namespace seawall::proxy {

/// The machine's, or a control group's limit if that is lower. `root` is where /sys and /proc are.
[[nodiscard]] std::size_t usable_memory(const std::filesystem::path& root = "/");

/// The configured one, or else a share of what is usable, or of what `ulimit -v` and `-d` leave.
[[nodiscard]] std::size_t memory_ceiling(const config::Config& config);

/// Under `ulimit -v` or `-d`, has all threads share one heap. Each would otherwise map its own, and
/// keep it at its largest. To be called before any starts.
void share_heap_if_capped();

/// From now on an allocation fails, rather than the process being killed, once the heap has grown
/// by the default ceiling's share of what is usable.
void cap_heap();

/// Thread-safe. Needs no descriptor after construction, since they may have run out.
class MemoryGauge {
 public:
  /// In bytes, and 0 without /proc.
  struct Reading {
    /// Resident with no file behind it, so that the kernel cannot take it back.
    std::size_t held = 0;
    /// Mapped for anything but data and stacks.
    std::size_t code = 0;
    /// Mapped for those.
    std::size_t data = 0;
  };

  MemoryGauge();

  [[nodiscard]] Reading read() const;

 private:
  net::Descriptor file_;
};

}  // namespace seawall::proxy
