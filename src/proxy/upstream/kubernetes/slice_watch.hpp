// Lists one Service's EndpointSlices, and then watches them for as long as it lives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/random.hpp"
#include "proxy/upstream/kubernetes/api_server.hpp"
#include "proxy/upstream/kubernetes/endpoint_slices.hpp"

namespace seawall::proxy::kubernetes {

/// Goes on from the last version after a watch that ended in order. After a failure or a long
/// silence it lists again: a server that was restored from a backup answers a version from its
/// future with silence.
class SliceWatch final : private http::ResponseHandler {
 public:
  class Listener {
   public:
    /// Events that arrive together make one call.
    virtual void on_slices(const EndpointSlices& slices) = 0;
    /// The server has accepted a watch.
    virtual void on_watching() = 0;
    /// It will try again.
    virtual void on_trouble(const std::string& cause) = 0;

   protected:
    ~Listener() = default;
  };

  /// The largest list or event. A pod takes about 300 bytes.
  static constexpr std::size_t most_document_mib = 32;

  SliceWatch(net::Loop& loop, ApiServer server, config::ServicePort service, Listener& listener,
             std::stop_token stop);

  [[nodiscard]] const ApiServer& server() const noexcept { return server_; }

 private:
  enum class Request : std::uint8_t { list, watch };

  void send();
  [[nodiscard]] std::string target(std::chrono::seconds watch_for) const;
  void take_events();
  void take_refusal(const Status& status);
  void fail(const std::string& cause);
  void end_request();
  void send_later(Request request);
  void on_timer();
  void tell_listener();

  void on_head(const http::ResponseHead& head) override;
  void on_body(std::string_view bytes) override;
  void on_end(http::Fields trailers) override;
  void on_failure(http::StreamError why) override;
  void on_interim(const http::ResponseHead& /*head*/) override {}
  void on_drained() override {}

  net::Loop& loop_;
  const ApiServer server_;
  const config::ServicePort service_;
  Listener& listener_;
  const std::stop_token stop_;
  engine::Random random_;
  EndpointSlices slices_;
  /// When the server last gave a version.
  TimePoint heard_at_{};
  /// Whether the listener has yet to hear of `slices_` as they are.
  bool changed_ = false;
  /// The requests since a watch last went well, which lengthen the pause.
  int setbacks_ = 0;

  std::unique_ptr<http::Client> client_;
  /// After a failure, the server's name and its authorities are read again.
  bool renew_client_ = true;
  /// The one under way, or else the next.
  Request request_ = Request::list;
  /// Null between requests.
  http::ClientStream* stream_ = nullptr;
  std::string namespace_;
  TimePoint sent_at_{};
  int status_ = 0;
  std::string unread_;

  /// A request's deadline, or the start of the next.
  net::Timer timer_{loop_, [this] { on_timer(); }};
  net::Task telling_{loop_, [this] { tell_listener(); }};
};

}  // namespace seawall::proxy::kubernetes
