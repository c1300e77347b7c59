// A connection to a running proxy's control socket.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "net/address.hpp"
#include "net/descriptor.hpp"

namespace seawall::cli {

/// The proxy exited before it answered.
class ProxyGone : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Each function throws `ProxyGone`, or `std::runtime_error` if the proxy refuses or is silent.
class ControlClient {
 public:
  /// A proxy answers between reloads, and one of those may wait for a store and for DNS.
  static constexpr std::chrono::milliseconds usual_patience = std::chrono::seconds{30};
  static constexpr std::chrono::milliseconds for_ever{-1};

  /// Unset if no proxy listens there.
  [[nodiscard]] static std::optional<ControlClient> connect(const net::Address& address);

  /// Returns the socket that came with the answer, if one did.
  net::Descriptor ask(std::string_view request,
                      std::chrono::milliseconds patience = usual_patience) const;

  [[nodiscard]] const net::Descriptor& connection() const { return connection_; }

 private:
  ControlClient(net::Descriptor connection, std::string name)
      : connection_(std::move(connection)), name_(std::move(name)) {}

  net::Descriptor await_answer(std::chrono::milliseconds patience) const;

  net::Descriptor connection_;
  std::string name_;
};

}  // namespace seawall::cli
