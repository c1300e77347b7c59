#include "http/http2/server.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "http/http1/reader.hpp"
#include "http/http2/session.hpp"

namespace seawall::http::http2 {
namespace {

constexpr std::size_t spare_server_requests = 1024;
/// How long a client has to acknowledge a warning, unless a drain says otherwise.
constexpr std::chrono::seconds round_trip{1};
/// A client that resets streams, or causes resets, faster than this gets a GOAWAY.
constexpr int reset_burst = 1000;
constexpr std::chrono::milliseconds between_resets{10};

/// HPACK lets one read bring hundreds of the largest heads. Past this much, the service hears of
/// those at hand, and can refuse them, before more are unpacked.
constexpr std::size_t most_unpresented = std::size_t{1024} * 1024;

constexpr Violation bad_host{400,
                             "The request needs one valid :authority, and no Host that differs."};

std::optional<Violation> violation_in(const FieldBlock& block) {
  const FieldBlock::Control& control = block.control();
  if (block.too_large()) {
    return violations::too_large;
  }
  if (control.method == "CONNECT") {
    return violations::connect_unsupported;
  }
  if (!is_path(control.method, control.path)) {
    return violations::bad_target;
  }
  const bool both = !control.authority.empty() && !control.host.empty();
  if ((both && !same(control.authority, control.host)) || !is_authority(control.authority) ||
      !is_authority(control.host)) {
    return bad_host;
  }
  return std::nullopt;
}

}  // namespace

class Server::Request final : public Channel, private ServerStream {
 public:
  explicit Request(Server& server) : Channel(server.loop_, server.limits_), server_(server) {}

  void begin(Session& session, std::int32_t id, const Peer& peer, RequestHandler& service) {
    join(session);
    id_ = id;
    peer_ = &peer;
    service_ = &service;
    answered_ = false;
    nghttp2_session_set_stream_user_data(session.raw(), id, static_cast<Channel*>(this));
  }

  [[nodiscard]] bool has_head() const noexcept { return head_complete_; }
  [[nodiscard]] std::size_t head_size() const noexcept { return head_.size(); }

  /// For a request that is over, or that the service will never hear of. HPACK makes a large head
  /// of a few bytes and the client can keep the stream open, so a refusal must not keep the head.
  void forget() {
    release();
    head_.discard();
  }

  /// Comes after all that was read with the head. So a small body has a length, though the client
  /// gave none, and a request that is cancelled in the same read costs the service nothing.
  void present() {
    if (!released_) {
      call_service();
    }
    if (released_) {
      forget();
    }
  }

 private:
  void call_service() {
    if (const auto violation = violation_in(head_)) {
      request_.has_body = false;
      service_->on_bad_request(*this, violation->status, violation->why);
      return;
    }
    const std::string_view method = request_.method;
    // Some HTTP/1.1 servers insist on a length with these, even if it is 0.
    if (!request_.length && (request_.has_body || method == "POST" || method == "PUT")) {
      request_.length = whole_length();
    }
    service_->on_request(*this);
    catch_up();
  }

  // The channel

  void on_head(bool last) override {
    const FieldBlock::Control& control = head_.control();
    head_complete_ = true;
    awaits_continue_ = control.expects_continue && !last;
    request_ = {.method = control.method,
                .target = control.path,
                .authority = control.authority.empty() ? control.host : control.authority,
                .version = "2",
                .fields = head_.fields(),
                .length = control.length,
                .has_body = !last,
                .expects_continue = awaits_continue_};
  }

  void on_input_complete(Fields trailers) override { handler_->on_end(trailers); }

  void on_sent(const nghttp2_frame_hd& frame) override {
    if ((frame.flags & NGHTTP2_FLAG_END_STREAM) != 0 && !input_ended_) {
      linger();  // The rest of the request is not wanted.
    }
  }

  void on_cut(std::uint32_t /*code*/, StreamError why) override {
    fail(why);
    forget();
  }

  void on_stalled(StreamError why) override {
    if (StreamHandler* handler = std::exchange(handler_, nullptr)) {
      handler->on_failure(why);
    }
    if (answered_) {
      abort();
    } else {
      service_->on_bad_request(*this, violations::too_slow.status, violations::too_slow.why);
    }
  }

  [[nodiscard]] bool awaits_body() const override { return head_complete_ && !awaits_continue_; }
  void retire() override { server_.requests_.retire(*this); }

  // The stream

  [[nodiscard]] const RequestHead& request() const override { return request_; }
  [[nodiscard]] const Peer& peer() const override { return *peer_; }
  [[nodiscard]] bool congested() const override { return backed_up(); }
  void attach(StreamHandler& handler) override { handler_ = &handler; }
  void pause(bool paused) override { hold_input(paused); }
  void allow_silence(Duration span) override { set_silence(span); }

