// The admin listener's socket and thread.
#pragma once

#include <memory>
#include <string>

#include "admin/subject.hpp"
#include "config/config.hpp"

namespace seawall::net {
class ListeningSocket;
}

namespace seawall::admin {

/// Serves from construction to destruction, on a thread of its own that never waits for a request.
class Listener {
 public:
  /// Throws `std::runtime_error`, naming the address, if that cannot be bound. `socket`, if
  /// given, is already bound to it.
  Listener(std::unique_ptr<Subject> subject, const config::Address& address,
           std::shared_ptr<net::ListeningSocket> socket = {});
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// "http://HOST:PORT", with the port that the system chose if 0 was asked for, or "unix:PATH".
  [[nodiscard]] const std::string& url() const noexcept { return url_; }

  /// If another process has the socket too, leaves new clients to that one. Each connection to this
  /// one then ends after its next answer.
  void give_way();
  /// The same, and then waits a moment for those connections to end.
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
  std::string url_;
};

}  // namespace seawall::admin
