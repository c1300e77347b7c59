#include "http/http1/writer.hpp"

#include <utility>

namespace seawall::http {
namespace {

constexpr std::string_view upgrade = "Connection: Upgrade\r\nUpgrade: ";
constexpr std::string_view response_start = "HTTP/1.1 ";

}  // namespace

void MessageWriter::write_head(const RequestHead& head, bool last) {
  socket_.queue(head.method, " ", head.target, " HTTP/1.1\r\nHost: ", head.authority, "\r\n");
  write_fields(head.fields);
  if (head.expects_continue) {
    socket_.queue("Expect: 100-continue\r\n");
  }
  if (!head.upgrade.empty()) {
    socket_.queue(upgrade, head.upgrade, "\r\n");
  } else if (last) {
    socket_.queue("Connection: close\r\n");
  }
  const Framing framing = head.length ? Framing::length : Framing::chunked;
  end_head(head.length, head.has_body ? framing : Framing::no_body);
}

void MessageWriter::write_head(const ResponseHead& head, Framing framing,
                               std::string_view connection) {
  const bool interim = head.status < 200;
  socket_.queue(response_start.substr(std::exchange(written_ahead_, 0)), Digits(head.status), " ",
                head.reason, "\r\n");
  write_fields(head.fields);
  if (!interim && !find(head.fields, "Date")) {
    socket_.queue("Date: ", current_date(), "\r\n");
  }
  if (head.switched != nullptr) {
    socket_.queue(upgrade, head.switched->protocol, "\r\n");
  } else if (!connection.empty()) {
    socket_.queue("Connection: ", connection, "\r\n");
  }
  end_head(interim || head.status == 204 ? std::nullopt : head.length, framing);
}

std::size_t MessageWriter::write_ahead() {
  if (written_ahead_ == response_start.size()) {
    return 0;
  }
  socket_.queue(response_start.substr(written_ahead_, 1));
  return ++written_ahead_;
}

void MessageWriter::write_body(std::string_view bytes) {
  if (bytes.empty() || framing_ == Framing::no_body) {
    return;
  }
  if (framing_ == Framing::chunked) {
    socket_.queue(Digits(bytes.size(), 16), "\r\n");
  }
  socket_.write(bytes);
  if (framing_ == Framing::chunked) {
    socket_.queue("\r\n");
  }
}

void MessageWriter::write_end(Fields trailers) {
  if (framing_ == Framing::chunked) {
    socket_.queue("0\r\n");
    write_fields(trailers);
    socket_.queue("\r\n");
  }
}

void MessageWriter::write_fields(Fields fields) {
  for (const Field& field : fields) {
    socket_.queue(field.name, ": ", field.value, "\r\n");
  }
}

void MessageWriter::end_head(std::optional<std::uint64_t> length, Framing framing) {
  framing_ = framing;
  if (framing == Framing::chunked) {
    socket_.queue("Transfer-Encoding: chunked\r\n\r\n");
  } else if (length) {
    socket_.queue("Content-Length: ", Digits(*length), "\r\n\r\n");
  } else {
    socket_.queue("\r\n");
  }
}

}  // namespace seawall::http
