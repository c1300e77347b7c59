#include "http/http2/client.hpp"

#include <algorithm>
#include <vector>

#include "base/check.hpp"
#include "http/http2/pending_request.hpp"
#include "http/http2/request.hpp"
#include "http/http2/session.hpp"

namespace seawall::http::http2 {
namespace {

constexpr std::size_t spare_client_requests = 256;

class Connection;

/// No request goes on a connection before the server's SETTINGS have come. Only then is it known
/// that the server speaks HTTP/2, and how many streams it allows.
class Pool final : public Client {
 public:
  Pool(net::Loop& loop, const net::Address& address, const ClientOptions& options)
      : loop_(loop),
        address_(address),
        options_(options),
        http1_(make_http1_client(loop, address, options)),
        waiting_(loop),
        requests_(loop, spare_client_requests),
        connections_(loop) {}

  ClientStream& open(const RequestHead& head, ResponseHandler& handler, Reuse reuse) override;
  void close_idle() override;

 private:
  friend class Connection;

  [[nodiscard]] Connection* with_room() const;
  void serve_queue();
  void fail_queue(StreamError why);

  net::Loop& loop_;
  net::Address address_;
  ClientOptions options_;
  std::unique_ptr<Http1Client> http1_;
  bool chose_http1_ = false;
  net::ObjectPool<PendingRequest> waiting_;
  PendingQueue queue_;
  net::ObjectPool<ClientRequest> requests_;
  net::ObjectPool<Connection> connections_;
  /// Those that take new requests, the newest last.
  std::vector<Connection*> usable_;
  std::size_t dialling_ = 0;
};

class Connection final : public Session {
 public:
  explicit Connection(Pool& pool)
      : Session(pool.loop_, pool.options_.limits, Role::client),
        pool_(pool),
        timer_(loop_, [this] { on_timer(); }) {
    ++pool_.dialling_;
    socket_.connect(pool.address_, pool.options_.fallback, pool.options_.tls, net::Alpn::both);
    timer_.set(engine::after(loop_.now(), pool.options_.connect_timeout));
  }

