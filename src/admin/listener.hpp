// The admin listener's socket and thread.
#pragma once

#include <memory>
#include <string>

#include "admin/subject.hpp"
#include "config/config.hpp"

namespace seawall::admin {

/// Serves from construction to destruction, on a thread of its own that never waits for a request.
class Listener {
 public:
  /// Throws `std::runtime_error`, naming the address, if that cannot be bound.
  Listener(std::unique_ptr<Subject> subject, const config::Address& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// "http://HOST:PORT", with the port that the system chose if 0 was asked for, or "unix:PATH".
  [[nodiscard]] const std::string& url() const noexcept { return url_; }

 private:
  class State;
  std::unique_ptr<State> state_;
  std::string url_;
};

}  // namespace seawall::admin
