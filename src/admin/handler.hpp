// Routes and authorizes the admin listener's requests.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "admin/history.hpp"
#include "admin/reply.hpp"
#include "admin/subject.hpp"
#include "config/config.hpp"
#include "http/stream.hpp"
#include "net/address.hpp"

namespace seawall::admin {

/// Resolves a name, and throws `std::runtime_error` if it cannot.
[[nodiscard]] net::Address socket_address(const config::Address& address);

class AdminHandler {
 public:
  /// `address` is the listener's.
  AdminHandler(const Subject& subject, const History& history, const config::Address& address);

  [[nodiscard]] AdminReply answer(const http::ServerStream& stream, std::string_view body) const;

 private:
  [[nodiscard]] bool accepts_host(std::string_view authority) const;
  [[nodiscard]] AdminReply show(std::string_view target) const;
  [[nodiscard]] AdminReply change(const http::ServerStream& stream, std::string_view path,
                                  std::string_view body) const;

  const Subject& subject_;
  const History& history_;
  /// The listener's host, if that is on loopback.
  std::optional<std::string> loopback_host_;
};

}  // namespace seawall::admin
