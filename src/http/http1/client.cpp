#include "http/http1/client.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/check.hpp"
#include "http/http1/reader.hpp"
#include "http/http1/writer.hpp"
#include "net/object_pool.hpp"
#include "net/socket.hpp"

namespace seawall::http {
namespace {

constexpr std::size_t most_idle = 4096;
/// How long a server is given to close a single-use connection. Whoever closes first holds a port
/// for a minute, and a client has too few of them.
constexpr std::chrono::seconds close_wait{1};
/// How long it is remembered that the server closed a connection that still counted as recent. The
/// cause may have been a restart.
constexpr std::chrono::minutes early_close_memory{1};
/// A connection that was used this lately is always recent, or a busy pool could run out of ports.
constexpr std::chrono::milliseconds always_recent{20};

/// Whether this is how a server may reject a protocol, in the handshake or after it.
bool is_protocol_rejection(StreamError failure) {
  using enum StreamError;
  return failure == tls_alert || failure == tls_protocol || failure == closed ||
         failure == malformed;
}

class Connection;

class Pool final : public Http1Client {
 public:
  Pool(net::Loop& loop, const net::Address& address, const ClientOptions& options)
      : loop_(loop), address_(address), options_(options), connections_(loop) {}

  ClientStream& open(const RequestHead& head, ResponseHandler& handler, Reuse reuse) override;
  void close_idle() override;
  void adopt(net::Socket& socket) override;
  [[nodiscard]] bool proven() const override { return proven_; }

 private:
  friend class Connection;

  [[nodiscard]] Duration recent_for() const {
    return loop_.now() < shortened_until_ ? shortened_ : options_.recent_for;
  }

  /// The server keeps an idle connection for only `span`. Half of that leaves room for the network.
  void note_keep_alive(Duration span) {
    const Duration safe = std::max<Duration>(span / 2, always_recent);
    if (safe < recent_for()) {
      shortened_ = safe;
      shortened_until_ = loop_.now() + early_close_memory;
    }
  }

  net::Loop& loop_;
  net::Address address_;
  ClientOptions options_;
  net::ObjectPool<Connection> connections_;
  std::vector<Connection*> idle_;
  Duration shortened_{};
  TimePoint shortened_until_{};
  bool proven_ = false;
};

class Connection final : public net::Link, private net::Socket::Owner, public ClientStream {
 public:
  explicit Connection(Pool& pool)
      : pool_(pool),
        socket_(pool.loop_, *this),
        reader_(pool.options_.limits),
        timer_(pool.loop_, [this] { on_timer(); }) {}

  void connect() {
    socket_.connect(pool_.address_, pool_.options_.fallback, pool_.options_.tls, net::Alpn::http1);
  }

  void adopt(net::Socket& socket) {
    socket_.take_over(socket, socket.unread());
    answered_at_ = pool_.loop_.now();
    return_to_pool(pool_.options_.keep_for);
  }

  /// The longest that the server can have seen it idle. The rest of a response may have waited in
  /// buffers for a slow client.
  [[nodiscard]] Duration age() const { return pool_.loop_.now() - answered_at_; }

  void begin(const RequestHead& head, ResponseHandler& handler, Reuse reuse) {
    // A connection that served two requests at once could give one the answer of the other.
    SEAWALL_DEBUG_CHECK(handler_ == nullptr && (state_ == State::idle || !reused()));
    handler_ = &handler;
    single_use_ = reuse == Reuse::single_use;
    state_ = State::waiting;
    sent_before_ = socket_.bytes_sent();
    began_ = pool_.loop_.now();
    asked_head_ = head.method == "HEAD";
    asked_upgrade_ = head.upgrade;
    silence_ = idle_timeout();
    request_complete_ = !head.has_body;
    reader_.start(asked_head_);
    writer_.write_head(head, single_use_);
    expire_in(socket_.connected() ? idle_timeout() : pool_.options_.connect_timeout);
  }

  void close() {
    if (state_ == State::idle) {
      std::erase(pool_.idle_, this);
    }
    state_ = State::closed;
    timer_.cancel();
    socket_.close();
    abandoned_.reset();
    pool_.connections_.retire(*this);
  }

 private:
  /// `complete` lasts while the handler hears of the response's last piece.
  enum class State : std::uint8_t { idle, waiting, head, body, complete, closing, closed };

