// Bytes on their way into or out of a socket.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.hpp"

namespace seawall::net {

/// Memory that a thread's buffers borrow, so that an idle connection holds none and a busy one
/// allocates none.
class Blocks {
 public:
  using Block = std::vector<char>;

  [[nodiscard]] Block take(std::size_t size) {
    if (size > usual_size || spare_.empty()) {
      size = std::max(size, usual_size);
      on_allocation_(size);
      return Block(size);
    }
    Block block = std::move(spare_.back());
    spare_.pop_back();
    return block;
  }

  void give_back(Block block) {
    if (block.size() == usual_size && spare_.size() < most_spare) {
      spare_.push_back(std::move(block));
    }
  }

  void free_spares() noexcept { spare_.clear(); }

  /// `listener` is told the size of each block that is not a spare one. It may not use a buffer.
  void on_allocation(std::function<void(std::size_t)> listener) {
    on_allocation_ = std::move(listener);
  }

 private:
  static constexpr std::size_t usual_size = 4096;
  static constexpr std::size_t most_spare = 1024;

  std::vector<Block> spare_;
  std::function<void(std::size_t)> on_allocation_ = [](std::size_t /*size*/) {};
};

/// A contiguous queue of bytes.
class Buffer {
 public:
  explicit Buffer(Blocks& blocks) : blocks_(blocks) {}

  [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
  [[nodiscard]] std::size_t size() const noexcept { return end_ - begin_; }
  [[nodiscard]] std::string_view view() const noexcept { return {block_.data() + begin_, size()}; }

  template <class... Parts>
  void append(const Parts&... parts) {
    const std::size_t extra = (std::string_view{parts}.size() + ...);
    if (extra > block_.size() - end_) {
      make_room(extra);
    }
    char* out = block_.data() + end_;
    ((out = put(parts, out)), ...);
    end_ += extra;
  }

  void consume(std::size_t count) {
    SEAWALL_DEBUG_CHECK(count <= size());
    begin_ += count;
    if (empty()) {
      blocks_.give_back(std::exchange(block_, {}));
      begin_ = 0;
      end_ = 0;
    }
  }

 private:
  // Unlike std::copy, g++ 12's std::ranges::copy would move these one byte at a time.
  static char* put(std::string_view text, char* out) {
    return std::copy(text.begin(), text.end(), out);
  }

  void make_room(std::size_t extra) {
    Blocks::Block larger = blocks_.take(2 * size() + extra);
    put(view(), larger.data());
    blocks_.give_back(std::exchange(block_, std::move(larger)));
    end_ -= std::exchange(begin_, 0);
  }

  Blocks& blocks_;
  Blocks::Block block_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace seawall::net