  [[nodiscard]] std::size_t capacity() const {
    return std::min(most_streams, nghttp2_session_get_remote_settings(
                                      raw(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  }

  [[nodiscard]] bool has_room() const {
    return streams() < capacity() && nghttp2_session_check_request_allowed(raw()) != 0;
  }

  ClientStream& begin(const RequestHead& head, ResponseHandler& handler) {
    if (unanswered_since_ == TimePoint::max()) {
      unanswered_since_ = loop_.now();
      was_idle_ = streams() == 0;
    }
    ClientRequest& request = pool_.requests_.reuse(loop_, limits_, pool_.requests_);
    request.begin(*this, socket_.secure() ? "https" : "http", head, handler);
    return request;
  }

  void close_if_idle() {
    if (phase_ != Phase::dialling && streams() == 0) {
      nghttp2_session_terminate_session(raw(), NGHTTP2_NO_ERROR);
      send();
      close(StreamError::closed);
    }
  }

 private:
  enum class Phase : std::uint8_t { dialling, usable, retiring, closed };

  void on_drained() override {
    if (!socket_.secure() || socket_.chose_http2()) {
      Session::on_drained();
      return;
    }
    pool_.chose_http1_ = true;
    pool_.http1_->adopt(socket_);
    discard(StreamError::closed);
    pool_.serve_queue();
  }

  std::size_t on_bytes(std::string_view bytes) override {
    unanswered_since_ = TimePoint::max();
    Session::on_bytes(bytes);
    if (phase_ == Phase::dialling) {
      greeted_ = true;
      if (settled_) {
        open_up();
      }
    }
    return bytes.size();
  }

  void open_up() {
    if (!has_room()) {
      close(StreamError::stream_refused);
      return;
    }
    phase_ = Phase::usable;
    SEAWALL_CHECK(pool_.dialling_ > 0);
    --pool_.dialling_;
    pool_.usable_.push_back(this);
    on_idle();
    pool_.serve_queue();
  }

  void on_frame(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_SETTINGS) {
      settled_ = true;
    } else if (frame.hd.type == NGHTTP2_GOAWAY) {
      stop_using();
    }
    answered_ = answered_ || frame.hd.type == NGHTTP2_HEADERS;
  }

  // When requests are given up on a connection that has gone silent, the network path may have
  // failed rather than the server. TCP would take minutes to report that.
  void on_frame_sent(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_RST_STREAM &&
        loop_.now() >= engine::after(unanswered_since_, pool_.options_.connect_timeout)) {
      stop_using();
    }
  }

  void stop_using() {
    if (phase_ == Phase::usable) {
      phase_ = Phase::retiring;
      std::erase(pool_.usable_, this);
    }
  }

  void on_idle() override {
    timer_.set(
        engine::after(loop_.now(), phase_ == Phase::usable ? pool_.options_.keep_for : Duration{}));
  }

  void on_timer() {
    if (phase_ == Phase::dialling) {
      socket_.report_timeout();
      close(StreamError::connect_timeout);
    } else {
      close_if_idle();
    }
  }

  void on_finished() override { close(settled_ ? StreamError::closed : StreamError::no_http2); }
  void on_broken(StreamError why) override { close(settled_ ? why : StreamError::no_http2); }

  void on_input_end(int error) override {
    // The close can be an idle timeout that crossed the request only if no other was under way.
    const bool crossed = answered_ && was_idle_ && unanswered_since_ != TimePoint::max() &&
                         loop_.now() - unanswered_since_ <= crossing_time;
    const StreamError usual = greeted_ && !settled_ ? StreamError::no_http2 : StreamError::closed;
    if (const auto failure = socket_.failure_to_connect(error)) {
      close(failure_of(*failure));
    } else {
      close(crossed ? StreamError::stale : usual);
    }
  }

  void close(StreamError why) {
    const bool was_dialling = phase_ == Phase::dialling;
    discard(why);
    if (was_dialling) {
      pool_.fail_queue(why);
    }
  }

  void discard(StreamError why) {
    stop_using();
    const Phase before = std::exchange(phase_, Phase::closed);
    if (before != Phase::closed) {
      pool_.dialling_ -= before == Phase::dialling ? 1 : 0;
      timer_.cancel();
      socket_.close();
      drop_streams(why);
      pool_.connections_.retire(*this);
    }
  }

  Pool& pool_;
  net::Timer timer_;
  /// When the first request was made since the server was last heard.
  TimePoint unanswered_since_ = TimePoint::max();
  /// Whether that request found no other on the connection.
  bool was_idle_ = false;
  Phase phase_ = Phase::dialling;
  /// The server has sent anything, its SETTINGS, and a response.
  bool greeted_ = false;
  bool settled_ = false;
  bool answered_ = false;
};

ClientStream& Pool::open(const RequestHead& head, ResponseHandler& handler, Reuse reuse) {
  Connection* connection = with_room();
  // Only a live HTTP/2 connection tells a server that has no HTTP/1.1 from one that is failing.
  if (chose_http1_ ||
      (!head.upgrade.empty() && options_.tls && (connection != nullptr || http1_->proven()))) {
    return http1_->open(head, handler, reuse);
  }
  if (connection != nullptr) {
    return connection->begin(head, handler);
  }
  PendingRequest& waiting = waiting_.add(waiting_, head, handler);
  queue_.push_back(waiting);
  if (dialling_ == 0) {
    connections_.add(*this);
  }
  return waiting;
}

void Pool::close_idle() {
  http1_->close_idle();
  connections_.for_each([](Connection& each) { each.close_if_idle(); });
}

Connection* Pool::with_room() const {
  const auto found = std::find_if(usable_.rbegin(), usable_.rend(),
                                  [](const Connection* each) { return each->has_room(); });
  return found == usable_.rend() ? nullptr : *found;
}

void Pool::serve_queue() {
  while (!queue_.empty() && (chose_http1_ || with_room() != nullptr)) {
    queue_.front().proceed(*this);
  }
  if (!queue_.empty()) {
    const std::size_t each = std::max<std::size_t>(usable_.back()->capacity(), 1);
    for (const std::size_t waiting = queue_.size(); dialling_ * each < waiting;) {
      connections_.add(*this);
    }
  }
}

// A handler may ask again at once, and that request has a new connection to wait for.
void Pool::fail_queue(StreamError why) {
  PendingQueue failed;
  failed.swap(queue_);
  while (!failed.empty()) {
    failed.front().on_failure(why);
  }
}

}  // namespace

std::unique_ptr<Client> make_client(net::Loop& loop, const net::Address& address,
                                    const ClientOptions& options) {
  return std::make_unique<Pool>(loop, address, options);
}

}  // namespace seawall::http::http2
