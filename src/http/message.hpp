// HTTP messages, whatever version carries them, and the syntax that their fields share.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"

namespace seawall::net {
class Socket;
}  // namespace seawall::net

namespace seawall::http {

struct Field {
  std::string_view name{};
  std::string_view value{};
};

/// End-to-end fields only. What concerns one connection (framing, `Host`, `Connection` and all
/// that it names) is the business of the protocol underneath.
using Fields = std::span<const Field>;

struct RequestHead {
  std::string_view method{};
  /// A path with its query, or "*".
  std::string_view target{};
  /// `Host`. Only an HTTP/1.0 client may leave it out.
  std::string_view authority{};
  /// As `Via` writes it: "1.1".
  std::string_view version = "1.1";
  Fields fields{};
  std::optional<std::uint64_t> length{};
  bool has_body = false;
  /// The client waits for a 100 before it sends its body.
  bool expects_continue = false;
  /// The protocols that the client asks to go on with, which only an HTTP/1.1 connection can do.
  std::string_view upgrade{};
};

/// A connection that has stopped speaking HTTP, for whoever takes it over.
struct Switched {
  net::Socket& socket;
  /// What came behind the response head.
  std::string_view unread;
  std::string_view protocol;
};

struct ResponseHead {
  int status = 200;
  std::string_view reason{};
  Fields fields{};
  /// An answer to HEAD, or a 304, may have a length and yet no body.
  std::optional<std::uint64_t> length{};
  bool has_body = false;
  /// Set for a 101, which is a final response. Like the views, it lasts for one call.
  const Switched* switched = nullptr;
};

/// A copy of some fields that owns its text.
class OwnedFields {
 public:
  OwnedFields() = default;
  OwnedFields(OwnedFields&&) = default;
  OwnedFields& operator=(OwnedFields&&) = default;

  void assign(Fields fields);
  [[nodiscard]] Fields view() const noexcept { return fields_; }
  [[nodiscard]] std::size_t footprint() const noexcept {
    return text_.capacity() + fields_.capacity() * sizeof(Field);
  }

 private:
  std::vector<char> text_;
  std::vector<Field> fields_;
};

/// A number as text, with no allocation.
class Digits {
 public:
  explicit Digits(std::uint64_t number = 0, int base = 10) noexcept
      : size_(std::to_chars(text_.begin(), text_.end(), number, base).ptr - text_.begin()) {}

  operator std::string_view() const noexcept { return {text_.data(), size_}; }

 private:
  std::array<char, 20> text_{};
  std::size_t size_;
};

[[nodiscard]] constexpr char to_lower(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// Equality that ignores case, as names and most tokens do.
[[nodiscard]] constexpr bool same(std::string_view a, std::string_view b) noexcept {
  if (a.size() != b.size()) {
    return false;
  }
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) {
      return false;
    }
  }
  return true;
}

[[nodiscard]] constexpr bool begins_with(std::string_view text, std::string_view start) noexcept {
  return text.size() >= start.size() && same({text.data(), start.size()}, start);
}

/// The value of the first field of that name.
[[nodiscard]] inline std::optional<std::string_view> find(Fields fields,
                                                          std::string_view name) noexcept {
  for (const Field& field : fields) {
    if (same(field.name, name)) {
      return field.value;
    }
  }
  return std::nullopt;
}

/// Of the names and values together.
[[nodiscard]] inline std::size_t size_of(Fields fields) noexcept {
  std::size_t size = 0;
  for (const Field& field : fields) {
    size += field.name.size() + field.value.size();
  }
  return size;
}

/// Takes the next member off a comma-separated list. Empty at the list's end.
[[nodiscard]] std::string_view take_member(std::string_view& list) noexcept;

/// Whether `token` is a member of the comma-separated `list`.
[[nodiscard]] bool lists(std::string_view list, std::string_view token) noexcept;

[[nodiscard]] bool is_token(std::string_view text) noexcept;

/// The members of every field of that name.
[[nodiscard]] std::vector<std::string_view> members(Fields fields, std::string_view name);

/// Whether one of those members is one of `wanted`, with or without a value.
[[nodiscard]] bool has_directive(Fields fields, std::string_view name,
                                 std::initializer_list<std::string_view> wanted);

/// An authority's host, without a port, brackets or a final dot.
[[nodiscard]] std::string_view host_of(std::string_view authority) noexcept;

/// Reads all three forms of RFC 9110.
[[nodiscard]] std::optional<std::chrono::sys_seconds> parse_date(std::string_view text);

/// The present, for `Date`. Valid until this thread calls again.
[[nodiscard]] std::string_view current_date();

[[nodiscard]] std::string_view reason_phrase(int status);

}  // namespace seawall::http
