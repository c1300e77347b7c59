// One line of JSON for each request.
#pragma once

#include <optional>
#include <string>

#include "http/stream.hpp"
#include "net/object_pool.hpp"
#include "proxy/telemetry/line_writer.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Opens what `Config::access_log` names, if anything, without waiting for a pipe's reader.
/// Throws `std::system_error`, naming it.
[[nodiscard]] net::Descriptor open_access_log(const std::string& setting);

/// Stands between a client and whoever answers it. Writes the request's line, and retires from
/// `pool`, when the stream ends.
class LoggedStream final : public net::Link,
                           public http::ServerStream,
                           private http::StreamHandler {
 public:
  LoggedStream(net::Loop& loop, net::ObjectPool<LoggedStream>& pool, LineWriter& log)
      : loop_(loop), pool_(pool), log_(log) {}

  /// `route` is null if none matched.
  ServerStream& begin(ServerStream& client, const Route* route);
  /// For a request whose head could not be read.
  ServerStream& begin_unread(ServerStream& client);

 private:
  [[nodiscard]] const http::RequestHead& request() const override { return client_->request(); }
  [[nodiscard]] const http::Peer& peer() const override { return client_->peer(); }
  [[nodiscard]] bool congested() const override { return client_->congested(); }
  void pause(bool paused) override { client_->pause(paused); }
  void allow_silence(Duration span) override { client_->allow_silence(span); }
  void attach(StreamHandler& handler) override;
  void send_head(const http::ResponseHead& head) override;
  void send_body(std::string_view bytes) override;
  void send_end(http::Fields trailers) override;
  void abort() override;
  void note_attempt(std::string_view endpoint) override;
  void note_refusal(std::string_view reason) override;

  void on_body(std::string_view bytes) override;
  void on_end(http::Fields trailers) override { handler_->on_end(trailers); }
  void on_drained() override { handler_->on_drained(); }
  void on_failure(http::StreamError why) override;

  void begin_line(ServerStream& client, const net::Ip& address);
  void add_grpc_status(http::Fields fields);
  /// `cut` says why the response is not whole, if it is not.
  void finish(std::string_view cut);

  net::Loop& loop_;
  net::ObjectPool<LoggedStream>& pool_;
  LineWriter& log_;

  ServerStream* client_ = nullptr;
  StreamHandler* handler_ = nullptr;
  /// Grows as things become known.
  std::string line_;
  std::string endpoint_;

  struct Progress {
    TimePoint began{};
    int status = 0;
    int attempts = 0;
    bool refused = false;
    std::uint64_t bytes_in = 0;
    std::uint64_t bytes_out = 0;
    std::optional<std::uint64_t> grpc_status{};
  } progress_;
};

}  // namespace seawall::proxy
