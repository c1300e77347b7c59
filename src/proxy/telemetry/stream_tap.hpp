// A stream that stands between a client and whoever answers it.
#pragma once

#include "http/stream.hpp"

namespace seawall::proxy {

/// Passes everything on, in both directions. A derived class overrides what it wants to see.
class StreamTap : public http::ServerStream, protected http::StreamHandler {
 public:
  [[nodiscard]] const http::RequestHead& request() const final { return client_->request(); }
  [[nodiscard]] const http::Peer& peer() const final { return client_->peer(); }
  [[nodiscard]] bool congested() const final { return client_->congested(); }
  void pause(bool paused) final { client_->pause(paused); }
  void allow_silence(Duration span) final { client_->allow_silence(span); }
  void attach(StreamHandler& handler) final {
    handler_ = &handler;
    client_->attach(*this);
  }
  void send_head(const http::ResponseHead& head) override { client_->send_head(head); }
  void send_body(std::string_view bytes) override { client_->send_body(bytes); }
  void send_end(http::Fields trailers) final {
    finish(trailers, {});
    client_->send_end(trailers);
  }
  void abort() final {
    finish({}, "upstream");
    client_->abort();
  }
  void note_attempt(std::string_view endpoint) override { client_->note_attempt(endpoint); }
  void note_refusal(std::string_view reason) override { client_->note_refusal(reason); }

 protected:
  ~StreamTap() = default;

  void tap(ServerStream& client) noexcept { client_ = &client; }
  [[nodiscard]] static bool is_final(const http::ResponseHead& head) noexcept {
    return head.status >= 200 || head.status == 101;
  }

  /// The stream is ending. `cut_by` is "client" or "upstream" if the response is not whole.
  virtual void finish(http::Fields trailers, std::string_view cut_by) = 0;

  void on_body(std::string_view bytes) override { handler_->on_body(bytes); }
  void on_end(http::Fields trailers) final { handler_->on_end(trailers); }
  void on_drained() final { handler_->on_drained(); }
  void on_failure(http::StreamError why) final {
    handler_->on_failure(why);
    finish({}, "client");
  }

 private:
  ServerStream* client_ = nullptr;
  StreamHandler* handler_ = nullptr;
};

}  // namespace seawall::proxy
