#include <array>
#include <utility>

#include <seawall/detail/recycled.hpp>

#include "library/per_thread.hpp"

namespace seawall::detail {
namespace {

/// Sizes are rounded up to a cache line, so that few lists are needed.
constexpr std::size_t block_step = 64;
constexpr std::size_t largest_block = 2048;
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t most_spare_bytes = 0;  // A block that is kept would hide a use after its end.
#else
/// For each thread: enough for the few thousand calls that may end in one turn of an event loop.
constexpr std::size_t most_spare_bytes = std::size_t{2} << 20;
#endif

constexpr std::size_t steps_in(std::size_t size) { return (size + block_step - 1) / block_step; }

struct SpareBlocks {
  struct Block {
    Block* next;
  };

  ~SpareBlocks() {
    for (Block* block : by_steps) {
      while (block != nullptr) {
        Block* next = block->next;
        ::operator delete(std::exchange(block, next));
      }
    }
  }

  std::array<Block*, steps_in(largest_block) + 1> by_steps{};
  std::size_t bytes = 0;
};

SpareBlocks* spares_for(std::size_t size) noexcept {
  return size <= largest_block ? library::per_thread<SpareBlocks>() : nullptr;
}

}  // namespace

void* allocate_recycled(std::size_t size) {
  const std::size_t steps = steps_in(size);
  SpareBlocks* spares = spares_for(size);
  if (spares == nullptr || spares->by_steps[steps] == nullptr) {
    return ::operator new(steps* block_step);
  }
  spares->bytes -= steps * block_step;
  return std::exchange(spares->by_steps[steps], spares->by_steps[steps]->next);
}

void recycle(void* block, std::size_t size) noexcept {
  const std::size_t steps = steps_in(size);
  SpareBlocks* spares = spares_for(size);
  if (spares == nullptr || spares->bytes + steps * block_step > most_spare_bytes) {
    ::operator delete(block);
    return;
  }
  spares->bytes += steps * block_step;
  spares->by_steps[steps] = new (block) SpareBlocks::Block{spares->by_steps[steps]};
}

}  // namespace seawall::detail
