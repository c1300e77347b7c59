// Keeps a listener from running in the middle of a change of options.
#pragma once

#include <string>
#include <vector>

#include <seawall/events.hpp>

namespace seawall::engine {

/// Collects the events that its thread causes, until `release`. One at a time on each thread.
class PostponedEvents {
 public:
  PostponedEvents() noexcept { open_ = this; }
  PostponedEvents(const PostponedEvents&) = delete;
  PostponedEvents& operator=(const PostponedEvents&) = delete;
  ~PostponedEvents() { open_ = nullptr; }

  /// False if this thread postpones nothing, and the event is to be told now.
  [[nodiscard]] static bool take(const Event& event) {
    if (open_ == nullptr) {
      return false;
    }
    open_->kept_.push_back({event, std::string{event.endpoint}, std::string{event.cause}});
    return true;
  }

  /// Stops collecting, and gives `tell` each event in turn.
  void release(const auto& tell) {
    open_ = nullptr;
    for (auto& [event, endpoint, cause] : kept_) {
      event.endpoint = endpoint;
      event.cause = cause;
      tell(event);
    }
  }

 private:
  /// An event, with the text that its views need.
  struct Kept {
    Event event;
    std::string endpoint;
    std::string cause;
  };

  static inline constinit thread_local PostponedEvents* open_ = nullptr;

  std::vector<Kept> kept_;
};

}  // namespace seawall::engine
