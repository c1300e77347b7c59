// Stands in for ThreadSanitizer's runtime, which the compiler tells of every access to memory. Each
// thread counts its accesses by cache line, in a file `accesses.THREAD` that bench/sharing reads.
// While a thread holds a lock, the lines that it guards stay with that thread. So they count once.
//
// It uses no template of the standard library, since the linker might pick an instrumented copy.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

struct Line {
  /// The address over the size of a cache line. Zero in a free slot.
  std::uintptr_t number;
  std::uint64_t reads;
  std::uint64_t writes;
  /// The instruction after the latest write.
  void* writer;
  /// The critical sections in which it was last read and written.
  std::uint32_t read_in;
  std::uint32_t written_in;
};

constexpr std::size_t line_size = 64;
constexpr int slot_bits = 20;
constexpr std::size_t slots = std::size_t{1} << slot_bits;

Line* map_table() {
  char name[32];
  std::snprintf(name, sizeof name, "accesses.%d", gettid());
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0 || ftruncate(file, slots * sizeof(Line)) != 0) {
    std::perror(name);
    std::abort();
  }
  return static_cast<Line*>(
      mmap(nullptr, slots * sizeof(Line), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

Line& line_of(const volatile void* address) {
  thread_local Line* const table = map_table();
  thread_local std::size_t used = 0;
  const std::uintptr_t number = reinterpret_cast<std::uintptr_t>(address) / line_size;
  std::size_t slot = number * 0x9e3779b97f4a7c15 >> (64 - slot_bits);
  while (table[slot].number != number && table[slot].number != 0) {
    slot = (slot + 1) % slots;
  }
  if (table[slot].number == 0 && ++used == slots) {
    std::fputs("a thread has used more memory than its table can hold\n", stderr);
    std::abort();
  }
  table[slot].number = number;
  return table[slot];
}

thread_local int locks_held = 0;
thread_local std::uint32_t critical_section = 0;

bool counts(std::uint32_t& last_counted_in) {
  const bool repeated = locks_held > 0 && last_counted_in == critical_section;
  last_counted_in = critical_section;
  return !repeated;
}

void note_read(const volatile void* address) {
  Line& line = line_of(address);
  line.reads += counts(line.read_in) ? 1 : 0;
}

[[gnu::always_inline]] inline void note_write(const volatile void* address) {
  Line& line = line_of(address);
  line.writes += counts(line.written_in) ? 1 : 0;
  line.writer = __builtin_return_address(0);
}

[[gnu::always_inline]] inline int note_lock(pthread_mutex_t* mutex, int error) {
  if (error == 0 && locks_held++ == 0) {
    ++critical_section;
  }
  note_write(mutex);
  return error;
}

}  // namespace

#define PLAIN(bytes)                                             \
  void __tsan_read##bytes(void* address) { note_read(address); } \
  void __tsan_write##bytes(void* address) { note_write(address); }

#define UPDATE(bits, name, builtin)                                                       \
  std::uint##bits##_t __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* address, \
                                                   std::uint##bits##_t value, int) {      \
    note_write(address);                                                                  \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                     \
  }

#define COMPARE_EXCHANGE(bits, name)                                                               \
  bool __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* address,                         \
                                    std::uint##bits##_t* expected, std::uint##bits##_t value, int, \
                                    int) {                                                         \
    note_write(address);                                                                           \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST,          \
                                       __ATOMIC_SEQ_CST);                                          \
  }

#define ATOMIC(bits)                                                                          \
  std::uint##bits##_t __tsan_atomic##bits##_load(const volatile std::uint##bits##_t* address, \
                                                 int) {                                       \
    note_read(address);                                                                       \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                        \
  }                                                                                           \
  UPDATE(bits, store, __atomic_exchange_n)                                                    \
  UPDATE(bits, exchange, __atomic_exchange_n)                                                 \
  UPDATE(bits, fetch_add, __atomic_fetch_add)                                                 \
  UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                 \
  UPDATE(bits, fetch_and, __atomic_fetch_and)                                                 \
  UPDATE(bits, fetch_or, __atomic_fetch_or)                                                   \
  COMPARE_EXCHANGE(bits, compare_exchange_strong)                                             \
  COMPARE_EXCHANGE(bits, compare_exchange_weak)

extern "C" {

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8)
ATOMIC(16)
ATOMIC(32)
ATOMIC(64)

void __tsan_init() {}
void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_vptr_update(void* address, void* /*table*/) { note_write(address); }

void __tsan_read_range(const char* address, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += line_size) {
    note_read(address + offset);
  }
}

void __tsan_write_range(const char* address, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += line_size) {
    note_write(address + offset);
  }
}

int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __real_pthread_mutex_trylock(pthread_mutex_t* mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t* mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  return note_lock(mutex, __real_pthread_mutex_lock(mutex));
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  return note_lock(mutex, __real_pthread_mutex_trylock(mutex));
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t* mutex) {
  --locks_held;
  return __real_pthread_mutex_unlock(mutex);
}
}
