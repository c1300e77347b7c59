#include "http/http1/server.hpp"

#include "base/check.hpp"
#include "http/http1/reader.hpp"
#include "http/http1/writer.hpp"
#include "net/socket.hpp"

namespace seawall::http {
namespace {

constexpr std::size_t spare_requests = 512;
/// The most of an unwanted body that is read for the sake of keeping its connection.
constexpr std::uint64_t most_discarded = std::uint64_t{1024} * 1024;

/// A client that stops sending within this time of its request has done so as a part of it, and has
/// not run out of patience. One that has said that the request is its last is given longer.
constexpr std::chrono::milliseconds with_request{10};
constexpr std::chrono::milliseconds with_last_request{100};
/// Such a client is often a script that reads only once, so a prompt answer reaches it in one
/// piece.
constexpr std::chrono::seconds half_close_grace{1};
/// After the first probe for a hang-up. Each further wait is twice as long.
constexpr std::chrono::milliseconds first_probe_gap{5};

using violations::too_slow;

}  // namespace

struct Server::Request : net::Link, MessageReader<RequestHead> {
  using MessageReader::MessageReader;
};

class Server::Connection final : public net::Link,
                                 private net::Socket::Owner,
                                 private ServerStream {
 public:
  Connection(Server& server, net::Descriptor descriptor, Peer peer, RequestHandler& service,
             std::shared_ptr<const net::TlsServer> tls)
      : server_(server),
        service_(service),
        peer_(std::move(peer)),
        socket_(server.loop_, *this),
        timer_(server.loop_, [this] { on_timer(); }) {
    socket_.adopt(std::move(descriptor), std::move(tls));
    peer_.secure = socket_.secure();
    expire_in(peer_.secure ? server.limits_.head_timeout : server.limits_.idle_timeout);
    drain();
  }

  void drain() {
    if (server_.grace_ && input_ == Input::between) {
      expire_in(*server_.grace_);
    }
  }

  /// `never` unless it is idle.
  [[nodiscard]] TimePoint idle_since() const {
    const bool idle = input_ == Input::between || input_ == Input::lingering;
    return idle && socket_.flushed() ? socket_.active_at() : engine::never;
  }

  void close_if_idle_since(TimePoint time) {
    if (idle_since() <= time) {
      close();
    }
  }

  void evict() {
    fail(StreamError::closed);
    abort();
  }

 private:
  enum class Input : std::uint8_t { between, head, body, complete, closing, lingering, closed };
  enum class Output : std::uint8_t { nothing, begun, complete, switched };

  // Reading

  std::size_t on_bytes(std::string_view bytes) override {
    if (input_ == Input::lingering) {
      return bytes.size();
    }
    if (input_ == Input::between) {
      if (bytes.front() == '\r' || bytes.front() == '\n') {
        skip_blank();
        return 1;
      }
      if (fresh_ && server_.takes_http2_ &&
          http2::preface.starts_with(bytes.substr(0, http2::preface.size()))) {
        return offer_to_http2(bytes);
      }
      begin_request();
    }
    heard_at_ = now();
    const Piece piece = request_->read(bytes);
    if (piece.kind == Piece::Kind::violation) {
      refuse(request_->violation(), StreamError::malformed);
      return bytes.size();
    }
    if (piece.kind == Piece::Kind::head) {
      take_head();
    } else if (input_ == Input::body) {
      take_body(piece);
    } else if (input_due_ == TimePoint::max()) {
      input_due_ = engine::after(now(), server_.limits_.head_timeout);
      timer_.set(input_due_);
    }
    return piece.used;
  }

  std::size_t offer_to_http2(std::string_view bytes) {
    if (bytes.size() < http2::preface.size()) {
      return 0;
    }
    server_.http2_.serve(socket_, bytes, std::move(peer_), service_);
    close();
    return bytes.size();
  }

  /// Some clients end a body with a blank line that it does not count.
  void skip_blank() {
    input_due_ = std::min(input_due_, engine::after(now(), server_.limits_.idle_timeout));
    if (now() >= input_due_) {
      begin_request();
      refuse(too_slow, StreamError::read_timeout);
    }
  }

  void begin_request() {
    SEAWALL_DEBUG_CHECK(input_ == Input::between && request_ == nullptr);
    request_ = &server_.requests_.reuse(server_.limits_);
    request_->start();
    fresh_ = false;
    input_ = Input::head;
    output_ = Output::nothing;
    input_due_ = TimePoint::max();
    body_read_ = 0;
    half_closed_ = false;
  }

  void take_head() {
    const RequestHead& head = request_->head();
    keep_alive_ = request_->keep_alive();
    awaits_continue_ = head.expects_continue;
    input_ = head.has_body ? Input::body : Input::complete;
    socket_.pause(!head.has_body);
    expire_in(server_.limits_.idle_timeout);
    service_.on_request(*this);
  }

  void take_body(const Piece& piece) {
    awaits_continue_ = false;
    body_read_ += piece.used;
    if (handler_ != nullptr && piece.kind == Piece::Kind::body) {
      handler_->on_body(piece.body);
    }
    if (input_ != Input::body) {
      return;
    }
    if (piece.last) {
      input_ = Input::complete;
      socket_.pause(true);
      if (handler_ != nullptr) {
        handler_->on_end(request_->trailers());
      } else {
        end_request();
      }
    } else if (output_ == Output::complete &&
               (body_read_ > most_discarded || now() >= input_due_)) {
      begin_closing();
    }
  }

  void on_input_end(int error) override {
    fail(StreamError::closed);
    socket_.flush();
    if (error == 0 && input_ == Input::between && socket_.connected() && socket_.congested()) {
      input_ = Input::closing;  // The last response is still on its way out.
      socket_.pause(true);
    } else {
      close();
    }
  }

  // A client that has only stopped sending looks like one that has left, until it is sent a byte:
  // one that has left answers with a reset. A stream may have no byte to send for a long time.
  void on_hang_up() override {
    if (handler_ == nullptr || (half_closed_ && !socket_.severed())) {
      return;
    }
    half_closed_ = true;
    const bool deliberate =
        input_ == Input::body ||
        now() - heard_at_ <= (request_->keep_alive() ? with_request : with_last_request);
    const bool streaming = output_ == Output::begun && writer_.framing() != Framing::length;
    if (socket_.severed() || (streaming && !deliberate)) {
      fail(StreamError::closed);
      abort();
    } else if (output_ == Output::nothing) {
      expire_in(deliberate ? half_close_grace : Duration::zero());
    }
  }

  /// Returns whether a byte was sent. A relay on the way may need several to pass on a reset.
  bool probe_for_hang_up() {
    const bool doubtful = half_closed_ && handler_ != nullptr && output_ == Output::nothing;
    const std::size_t probes = doubtful ? writer_.write_ahead() : 0;
    if (probes > 0) {
      expire_in(first_probe_gap * (1U << (probes - 1)));
    }
    return probes > 0;
  }

  void on_drained() override {
    if (handler_ != nullptr) {
      handler_->on_drained();
    } else if (input_ == Input::between) {
      socket_.pause(false);
      drain();
    } else if (input_ == Input::closing) {
      finish_closing();
    }
  }

  void on_timer() {
    if (!socket_.connected()) {
      socket_.report_timeout();
      close();
      return;
    }
    if (probe_for_hang_up()) {
      return;
    }
    if (input_ == Input::head) {
      refuse(too_slow, StreamError::read_timeout);
      return;
    }
    if (server_.grace_ && input_ == Input::between && socket_.flushed()) {
      close();
      return;
    }
    const TimePoint due = engine::after(socket_.active_at(), server_.limits_.idle_timeout);
    if (input_ != Input::lingering && due > now()) {
      timer_.set(due);
    } else if (socket_.congested()) {
      fail(StreamError::write_timeout);
      socket_.reset();
      close();
    } else if (input_ == Input::body && !socket_.paused() && !awaits_continue_) {
      refuse(too_slow, StreamError::read_timeout);
    } else if (handler_ != nullptr) {
      expire_in(server_.limits_.idle_timeout);  // The wait is not the client's doing.
    } else {
      close();
    }
  }

  // The stream

  [[nodiscard]] const RequestHead& request() const override { return request_->head(); }
  [[nodiscard]] const Peer& peer() const override { return peer_; }
  [[nodiscard]] bool congested() const override { return socket_.congested(); }
  void attach(StreamHandler& handler) override { handler_ = &handler; }

  void pause(bool paused) override {
    if (input_ == Input::body) {
      socket_.pause(paused);
    }
  }

  void send_head(const ResponseHead& head) override {
    const bool old_client = request().version == "1.0";
    if (head.switched != nullptr) {
      writer_.write_head(head, Framing::no_body, {});
      server_.tunnels_.open(socket_, *head.switched, peer_);
      output_ = Output::switched;
      return;
    }
    if (head.status < 200) {
      awaits_continue_ = awaits_continue_ && head.status != 100;
      // A client that is not reading loses the hints, of which a server could send any number.
      if (!old_client && !socket_.congested()) {
        writer_.write_head(head, Framing::no_body, {});
        socket_.flush();
      }
      return;
    }
    Framing framing = old_client ? Framing::close : Framing::chunked;
    if (request().method == "HEAD" || head.status == 204 || head.status == 304) {
      framing = Framing::no_body;
    } else if (head.length) {
      framing = Framing::length;
    }
    const bool body_timed_out = head.status == too_slow.status && input_ == Input::body;
    keep_alive_ = keep_alive_ && framing != Framing::close && can_finish_reading() &&
                  !body_timed_out && !server_.grace_;
    const std::string_view staying = old_client ? "keep-alive" : "";
    writer_.write_head(head, framing, keep_alive_ ? staying : "close");
    output_ = Output::begun;
  }

  /// A client that was never told to continue may or may not send its body.
  [[nodiscard]] bool can_finish_reading() const {
    return input_ == Input::complete ||
           (!awaits_continue_ && request().length.value_or(0) <= body_read_ + most_discarded);
  }

  void send_body(std::string_view bytes) override { writer_.write_body(bytes); }

  void send_end(Fields trailers) override {
    handler_ = nullptr;
    if (output_ == Output::switched) {
      close();
      return;
    }
    writer_.write_end(trailers);
    output_ = Output::complete;
    if (input_ == Input::body && keep_alive_) {
      body_read_ = 0;
      input_due_ = engine::after(now(), server_.limits_.idle_timeout);
      socket_.pause(false);
    } else {
      end_request();
    }
  }

  void abort() override {
    handler_ = nullptr;
    socket_.flush();
    if (output_ == Output::begun && writer_.framing() == Framing::close) {
      socket_.reset();
    }
    close();
  }

  // Ending

  void end_request() {
    if (!keep_alive_) {
      begin_closing();
      return;
    }
    release_request();
    input_ = Input::between;
    input_due_ = TimePoint::max();
    // A client that sends requests and reads no answers is not read any further.
    socket_.pause(socket_.congested());
    drain();
  }

  void refuse(const Violation& violation, StreamError failure) {
    fail(failure);
    keep_alive_ = false;
    if (output_ == Output::nothing) {
      service_.on_bad_request(*this, violation.status, violation.why);
    } else if (output_ == Output::begun) {
      abort();
    } else {
      begin_closing();
    }
  }

  void begin_closing() {
    more_may_come_ = input_ != Input::complete || request_->keep_alive();
    release_request();
    input_ = Input::closing;
    expire_in(server_.limits_.idle_timeout);
    socket_.pause(true);
    socket_.flush();
    if (!socket_.congested()) {
      finish_closing();
    }
  }

  void finish_closing() {
    if (!more_may_come_ && !socket_.has_input()) {
      close();
      return;
    }
    input_ = Input::lingering;
    socket_.shut_down();
    socket_.pause(false);
    expire_in(linger_time);
  }

  void fail(StreamError failure) {
    if (StreamHandler* handler = std::exchange(handler_, nullptr)) {
      handler->on_failure(failure);
    }
  }

  void close() {
    release_request();
    input_ = Input::closed;
    timer_.cancel();
    socket_.close();
    server_.connections_.retire(*this);
  }

  void release_request() {
    if (request_ != nullptr) {
      server_.requests_.retire(*std::exchange(request_, nullptr));
    }
  }

  [[nodiscard]] TimePoint now() const { return server_.loop_.now(); }
  void expire_in(Duration span) { timer_.set(engine::after(now(), span)); }

  Server& server_;
  RequestHandler& service_;
  Peer peer_;
  net::Socket socket_;
  MessageWriter writer_{socket_};
  net::Timer timer_;
  Request* request_ = nullptr;
  StreamHandler* handler_ = nullptr;
  /// Bounds what a client could send slowly for ever: blank lines, a head, or a body that is
  /// discarded.
  TimePoint input_due_ = TimePoint::max();
  /// When the latest part of a request was read.
  TimePoint heard_at_{};
  /// Counts afresh from the response's end, when the rest of the body is discarded.
  std::uint64_t body_read_ = 0;
  Input input_ = Input::between;
  Output output_ = Output::nothing;
  /// No request has begun yet.
  bool fresh_ = true;
  bool keep_alive_ = false;
  bool awaits_continue_ = false;
  bool more_may_come_ = false;
  /// The client stopped sending during this request, and may still be reading.
  bool half_closed_ = false;
};

Server::Server(net::Loop& loop, const Limits& limits)
    : loop_(loop), limits_(limits), requests_(loop, spare_requests), connections_(loop) {}

Server::~Server() = default;

void Server::serve(net::Descriptor socket, Peer peer, RequestHandler& service,
                   std::shared_ptr<const net::TlsServer> tls) {
  connections_.add(*this, std::move(socket), std::move(peer), service, std::move(tls));
}

void Server::list_idle(std::vector<Duration>& spans) {
  connections_.for_each([this, &spans](const Connection& each) {
    if (const TimePoint since = each.idle_since(); since != engine::never) {
      spans.push_back(loop_.now() - since);
    }
  });
  http2_.list_idle(spans);
}

void Server::close_idle(Duration span) {
  const TimePoint since = loop_.now() - span;
  connections_.for_each([since](Connection& each) { each.close_if_idle_since(since); });
  http2_.close_idle(span);
}

void Server::keep_newest(std::size_t count) {
  std::size_t left = 0;
  connections_.for_each([&left](const Connection& /*each*/) { ++left; });
  connections_.for_each([&left, count](Connection& each) {
    if (left-- > count) {
      each.evict();
    }
  });
}

void Server::drain(Duration grace) {
  grace_ = grace;
  connections_.for_each([](Connection& each) { each.drain(); });
  http2_.drain(grace);
}

}  // namespace seawall::http
