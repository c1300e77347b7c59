// The admin listener, for whoever starts one.
#pragma once

#include <memory>
#include <string>

#include "config/config.hpp"
#include "proxy/proxy.hpp"

namespace seawall::admin {

/// Serves from construction to destruction, on a thread of its own that never waits for a worker.
class Admin {
 public:
  /// `proxy` must outlive this. The token is that of its configuration at each request. Throws
  /// `std::runtime_error`, naming the address, if that cannot be bound.
  Admin(const proxy::Proxy& proxy, const config::Address& address);
  Admin(const Admin&) = delete;
  Admin& operator=(const Admin&) = delete;
  ~Admin();

  /// "http://HOST:PORT", with the port that the system chose if 0 was asked for, or "unix:PATH".
  [[nodiscard]] const std::string& url() const noexcept { return url_; }

 private:
  class State;
  std::unique_ptr<State> state_;
  std::string url_;
};

}  // namespace seawall::admin
