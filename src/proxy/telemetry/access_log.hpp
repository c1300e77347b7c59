// One line of JSON for each request.
#pragma once

#include <optional>
#include <string>

#include "net/object_pool.hpp"
#include "proxy/telemetry/line_writer.hpp"
#include "proxy/telemetry/stream_tap.hpp"
#include "proxy/topology.hpp"
#include "proxy/tracing/trace_context.hpp"

namespace seawall::proxy {

/// Opens what `Config::access_log` names, if anything, without waiting for a pipe's reader.
/// Throws `std::system_error`, naming it.
[[nodiscard]] net::Descriptor open_access_log(const std::string& setting);

/// Writes the request's line, and retires from `pool`, when the stream ends.
class LoggedStream final : public net::Link, public StreamTap {
 public:
  LoggedStream(net::Loop& loop, net::ObjectPool<LoggedStream>& pool, LineWriter& log)
      : loop_(loop), pool_(pool), log_(log) {}

  /// `route` is null if none matched. `trace` is set if the proxy traces the request.
  ServerStream& begin(ServerStream& client, const Route* route, std::optional<TraceId> trace);
  /// For a request whose head could not be read.
  ServerStream& begin_unread(ServerStream& client);

 private:
  void send_head(const http::ResponseHead& head) override;
  void send_body(std::string_view bytes) override;
  void note_attempt(std::string_view endpoint) override;
  void note_refusal(std::string_view reason) override;
  void on_body(std::string_view bytes) override;
  void finish(http::Fields trailers, std::string_view cut_by) override;

  void begin_line(ServerStream& client, const net::Ip& address);
  void add_grpc_status(http::Fields fields);

  net::Loop& loop_;
  net::ObjectPool<LoggedStream>& pool_;
  LineWriter& log_;

  /// Grows as things become known.
  std::string line_;
  std::string endpoint_;

  struct Progress {
    TimePoint began{};
    /// When the last attempt was sent.
    TimePoint attempted{};
    int status = 0;
    int attempts = 0;
    bool refused = false;
    std::uint64_t bytes_in = 0;
    std::uint64_t bytes_out = 0;
    std::optional<std::uint64_t> grpc_status{};
  } progress_;
};

}  // namespace seawall::proxy
