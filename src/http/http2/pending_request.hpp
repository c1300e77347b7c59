// A request that is made before there is a connection to carry it.
#pragma once

#include <string>

#include "http/stream.hpp"
#include "net/object_pool.hpp"

namespace seawall::http::http2 {

/// Keeps what it is given until `proceed`, and from then on stands between the handler and the
/// real stream, which may be of either protocol. Retires itself.
class PendingRequest final : public net::Link, public ClientStream, private ResponseHandler {
 public:
  PendingRequest(net::ObjectPool<PendingRequest>& pool, const RequestHead& head,
                 ResponseHandler& handler);

  void proceed(Client& client);
  void on_failure(StreamError why) override;

  /// Its place among those that have yet to proceed, which it leaves by itself.
  boost::intrusive::list_member_hook<net::AutoUnlink> in_queue;

 private:
  void send_body(std::string_view bytes) override;
  void send_end(Fields trailers) override;
  [[nodiscard]] bool congested() const override;
  [[nodiscard]] bool sent() const override { return stream_ != nullptr && stream_->sent(); }
  [[nodiscard]] std::string local_address() const override {
    return stream_ != nullptr ? stream_->local_address() : "";
  }
  void pause(bool paused) override;
  void abort() override;
  void abandon(std::shared_ptr<const void> token, TimePoint until) override;
  void allow_silence(Duration span) override;
  [[nodiscard]] std::uint64_t undelivered() const override {
    return stream_ != nullptr ? stream_->undelivered() : 0;
  }
  [[nodiscard]] std::string_view fault() const override {
    return stream_ != nullptr ? stream_->fault() : "";
  }

  void on_interim(const ResponseHead& head) override { handler_.on_interim(head); }
  void on_head(const ResponseHead& head) override;
  void on_body(std::string_view bytes) override { handler_.on_body(bytes); }
  void on_end(Fields trailers) override;
  void on_drained() override { handler_.on_drained(); }

  void retire();

  net::ObjectPool<PendingRequest>& pool_;
  ResponseHandler& handler_;
  ClientStream* stream_ = nullptr;
  std::string method_;
  std::string target_;
  std::string authority_;
  std::string upgrade_;
  OwnedFields fields_;
  RequestHead head_;
  std::string body_;
  OwnedFields trailers_;
  bool ended_ = false;
  bool retired_ = false;
};

using PendingQueue = boost::intrusive::list<
    PendingRequest,
    boost::intrusive::member_hook<PendingRequest, decltype(PendingRequest::in_queue),
                                  &PendingRequest::in_queue>,
    boost::intrusive::constant_time_size<false>>;

}  // namespace seawall::http::http2