  std::size_t on_bytes(std::string_view bytes) override {
    if (unused()) {
      close();  // Unrequested bytes could be taken for the next request's response.
      return bytes.size();
    }
    if (state_ == State::waiting) {
      if (reused() && !sent()) {
        fail(StreamError::stale);  // What comes before the request is not its answer.
        return bytes.size();
      }
      state_ = State::head;
    }
    const Piece piece = reader_.read(bytes);
    if (piece.kind == Piece::Kind::violation) {
      const bool too_large = state_ == State::head && reader_.violation().status != 400;
      refuse(too_large ? StreamError::head_too_large : StreamError::malformed,
             reader_.violation().why);
    } else if (piece.kind == Piece::Kind::head) {
      take_head(reader_.head(), bytes.substr(piece.used));
    } else if (state_ == State::body) {
      take_body(piece);
    }
    return piece.used;
  }

  void take_head(const ResponseHead& head, std::string_view unread) {
    pool_.proven_ = true;
    if (head.status < 200 && head.status != 101) {
      if (!abandoned_) {
        handler_->on_interim(head);
      }
      reader_.start(asked_head_);
      return;
    }
    if (abandoned_) {
      cut_off();
      return;
    }
    if (head.status == 101) {
      switch_protocols(head, unread);
      return;
    }
    answered_at_ = pool_.loop_.now();
    state_ = head.has_body ? State::body : State::complete;
    handler_->on_head(head);
    if (state_ == State::complete) {
      settle();
    }
  }

  void switch_protocols(ResponseHead head, std::string_view unread) {
    std::string_view protocols = reader_.upgrade();
    const Switched switched{socket_, unread, take_member(protocols)};
    if (!lists(asked_upgrade_, switched.protocol)) {
      refuse(StreamError::malformed, "Its Upgrade names a protocol that was not asked for.");
      return;
    }
    if (!request_complete_) {
      refuse(StreamError::malformed, "It switches protocols before the request's body has ended.");
      return;
    }
    head.switched = &switched;
    state_ = State::complete;
    std::exchange(handler_, nullptr)->on_head(head);
    close();
  }

  void take_body(const Piece& piece) {
    if (piece.last) {
      state_ = State::complete;
    }
    if (piece.kind == Piece::Kind::body) {
      handler_->on_body(piece.body);
    }
    if (piece.last) {
      if (handler_ != nullptr) {
        handler_->on_end(reader_.trailers());
      }
      settle();
    }
  }

  void settle() {
    handler_ = nullptr;
    if (!request_complete_ || !socket_.flushed()) {
      cut_off();
    } else if (single_use_ && !reader_.ends_at_close()) {
      state_ = State::closing;
      socket_.pause(false);
      expire_in(close_wait);
    } else if (!reader_.keep_alive() || pool_.idle_.size() == most_idle) {
      close();
    } else if (const auto announced = reader_.keep_alive_timeout()) {
      pool_.note_keep_alive(*announced);
      return_to_pool(std::min(pool_.options_.keep_for, *announced * 3 / 4));
    } else {
      return_to_pool(pool_.options_.keep_for);
    }
  }

  void return_to_pool(Duration span) {
    state_ = State::idle;
    pool_.idle_.push_back(this);
    socket_.pause(false);
    expire_in(span);
  }

  void on_input_end(int error) override {
    if (state_ == State::idle) {
      pool_.note_keep_alive(age());
    }
    if (unused()) {
      close();
    } else if (const auto failure = socket_.failure_to_connect(error)) {
      fail(failure_of(*failure));
    } else if (state_ == State::waiting) {
      closed_first_ = error == 0 && closed_before_the_request();
      const bool crossed = !sent() || pool_.loop_.now() - began_ <= crossing_time;
      if (reused() && crossed) {
        pool_.note_keep_alive(began_ - answered_at_);
      }
      fail(reused() && crossed ? StreamError::stale : StreamError::closed);
    } else if (state_ == State::body && error == 0 && reader_.ends_at_close()) {
      take_body({.last = true});
    } else {
      fail(StreamError::incomplete);
    }
  }

  /// A TCP close acknowledges all that had arrived. If that is none of the request, the server
  /// closed before the request came. A reset proves nothing, since it can follow a read.
  [[nodiscard]] bool closed_before_the_request() const {
    return !pool_.address_.is_file() &&
           socket_.bytes_unacknowledged() >= socket_.bytes_sent() - sent_before_;
  }

  void on_drained() override {
    if (handler_ != nullptr) {
      expire_in(idle_timeout());
      handler_->on_drained();
    }
  }

