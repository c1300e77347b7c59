// Routes and authorizes the admin listener's requests.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "admin/history.hpp"
#include "admin/reply.hpp"
#include "http/stream.hpp"

namespace seawall::admin {

class AdminHandler {
 public:
  /// `address` is the listener's.
  AdminHandler(const proxy::Proxy& proxy, const History& history, const config::Address& address);

  [[nodiscard]] AdminReply answer(const http::ServerStream& stream, std::string_view body) const;

 private:
  [[nodiscard]] bool accepts_host(std::string_view authority) const;
  [[nodiscard]] AdminReply show(std::string_view target) const;
  [[nodiscard]] AdminReply change(const http::ServerStream& stream, std::string_view path,
                                  std::string_view body) const;

  const proxy::Proxy& proxy_;
  const History& history_;
  /// The listener's host, if that is on loopback.
  std::optional<std::string> loopback_host_;
};

}  // namespace seawall::admin
