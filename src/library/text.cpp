#include <array>
#include <memory>

#include <seawall/text.hpp>

#include "library/per_thread.hpp"

namespace seawall {
namespace {

/// What a thread keeps for its next texts: enough for a few nested calls, and at most 64 KiB.
struct SpareBuffers {
  static constexpr std::size_t largest = 8192;

  std::array<std::unique_ptr<detail::TextBuffer>, 8> buffers;
  std::size_t count = 0;
};

}  // namespace

detail::TextBuffer* Text::copy(std::string_view text) {
  if (text.empty()) {
    return nullptr;
  }
  auto* spares = library::per_thread<SpareBuffers>();
  auto buffer = spares != nullptr && spares->count > 0 ? std::move(spares->buffers[--spares->count])
                                                       : std::make_unique<detail::TextBuffer>();
  buffer->text.assign(text);
  buffer->users.store(1, std::memory_order_relaxed);
  return buffer.release();
}

void Text::release(detail::TextBuffer* buffer) noexcept {
  if (buffer->users.fetch_sub(1, std::memory_order_acq_rel) > 1) {
    return;
  }
  std::unique_ptr<detail::TextBuffer> owned{buffer};
  auto* spares = library::per_thread<SpareBuffers>();
  if (spares != nullptr && spares->count < spares->buffers.size() &&
      owned->text.capacity() <= SpareBuffers::largest) {
    spares->buffers[spares->count++] = std::move(owned);
  }
}

}  // namespace seawall
