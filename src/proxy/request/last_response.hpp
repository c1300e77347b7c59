// How a request's latest attempt ended. A response is held while the engine tries for a better one.
#pragma once

#include <optional>
#include <string>

#include "proxy/request/upstream_request.hpp"

namespace seawall::proxy {

/// At most one of `head` and `failure` is set.
class LastResponse {
 public:
  /// `head` must stay valid until `hold` or `clear`.
  void set(UpstreamRequest& request, const http::ResponseHead& head) {
    clear();
    head_ = &head;
    if (head.has_body) {
      source_ = &request;
    } else {
      request.stream = nullptr;
    }
  }

  void set(http::StreamError failure, std::string_view fault) {
    clear();
    fault_ = fault;
    failure_ = failure;
  }

  /// Copies the head, which its connection is about to overwrite.
  void hold() {
    held_head_ = *head_;
    held_head_.reason = held_reason_.assign(head_->reason);
    held_fields_.assign(head_->fields);
    held_head_.fields = held_fields_.view();
    head_ = &held_head_;
  }

  /// Reads far enough to free the connection of any usual error page.
  void hold_body(std::string_view bytes) {
    constexpr std::size_t most_held = std::size_t{16} * 1024;
    held_body_.add(bytes);
    source_->stream->pause(held_body_.total() > most_held);
  }
  void hold_end(http::Fields trailers) { held_body_.end(trailers); }

  /// The body's stream has ended or failed.
  void source_ended() { std::exchange(source_, nullptr)->stream = nullptr; }

  void clear() {
    if (source_ != nullptr) {
      std::exchange(source_, nullptr)->abort();
    }
    head_ = nullptr;
    failure_.reset();
    fault_.clear();
    held_body_.clear();
  }

  [[nodiscard]] const http::ResponseHead* head() const { return head_; }
  [[nodiscard]] std::optional<http::StreamError> failure() const { return failure_; }
  /// See `ClientStream::fault`.
  [[nodiscard]] std::string_view fault() const { return fault_; }
  /// What the body comes from. Null once it has all come.
  [[nodiscard]] UpstreamRequest* source() const { return source_; }
  [[nodiscard]] const BodyBuffer& held_body() const { return held_body_; }

 private:
  const http::ResponseHead* head_ = nullptr;
  std::optional<http::StreamError> failure_;
  std::string fault_;
  UpstreamRequest* source_ = nullptr;
  http::ResponseHead held_head_;
  std::string held_reason_;
  http::OwnedFields held_fields_;
  BodyBuffer held_body_;
};

}  // namespace seawall::proxy
