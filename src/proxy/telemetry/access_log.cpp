#include "proxy/telemetry/access_log.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include "http/client_address.hpp"
#include "proxy/telemetry/timestamp.hpp"
#include "wire/http.hpp"

namespace seawall::proxy {
namespace {

/// Keeps one client from filling the buffer, and every line within what log collectors take.
constexpr std::size_t longest_text = 1024;

void add_key(std::string& line, std::string_view key) {
  line.append(",\"").append(key).append("\":");
}

void add_number(std::string& line, std::string_view key, std::uint64_t number) {
  add_key(line, key);
  line += http::Digits{number};
}

/// Leaves out what is empty.
void add_text(std::string& line, std::string_view key, std::string_view text) {
  if (text.empty()) {
    return;
  }
  text = text.substr(0, longest_text);
  add_key(line, key);
  const auto plain = [](char each) {
    return each >= ' ' && each <= '~' && each != '"' && each != '\\';
  };
  if (std::ranges::all_of(text, plain)) {
    line.append("\"").append(text).append("\"");
  } else {
    line += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

/// Of the proxy's own `Proxy-Status`, which is "NAME; error=TYPE".
std::string_view error_type(http::Fields fields) {
  const std::string_view status = http::find(fields, "Proxy-Status").value_or("");
  return status.substr(status.rfind('=') + 1);
}

}  // namespace

net::Descriptor open_access_log(const std::string& setting) {
  if (setting.empty()) {
    return {};
  }
  constexpr int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  net::Descriptor output{setting == "stdout" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(setting.c_str(), flags, 0640)};
  if (!output) {
    const int error = errno;
    throw std::system_error{error, std::generic_category(),
                            "cannot open the access log " + setting};
  }
  return output;
}

http::ServerStream& LoggedStream::begin_unread(ServerStream& client) {
  begin_line(client, client.peer().address);
  return *this;
}

void LoggedStream::begin_line(ServerStream& client, const net::Ip& address) {
  tap(client);
  progress_ = {.began = loop_.now()};
  endpoint_.clear();
  line_ = R"({"time":")";
  append_timestamp(line_);
  line_ += '"';
  const bool forwarded = address != client.peer().address;
  if (forwarded) {
    add_text(line_, "client", net::ip_text(address));
  }
  add_text(line_, forwarded ? "peer" : "client", client.peer().ip);
}

http::ServerStream& LoggedStream::begin(ServerStream& client, const Route* route,
                                        std::optional<TraceId> trace) {
  const http::RequestHead& head = client.request();
  begin_line(client, http::client_address(head.fields, client.peer()));
  add_text(line_, "method", head.method);
  add_text(line_, "host", head.authority);
  // A query often holds a secret.
  add_text(line_, "path", head.target.substr(0, head.target.find('?')));
  add_text(line_, "http_version", head.version);
  if (const auto parent = read_traceparent(head.fields); parent || trace) {
    add_text(line_, "trace_id", to_hex(parent ? parent->trace : *trace));
  }
  add_text(line_, "request_id", http::find(head.fields, "X-Request-Id").value_or(""));
  if (route != nullptr) {
    add_text(line_, "route", route->config.operation.name);
    add_text(line_, "upstream", route->upstream.config.guard.name);
  }
  return *this;
}

void LoggedStream::send_head(const http::ResponseHead& head) {
  if (is_final(head)) {
    progress_.status = head.status;
    add_text(line_, "error", progress_.refused ? error_type(head.fields) : "");
    add_text(line_, "degraded", http::find(head.fields, engine::header::degraded).value_or(""));
    add_grpc_status(head.fields);
    if (progress_.attempts > 0 && !progress_.refused) {
      add_number(line_, "upstream_us",
                 (loop_.now() - progress_.attempted) / std::chrono::microseconds{1});
    }
  }
  StreamTap::send_head(head);
}

void LoggedStream::send_body(std::string_view bytes) {
  progress_.bytes_out += bytes.size();
  StreamTap::send_body(bytes);
}

void LoggedStream::note_attempt(std::string_view endpoint) {
  ++progress_.attempts;
  progress_.attempted = loop_.now();
  endpoint_ = endpoint;
  StreamTap::note_attempt(endpoint);
}

void LoggedStream::note_refusal(std::string_view reason) {
  progress_.refused = true;
  add_text(line_, "reason", reason);
  StreamTap::note_refusal(reason);
}

void LoggedStream::on_body(std::string_view bytes) {
  progress_.bytes_in += bytes.size();
  StreamTap::on_body(bytes);
}

void LoggedStream::add_grpc_status(http::Fields fields) {
  if (const auto status = http::find(fields, "grpc-status")) {
    progress_.grpc_status = engine::parse_count(*status);
  }
}

void LoggedStream::finish(http::Fields trailers, std::string_view cut_by) {
  add_grpc_status(trailers);
  add_number(line_, "status", progress_.status);
  if (progress_.grpc_status) {
    add_number(line_, "grpc_status", *progress_.grpc_status);
  }
  add_text(line_, "cut_by", cut_by);
  add_number(line_, "attempts", progress_.attempts);
  add_text(line_, "endpoint", endpoint_);
  add_number(line_, "bytes_in", progress_.bytes_in);
  add_number(line_, "bytes_out", progress_.bytes_out);
  add_number(line_, "duration_us", (loop_.now() - progress_.began) / std::chrono::microseconds{1});
  log_.write(line_ += "}\n");
  pool_.retire(*this);
}

}  // namespace seawall::proxy
