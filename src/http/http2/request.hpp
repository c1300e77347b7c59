// One request to an HTTP/2 server, and its response.
#pragma once

#include "http/http2/channel.hpp"
#include "net/object_pool.hpp"

namespace seawall::http::http2 {

class ClientRequest final : public Channel, public ClientStream {
 public:
  ClientRequest(net::Loop& loop, const Limits& limits, net::ObjectPool<ClientRequest>& pool)
      : Channel(loop, limits), pool_(pool) {}

  /// `session` must have room for another stream.
  void begin(Session& session, std::string_view scheme, const RequestHead& head,
             ResponseHandler& handler);

 private:
  void on_head(bool last) override;
  void on_input_complete(Fields trailers) override { leave()->on_end(trailers); }
  void on_sent(const nghttp2_frame_hd& frame) override;
  void on_cut(std::uint32_t code, StreamError why) override;
  void on_stalled(StreamError why) override { leave()->on_failure(why); }
  [[nodiscard]] bool awaits_body() const override { return head_complete_; }
  void retire() override { pool_.retire(*this); }

  void send_body(std::string_view bytes) override { write(bytes); }
  void send_end(Fields trailers) override { write_end(trailers); }
  [[nodiscard]] bool congested() const override { return backed_up(); }
  [[nodiscard]] bool sent() const override { return sent_; }
  [[nodiscard]] std::string local_address() const override;
  void pause(bool paused) override { hold_input(paused); }
  void abort() override { leave(); }
  void allow_silence(Duration span) override { set_silence(span); }

  /// Ends whatever is left of the stream, and returns the handler for its final callback.
  ResponseHandler* leave();

  net::ObjectPool<ClientRequest>& pool_;
  bool asked_head_ = false;
  bool sent_ = false;
  bool sent_whole_ = false;
};

}  // namespace seawall::http::http2
