// Turns the bytes of an HTTP/1 message into its head and the pieces of its body.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "http/stream.hpp"

namespace seawall::http {

/// Why a message is refused. Its connection cannot be used again.
struct Violation {
  /// What a server answers.
  int status = 400;
  std::string_view why{};
};

/// Those that a request can have in any version of HTTP.
namespace violations {

inline constexpr Violation bad_target{400, "The request target is not a path or an http URL."};
inline constexpr Violation too_slow{408, "The request did not arrive in time."};
inline constexpr Violation too_large{431,
                                     "The header or trailer fields are too large or too many."};
inline constexpr Violation connect_unsupported{501, "CONNECT is not supported."};

}  // namespace violations

[[nodiscard]] bool is_authority(std::string_view text);
/// Whether `target` is a path with its query, or the "*" of OPTIONS.
[[nodiscard]] bool is_path(std::string_view method, std::string_view target);

struct Piece {
  enum class Kind : std::uint8_t { nothing, head, body, violation };

  Kind kind = Kind::nothing;
  /// How much of the input was used. What was not must be offered again, with more behind it.
  std::size_t used = 0;
  /// A part of the input, and never empty.
  std::string_view body{};
  /// The message ends with this piece.
  bool last = false;
};

/// Reads one message after another, and allocates only to grow. `Head` is `RequestHead` or
/// `ResponseHead`.
template <class Head>
class MessageReader {
 public:
  explicit MessageReader(const Limits& limits);
  MessageReader(const MessageReader&) = delete;
  MessageReader& operator=(const MessageReader&) = delete;
  ~MessageReader();

  /// Comes before each message, and each 1xx is one. `bodiless` is for the answer to HEAD.
  void start(bool bodiless = false);
  [[nodiscard]] Piece read(std::string_view input);

  /// These are valid from the head's piece until the next `start`.
  [[nodiscard]] const Head& head() const noexcept;
  [[nodiscard]] bool keep_alive() const noexcept;
  /// For a response: how long the server says that it keeps an idle connection.
  [[nodiscard]] std::optional<Duration> keep_alive_timeout() const noexcept;
  /// The value of `Upgrade`.
  [[nodiscard]] std::string_view upgrade() const noexcept;
  /// Only the end of the connection ends the body.
  [[nodiscard]] bool ends_at_close() const noexcept;

  /// Valid after the last piece.
  [[nodiscard]] Fields trailers() const noexcept;
  [[nodiscard]] const Violation& violation() const noexcept;

 private:
  class State;
  std::unique_ptr<State> state_;
};

extern template class MessageReader<RequestHead>;
extern template class MessageReader<ResponseHead>;

}  // namespace seawall::http
