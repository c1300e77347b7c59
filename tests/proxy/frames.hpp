// HTTP/2 frames on a wire, for saying what no real peer can be made to say on cue.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "support/sockets.hpp"

namespace seawall::test {

enum class Kind : std::uint8_t {
  data = 0,
  headers = 1,
  reset = 3,
  settings = 4,
  ping = 6,
  goaway = 7,
  window_update = 8,
  closed = 255,  ///< The connection ended instead.
};

inline constexpr std::uint8_t end_stream = 1;
inline constexpr std::uint8_t ack = 1;
inline constexpr std::uint8_t end_headers = 4;
inline constexpr std::uint32_t protocol_error = 1;
inline constexpr std::uint32_t refused_stream = 7;
inline constexpr std::uint32_t cancel = 8;
inline constexpr std::uint32_t http1_required = 13;
inline constexpr std::uint32_t enhance_your_calm = 11;
inline constexpr std::uint32_t initial_window_size = 4;
/// ":status: 200" in HPACK.
inline constexpr std::string_view status_ok = "\x88";

inline std::string octets(std::size_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U),
          static_cast<char>(number >> 8U), static_cast<char>(number)};
}

inline std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) {
    number = number << 8U | static_cast<std::uint8_t>(byte);
  }
  return number;
}

struct Frame {
  Kind kind = Kind::closed;
  std::uint8_t flags = 0;
  std::uint32_t stream = 0;
  std::string payload{};

  [[nodiscard]] std::string bytes() const {
    return octets(payload.size()).substr(1) + static_cast<char>(kind) + static_cast<char>(flags) +
           octets(stream) + payload;
  }
  /// The payload's 32-bit numbers.
  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    return number_in(payload.substr(4 * index, 4));
  }
};

inline Frame next_frame(Wire& wire) {
  const std::string head = wire.take(9);
  if (head.size() < 9) {
    return {};
  }
  return {static_cast<Kind>(head[3]), static_cast<std::uint8_t>(head[4]), number_in(head.substr(5)),
          wire.take(number_in(head.substr(0, 3)))};
}

/// Skips the frames of other kinds.
inline Frame await(Wire& wire, Kind kind) {
  Frame frame = next_frame(wire);
  while (frame.kind != kind && frame.kind != Kind::closed) {
    frame = next_frame(wire);
  }
  return frame;
}

/// Names and values must be shorter than 127 bytes.
inline std::string literals(
    std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
  std::string block;
  for (const auto& [name, value] : fields) {
    block.append(1, '\0').append(1, static_cast<char>(name.size())).append(name);
    block.append(1, static_cast<char>(value.size())).append(value);
  }
  return block;
}

inline std::string request_on(std::uint32_t stream, std::string_view method = "GET",
                              const std::string& more_fields = "",
                              std::uint8_t flags = end_headers | end_stream) {
  const std::string control =
      literals({{":method", method}, {":scheme", "http"}, {":authority", "a"}, {":path", "/"}});
  return Frame{Kind::headers, flags, stream, control + more_fields}.bytes();
}

inline std::string ok_on(std::uint32_t stream) {
  return Frame{Kind::headers, end_headers | end_stream, stream, std::string{status_ok}}.bytes();
}

inline std::string client_greeting() {
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + Frame{Kind::settings}.bytes();
}

/// For an `Origin` that reads heads only, and so has had the first part of the client's greeting.
inline void greet_client(Wire& wire) {
  wire.read_head();
  wire.send(Frame{Kind::settings}.bytes());
}

}  // namespace seawall::test
