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

/// Of a W3C `traceparent`, which is VERSION-TRACE-PARENT-FLAGS.
std::string_view trace_id(http::Fields fields) {
  const std::string_view parent = http::find(fields, "traceparent").value_or("");
  return parent.size() >= 55 && parent[2] == '-' && parent[35] == '-' ? parent.substr(3, 32) : "";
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
  client_ = &client;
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

http::ServerStream& LoggedStream::begin(ServerStream& client, const Route* route) {
  const http::RequestHead& head = client.request();
  begin_line(client, http::client_address(head.fields, client.peer()));
  add_text(line_, "method", head.method);
  add_text(line_, "host", head.authority);
  // A query often holds a secret.
  add_text(line_, "path", head.target.substr(0, head.target.find('?')));
  add_text(line_, "http_version", head.version);
  add_text(line_, "trace_id", trace_id(head.fields));
  add_text(line_, "request_id", http::find(head.fields, "X-Request-Id").value_or(""));
  if (route != nullptr) {
    add_text(line_, "route", route->config.operation.name);
    add_text(line_, "upstream", route->upstream.config.guard.name);
  }
  return *this;
}

void LoggedStream::attach(StreamHandler& handler) {
  handler_ = &handler;
  client_->attach(*this);
}

void LoggedStream::send_head(const http::ResponseHead& head) {
  if (head.status >= 200 || head.status == 101) {
    progress_.status = head.status;
    add_text(line_, "error", progress_.refused ? error_type(head.fields) : "");
    add_text(line_, "degraded", http::find(head.fields, engine::header::degraded).value_or(""));
    add_grpc_status(head.fields);
  }
  client_->send_head(head);
}

void LoggedStream::send_body(std::string_view bytes) {
  progress_.bytes_out += bytes.size();
  client_->send_body(bytes);
}

void LoggedStream::send_end(http::Fields trailers) {
  add_grpc_status(trailers);
  finish({});
  client_->send_end(trailers);
}

void LoggedStream::abort() {
  finish("upstream");
  client_->abort();
}

void LoggedStream::note_attempt(std::string_view endpoint) {
  ++progress_.attempts;
  endpoint_ = endpoint;
}

void LoggedStream::note_refusal(std::string_view reason) {
  progress_.refused = true;
  add_text(line_, "reason", reason);
}

void LoggedStream::on_body(std::string_view bytes) {
  progress_.bytes_in += bytes.size();
  handler_->on_body(bytes);
}

void LoggedStream::on_failure(http::StreamError why) {
  handler_->on_failure(why);
  finish("client");
}

void LoggedStream::add_grpc_status(http::Fields fields) {
  if (const auto status = http::find(fields, "grpc-status")) {
    progress_.grpc_status = engine::parse_count(*status);
  }
}

void LoggedStream::finish(std::string_view cut) {
  add_number(line_, "status", progress_.status);
  if (progress_.grpc_status) {
    add_number(line_, "grpc_status", *progress_.grpc_status);
  }
  add_text(line_, "cut_by", cut);
  add_number(line_, "attempts", progress_.attempts);
  add_text(line_, "endpoint", endpoint_);
  add_number(line_, "bytes_in", progress_.bytes_in);
  add_number(line_, "bytes_out", progress_.bytes_out);
  add_number(line_, "duration_us", (loop_.now() - progress_.began) / std::chrono::microseconds{1});
  log_.write(line_ += "}\n");
  pool_.retire(*this);
}

}  // namespace seawall::proxy
