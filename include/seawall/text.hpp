// A string in a struct of options.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <seawall/detail/standard.hpp>

namespace seawall {

namespace detail {
struct TextBuffer {
  std::atomic<std::size_t> users;
  std::string text;
};
}  // namespace detail

/// A copy of a string, so that options never refer to one that has been destroyed. Unlike a
/// `std::string` it converts from a `std::string_view`. It reuses the memory of the thread's
/// earlier ones, and its copies share theirs, so that a call with a key does not allocate.
class Text {
 public:
  Text() noexcept = default;
  template <class String>
  requires std::is_convertible_v<const String&, std::string_view> Text(const String& text)
      : buffer_(copy(text)) {}
  Text(const Text& other) noexcept : buffer_(other.buffer_) {
    if (buffer_ != nullptr) {
      buffer_->users.fetch_add(1, std::memory_order_relaxed);
    }
  }
  Text(Text&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  Text& operator=(Text other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Text() {
    if (buffer_ != nullptr) {
      release(buffer_);
    }
  }

  operator std::string_view() const noexcept {
    return buffer_ != nullptr ? buffer_->text : std::string_view{};
  }
  [[nodiscard]] std::size_t size() const noexcept { return std::string_view{*this}.size(); }
  [[nodiscard]] bool empty() const noexcept { return buffer_ == nullptr; }
  [[nodiscard]] bool operator==(std::string_view other) const noexcept {
    return other.compare(*this) == 0;
  }

 private:
  /// Null for an empty text.
  static detail::TextBuffer* copy(std::string_view text);
  static void release(detail::TextBuffer* buffer) noexcept;

  detail::TextBuffer* buffer_ = nullptr;
};

}  // namespace seawall
