// Writes HTTP/1.1 messages to a socket.
#pragma once

#include <cstdint>
#include <string_view>

#include "http/message.hpp"
#include "net/socket.hpp"

namespace seawall::http {

/// How the end of a body is shown.
enum class Framing : std::uint8_t { no_body, length, chunked, close };

/// Frames every message afresh, so nothing of how a peer framed it reaches the next hop.
class MessageWriter {
 public:
  explicit MessageWriter(net::Socket& socket) : socket_(socket) {}

  /// With `last`, the server is asked to close the connection after its response.
  void write_head(const RequestHead& head, bool last);
  /// `connection` is the value of that field, or empty for none.
  void write_head(const ResponseHead& head, Framing framing, std::string_view connection);
  /// Writes one more byte of what every response begins with, before the response is known.
  /// Returns how many that makes, or 0 if there was none left.
  std::size_t write_ahead();
  void write_body(std::string_view bytes);
  void write_end(Fields trailers);

  [[nodiscard]] Framing framing() const noexcept { return framing_; }

 private:
  void write_fields(Fields fields);
  void end_head(std::optional<std::uint64_t> length, Framing framing);

  net::Socket& socket_;
  Framing framing_ = Framing::no_body;
  std::uint8_t written_ahead_ = 0;
};

}  // namespace seawall::http