  void send_head(const ResponseHead& head) override {
    awaits_continue_ = awaits_continue_ && head.status > 100 && head.status < 200;
    if (head.status >= 200) {
      send_final(head);
    } else if (!session_->congested()) {
      // A client that is not reading loses the hints, of which a server could send any number.
      const Digits status(head.status);
      const auto pairs = to_pairs(std::array{Field{":status", status}}, head.fields);
      nghttp2_submit_headers(session_->raw(), NGHTTP2_FLAG_NONE, id_, nullptr, pairs.data(),
                             pairs.size(), nullptr);
    }
    session_->send_soon();
  }

  void send_final(const ResponseHead& head) {
    const Digits status(head.status);
    const Digits length{head.length.value_or(0)};
    std::array<Field, 3> own{{{":status", status}}};
    std::size_t count = 1;
    if (head.length && head.status != 204) {
      own[count++] = {"content-length", length};
    }
    if (!find(head.fields, "Date")) {
      own[count++] = {"date", current_date()};
    }
    answered_ = true;
    sends_body_ = (head.has_body || head.length > 0) && request_.method != "HEAD" &&
                  head.status != 204 && head.status != 304;
    const auto pairs = to_pairs({own.data(), count}, head.fields);
    const nghttp2_data_provider source = body_source();
    nghttp2_submit_response(session_->raw(), id_, pairs.data(), pairs.size(),
                            sends_body_ ? &source : nullptr);
  }

  void send_body(std::string_view bytes) override {
    if (sends_body_) {
      write(bytes);
    }
  }

  void send_end(Fields trailers) override {
    write_end(trailers);
    release();
  }

  void abort() override {
    reset(NGHTTP2_INTERNAL_ERROR);
    release();
  }

  Server& server_;
  const Peer* peer_ = nullptr;
  RequestHandler* service_ = nullptr;
  RequestHead request_;
  bool awaits_continue_ = false;
  bool answered_ = false;
  bool sends_body_ = false;
};

class Server::Connection final : public Session {
 public:
  Connection(Server& server, net::Socket& socket, std::string_view unread, Peer peer,
             RequestHandler& service)
      : Session(server.loop_, server.limits_, Role::server),
        server_(server),
        service_(service),
        peer_(std::move(peer)),
        timer_(loop_, [this] { on_timer(); }),
        head_timer_(loop_, [this] { on_head_timer(); }) {
    socket_.take_over(socket, unread);
    on_idle();
  }

  /// A lone GOAWAY would fail the requests that cross it. So the first names no last stream, and
  /// the second follows once a PING has made the round trip.
  void go_away(Duration max_wait) {
    if (phase_ == Phase::open) {
      phase_ = Phase::warned;
      nghttp2_submit_shutdown_notice(raw());
      send_soon();
      timer_.set(engine::after(loop_.now(), max_wait));
    }
  }

  /// `never` unless it is idle.
  [[nodiscard]] TimePoint idle_since() const {
    return streams() == 0 && socket_.flushed() ? idle_since_ : engine::never;
  }

  void close_if_idle_since(TimePoint time) {
    if (idle_since() <= time) {
      name_last_stream();
      send();
      close(StreamError::closed);
    }
  }

 private:
  enum class Phase : std::uint8_t { open, warned, leaving, lingering, closed };

  std::size_t on_bytes(std::string_view bytes) override {
    Session::on_bytes(bytes);
    present_arrivals();
    return bytes.size();
  }

  void on_new_stream(std::int32_t id) override {
    const auto* previous = arrivals_.empty() ? nullptr : find_request(arrivals_.back());
    unpresented_ += previous != nullptr ? previous->head_size() : 0;
    if (unpresented_ > most_unpresented) {
      present_arrivals();
    }
    head_timer_.cancel();
    // Even a refusal holds memory, for as long as its client gives it no window.
    if (loop_.allowance().exhausted() && streams() > 0) {
      nghttp2_submit_rst_stream(raw(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
      arrivals_.push_back(id);
      return;
    }
    Request& request = server_.requests_.reuse(server_);
    request.begin(*this, id, peer_, service_);
    // nghttp2 takes streams until a GOAWAY has left, and the client will think that these never
    // ran.
    if (phase_ == Phase::leaving) {
      request.forget();
    } else {
      arrivals_.push_back(id);
    }
  }

  // RFC 9113, section 5.1.1. nghttp2 drops HEADERS on a stream that is closed or was skipped, since
  // they might be trailers that crossed a reset, and the client would wait for ever.
  void on_frame_begun(const nghttp2_frame_hd& frame) override {
    const std::int32_t id = frame.stream_id;
    if (frame.type == NGHTTP2_HEADERS && id > highest_reset_ &&
        id <= nghttp2_session_get_last_proc_stream_id(raw()) &&
        nghttp2_session_find_stream(raw(), id) == nullptr) {
      nghttp2_session_terminate_session(raw(), NGHTTP2_PROTOCOL_ERROR);
    }
  }

  /// Null if that stream is not on the wire.
  [[nodiscard]] Request* find_request(std::int32_t id) const {
    return static_cast<Request*>(channel(id));
  }

  // Nothing may come between the parts of a head, so any but the last that lacks one is being
  // reset.
  void present_arrivals() {
    unpresented_ = 0;
    const std::int32_t last = arrivals_.empty() ? 0 : arrivals_.back();
    std::erase_if(arrivals_, [this, last](std::int32_t id) {
      Request* request = find_request(id);
      if (request == nullptr) {
        return true;
      }
      if (request->has_head()) {
        request->present();
      } else if (id != last) {
        request->forget();
      }
      return request->has_head() || id != last;
    });
    if (!arrivals_.empty() && !head_timer_.pending()) {
      head_timer_.set(engine::after(loop_.now(), limits_.head_timeout));
    }
  }

  void on_head_timer() {
    if (!arrivals_.empty()) {
      close(StreamError::read_timeout);
    }
  }

  void on_frame(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
        phase_ == Phase::warned) {
      name_last_stream();
    } else if (frame.hd.type == NGHTTP2_RST_STREAM && channel(frame.hd.stream_id) != nullptr) {
      count_reset();
    }
  }

  void on_frame_sent(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_GOAWAY && phase_ == Phase::warned) {
      // nghttp2 sends a PING ahead of other frames, so it is submitted only after the GOAWAY has
      // left.
      nghttp2_submit_ping(raw(), NGHTTP2_FLAG_NONE, nullptr);
    } else if (frame.hd.type == NGHTTP2_RST_STREAM) {
      highest_reset_ = std::max(highest_reset_, frame.hd.stream_id);
      const std::uint32_t code = frame.rst_stream.error_code;
      if (code != NGHTTP2_NO_ERROR && code != NGHTTP2_INTERNAL_ERROR) {
        count_reset();
      }
    }
  }

