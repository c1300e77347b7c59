#include "proxy/resources/memory.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "proxy/resources/control_groups.hpp"
#include "proxy/resources/processors.hpp"

namespace seawall::proxy {
namespace {

/// Beside the workers: two logs, the housekeeper, DNS, the admin listener, keys and a drain.
constexpr std::size_t other_threads = 7;

std::size_t in_bytes(std::size_t pages) { return pages * sysconf(_SC_PAGESIZE); }

std::size_t capped(std::size_t bytes, const std::filesystem::path& file) {
  std::size_t limit = 0;
  // "max" does not read as a number.
  return std::ifstream{file} >> limit ? std::min(bytes, limit) : bytes;
}

std::size_t cap_on(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

std::size_t stack_size() {
  pthread_attr_t usual;
  std::size_t size = 0;
  pthread_attr_init(&usual);
  pthread_attr_getstacksize(&usual, &size);
  pthread_attr_destroy(&usual);
  return size;
}

std::size_t left_of(std::size_t whole, std::size_t taken) { return whole - std::min(whole, taken); }

std::size_t default_share() { return usable_memory() / 4 * 3; }

/// How much of a heap may be mapped before an allocation fails.
std::size_t room_for_heap(const config::Config& config) {
  const std::size_t data =
      std::min(cap_on(RLIMIT_DATA), left_of(cap_on(RLIMIT_AS), MemoryGauge{}.read().code));
  const std::size_t threads = worker_count(config) + config.fleet_limits.size() + other_threads;
  return left_of(data, threads * stack_size());
}

}  // namespace

std::size_t usable_memory(const std::filesystem::path& root) {
  const auto groups = control_groups(root);
  std::size_t bytes =
      capped(in_bytes(sysconf(_SC_PHYS_PAGES)), groups.front() / "memory/memory.limit_in_bytes");
  for (const std::filesystem::path& group : groups) {
    bytes = capped(capped(bytes, group / "memory.max"), group / "memory.high");
  }
  return bytes;
}

// Each share leaves room for the requests that are under way. A control group also counts the
// kernel's socket buffers, and a cap counts what is only mapped: up to half of a growing buffer.
std::size_t memory_ceiling(const config::Config& config) {
  if (config.limits.memory) {
    return *config.limits.memory;
  }
  return std::min(default_share(),
                  std::max(room_for_heap(config) / 3, config::Limits::least_memory));
}

void share_heap_if_capped() {
  if (cap_on(RLIMIT_AS) != RLIM_INFINITY || cap_on(RLIMIT_DATA) != RLIM_INFINITY) {
    mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe)
  }
}

void cap_heap() {
  if (rlimit limit{}; getrlimit(RLIMIT_DATA, &limit) == 0) {
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, MemoryGauge{}.read().data + default_share());
    setrlimit(RLIMIT_DATA, &limit);
  }
}

MemoryGauge::MemoryGauge() : file_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

MemoryGauge::Reading MemoryGauge::read() const {
  std::array<char, 128> text{};
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::size_t backed = 0;
  std::size_t unused = 0;
  std::size_t data = 0;
  if (pread(file_.number(), text.data(), text.size() - 1, 0) > 0) {
    std::istringstream{text.data()} >> mapped >> resident >> backed >> unused >> unused >> data;
  }
  return {
      .held = in_bytes(resident - backed), .code = in_bytes(mapped - data), .data = in_bytes(data)};
}

}  // namespace seawall::proxy
