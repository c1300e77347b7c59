// Events that wait until a lock is released, so that a listener never runs under it.
#pragma once

#include <string>
#include <vector>

#include <seawall/events.hpp>

namespace seawall::engine {

/// Copies the text that each event refers to. Not thread-safe.
class EventBuffer {
 public:
  void add(const Event& event) {
    events_.push_back({event, std::string{event.operation}, std::string{event.endpoint},
                       std::string{event.cause}, std::string{event.caller}});
  }

  void deliver_to(const auto& listener) {
    for (auto& [event, operation, endpoint, cause, caller] : events_) {
      event.operation = operation;
      event.caller = caller;
      event.endpoint = endpoint;
      event.cause = cause;
      listener(event);
    }
  }

 private:
  struct Stored {
    Event event;
    std::string operation;
    std::string endpoint;
    std::string cause;
    std::string caller;
  };

  std::vector<Stored> events_;
};

}  // namespace seawall::engine
