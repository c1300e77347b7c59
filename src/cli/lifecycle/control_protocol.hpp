// What is said on the control socket. Every release must understand the one before it.
//
// Each message is one packet of text. The proxy speaks first, and then answers each request. It
// says "ok", or else why it refuses.
//
//   drain        Answered when the inbound listeners are closed and their requests are done.
//   take over    Begins a takeover, which is called off if the connection ends before "serving".
//   socket NAME  The answer carries the listening socket of that name, if the proxy has one.
//   serving      The successor accepts connections, so the proxy drains and exits.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/descriptor.hpp"

namespace seawall::cli::control {

inline constexpr std::string_view ok = "ok";
inline constexpr std::string_view drain = "drain";
inline constexpr std::string_view take_over = "take over";
inline constexpr std::string_view socket_prefix = "socket ";
inline constexpr std::string_view serving = "serving";

struct Message {
  /// Empty if the connection has ended.
  std::string text{};
  net::Descriptor socket{};
};

/// A failure shows at the next `receive`. `socket` may be null.
void send(const net::Descriptor& connection, std::string_view text,
          const net::Descriptor* socket = nullptr);
/// Unset if nothing has come yet.
[[nodiscard]] std::optional<Message> receive(const net::Descriptor& connection);

/// Whether the process at the other end belongs to this one's user, or to root.
[[nodiscard]] bool trusts_peer(const net::Descriptor& connection);

}  // namespace seawall::cli::control
