// A request's body on its way to the upstream, and the part that is kept for another attempt.
#pragma once

#include "proxy/request/upstream_request.hpp"

namespace seawall::proxy {

class Upload {
 public:
  /// `replay_size` holds for the whole request, whatever a reload makes of the setting.
  void begin(std::size_t replay_size, const http::RequestHead& head) {
    replay_size_ = replay_size;
    has_body_ = head.has_body;
    awaits_continue_ = head.expects_continue;
  }

  void add(std::string_view bytes) {
    awaits_continue_ = false;
    body_.add(bytes);
  }
  void end(http::Fields trailers);
  void clear() { body_.clear(); }

  /// The client has been told to go on. Returns whether it was waiting for that.
  bool continued() { return std::exchange(awaits_continue_, false); }

  struct Progress {
    /// Some of the body is no longer kept, so no other attempt can be made.
    bool forgot = false;
    /// More is waiting than may be kept, so the client should pause.
    bool backed_up = false;
  };

  /// Sends what `request` has not had, unless it is null or congested.
  Progress feed(UpstreamRequest* request, bool short_of_memory);

  /// Whether `request` is held up by the client, and not by the upstream.
  [[nodiscard]] bool waits_on_client(const UpstreamRequest& request) const {
    return !complete() && !awaits_continue_ && !request.stream->congested();
  }
  [[nodiscard]] bool complete() const { return body_.complete(); }
  /// Whether more of a body is still to come.
  [[nodiscard]] bool streams() const { return has_body_ && !complete(); }
  [[nodiscard]] bool can_replay() const { return body_.total() <= replay_size_; }
  [[nodiscard]] std::size_t kept() const { return body_.kept().size(); }

 private:
  BodyBuffer body_;
  std::size_t replay_size_ = 0;
  bool has_body_ = false;
  bool awaits_continue_ = false;
};

}  // namespace seawall::proxy