  void on_timer() {
    const Duration allowed = socket_.congested() ? idle_timeout() : silence_;
    const TimePoint due = engine::after(socket_.active_at(), allowed);
    if (state_ == State::idle) {
      close();
    } else if (state_ == State::closing || abandoned_) {
      cut_off();
    } else if (!socket_.connected()) {
      socket_.report_timeout();
      fail(StreamError::connect_timeout);
    } else if (due > pool_.loop_.now()) {
      timer_.set(due);
    } else if (socket_.congested() && !socket_.paused()) {
      fail(StreamError::write_timeout);
    } else if (state_ == State::body && !socket_.paused()) {
      fail(StreamError::read_timeout);
    } else {
      expire_in(idle_timeout());
    }
  }

  void send_body(std::string_view bytes) override { writer_.write_body(bytes); }

  void send_end(Fields trailers) override {
    writer_.write_end(trailers);
    request_complete_ = true;
  }

  [[nodiscard]] bool congested() const override { return socket_.congested(); }
  [[nodiscard]] bool sent() const override {
    return socket_.bytes_sent() > sent_before_ && !closed_first_;
  }
  [[nodiscard]] std::string local_address() const override { return socket_.local_address(); }
  [[nodiscard]] std::uint64_t undelivered() const override {
    return socket_.bytes_unacknowledged();
  }
  [[nodiscard]] std::string_view fault() const override { return fault_; }
  void pause(bool paused) override { socket_.pause(paused); }

  void allow_silence(Duration span) override {
    silence_ = span;
    if (socket_.connected()) {
      expire_in(std::min(span, idle_timeout()));
    }
  }

  void abandon(std::shared_ptr<const void> token, TimePoint until) override {
    const bool unanswered = state_ == State::waiting || state_ == State::head;
    if (!unanswered || !request_complete_ || !socket_.flushed() || !sent()) {
      abort();
      return;
    }
    handler_ = nullptr;
    abandoned_ = std::move(token);
    timer_.set(until);
  }

  void abort() override {
    handler_ = nullptr;
    if (state_ != State::complete) {
      cut_off();
    }
  }

  void fail(StreamError failure) {
    const bool rejected = socket_.secure() && !pool_.proven_ && is_protocol_rejection(failure);
    cut_off();
    if (ResponseHandler* handler = std::exchange(handler_, nullptr)) {
      handler->on_failure(rejected ? StreamError::no_http1 : failure);
    }
  }

  void refuse(StreamError failure, std::string_view why) {
    fault_ = why;
    pool_.loop_.warn("a response from " + pool_.address_.text() + " was refused. " +
                     std::string{why});
    fail(failure);
  }

  void cut_off() {
    socket_.reset();
    close();
  }

  [[nodiscard]] bool unused() const { return state_ == State::idle || state_ == State::closing; }
  [[nodiscard]] bool reused() const { return sent_before_ > 0; }
  [[nodiscard]] Duration idle_timeout() const { return pool_.options_.limits.idle_timeout; }
  void expire_in(Duration span) { timer_.set(engine::after(pool_.loop_.now(), span)); }

  Pool& pool_;
  net::Socket socket_;
  MessageReader<ResponseHead> reader_;
  MessageWriter writer_{socket_};
  net::Timer timer_;
  ResponseHandler* handler_ = nullptr;
  /// What earlier requests sent on this connection.
  std::uint64_t sent_before_ = 0;
  TimePoint began_{};
  /// When the head of the last response came.
  TimePoint answered_at_{};
  /// How long the response's body may be silent.
  Duration silence_{};
  std::string asked_upgrade_;
  std::string_view fault_;
  /// Set while the connection only waits for the server to be done with a request.
  std::shared_ptr<const void> abandoned_;
  State state_ = State::waiting;
  bool asked_head_ = false;
  bool request_complete_ = false;
  bool single_use_ = false;
  /// The server closed before any of the request reached it.
  bool closed_first_ = false;
};

ClientStream& Pool::open(const RequestHead& head, ResponseHandler& handler, Reuse reuse) {
  Connection* connection = nullptr;
  if (!idle_.empty() &&
      (reuse == Reuse::allowed || (reuse == Reuse::recent && idle_.back()->age() < recent_for()))) {
    connection = idle_.back();
    idle_.pop_back();
  } else {
    connection = &connections_.add(*this);
    connection->connect();
  }
  connection->begin(head, handler, reuse);
  return *connection;
}

void Pool::adopt(net::Socket& socket) {
  proven_ = true;
  connections_.add(*this).adopt(socket);
}

void Pool::close_idle() {
  for (Connection* connection : std::exchange(idle_, {})) {
    connection->close();
  }
}

}  // namespace

std::unique_ptr<Http1Client> make_http1_client(net::Loop& loop, const net::Address& address,
                                               const ClientOptions& options) {
  return std::make_unique<Pool>(loop, address, options);
}

}  // namespace seawall::http