  void count_reset() {
    reset_budget_full_at_ = std::max(reset_budget_full_at_, loop_.now()) + between_resets;
    if (reset_budget_full_at_ - loop_.now() > reset_burst * between_resets) {
      name_last_stream(NGHTTP2_ENHANCE_YOUR_CALM);
    }
  }

  void name_last_stream(std::uint32_t code = NGHTTP2_NO_ERROR) {
    if (phase_ >= Phase::leaving) {
      return;
    }
    phase_ = Phase::leaving;
    timer_.cancel();
    nghttp2_submit_goaway(raw(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(raw()),
                          code, nullptr, 0);
    send_soon();
  }

  void on_idle() override {
    idle_since_ = loop_.now();
    if (phase_ == Phase::open) {
      timer_.set(engine::after(idle_since_, limits_.idle_timeout));
    }
  }

  void on_timer() {
    if (phase_ == Phase::lingering) {
      close(StreamError::closed);
    } else if (phase_ == Phase::warned) {
      name_last_stream();
    } else if (streams() == 0) {
      go_away(round_trip);
    }
  }

  void on_finished() override {
    end_streams(StreamError::closed);
    phase_ = Phase::lingering;
    socket_.shut_down();
    timer_.set(loop_.now() + linger_time);
  }

  void on_broken(StreamError why) override { close(why); }
  void on_input_end(int /*error*/) override { close(StreamError::closed); }

  void end_streams(StreamError why) {
    arrivals_.clear();
    drop_streams(why);
  }

  void close(StreamError why) {
    if (std::exchange(phase_, Phase::closed) != Phase::closed) {
      end_streams(why);
      timer_.cancel();
      socket_.close();
      server_.connections_.retire(*this);
    }
  }

  Server& server_;
  RequestHandler& service_;
  Peer peer_;
  net::Timer timer_;
  net::Timer head_timer_;
  /// The streams that the service is yet to hear of.
  std::vector<std::int32_t> arrivals_;
  /// The size of their heads, but for the last.
  std::size_t unpresented_ = 0;
  /// The highest stream that this end has reset.
  std::int32_t highest_reset_ = 0;
  TimePoint idle_since_{};
  TimePoint reset_budget_full_at_{};
  Phase phase_ = Phase::open;
};

Server::Server(net::Loop& loop, const Limits& limits)
    : loop_(loop), limits_(limits), requests_(loop, spare_server_requests), connections_(loop) {}

Server::~Server() = default;

void Server::serve(net::Socket& socket, std::string_view unread, Peer peer,
                   RequestHandler& service) {
  Connection& connection = connections_.add(*this, socket, unread, std::move(peer), service);
  if (grace_) {
    connection.go_away(*grace_);
  }
}

void Server::list_idle(std::vector<Duration>& spans) {
  connections_.for_each([this, &spans](const Connection& each) {
    if (const TimePoint since = each.idle_since(); since != engine::never) {
      spans.push_back(loop_.now() - since);
    }
  });
}

void Server::close_idle(Duration span) {
  const TimePoint since = loop_.now() - span;
  connections_.for_each([since](Connection& each) { each.close_if_idle_since(since); });
}

void Server::drain(Duration grace) {
  grace_ = grace;
  connections_.for_each([grace](Connection& each) { each.go_away(grace); });
}

}  // namespace seawall::http::http2
