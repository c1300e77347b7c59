#include "admin/listener.hpp"

#include <optional>
#include <thread>
#include <utility>

#include "admin/controls.hpp"
#include "admin/documents.hpp"
#include "admin/handler.hpp"
#include "config/address.hpp"
#include "http/http1/server.hpp"
#include "library/background_thread.hpp"
#include "net/acceptor.hpp"

namespace seawall::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_connections = 128;
/// Each holds a snapshot, which is megabytes with thousands of routes.
constexpr std::size_t most_unread_replies = 4;
constexpr std::size_t most_body_bytes = 4096;
/// The longest delay of a step in the admitted share, or of the log line for an expired fault.
constexpr Duration review_interval = 100ms;
/// How long an idle connection may bring one more request, once another process has the socket.
constexpr Duration last_request_grace = 1s;
/// The longest that admin connections hold up an exit.
constexpr Duration longest_finish = 2s;
constexpr Duration between_finish_looks = 5ms;

void send_head(http::ServerStream& stream, const AdminReply& reply) {
  std::vector<http::Field> fields{
      {"Content-Type", reply.type},
      {"Cache-Control", "no-store"},
      {"X-Content-Type-Options", "nosniff"},
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
       "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"}};
  if (reply.field) {
    fields.push_back(*reply.field);
  }
  stream.send_head({.status = reply.status,
                    .reason = http::reason_phrase(reply.status),
                    .fields = fields,
                    .length = reply.pieces ? std::nullopt : std::optional{reply.body.size()},
                    .has_body = true});
}

/// A reply whose pieces are made as its client takes them.
class StreamedReply final : public net::Link, private http::StreamHandler {
 public:
  StreamedReply(net::ObjectPool<StreamedReply>& replies, http::ServerStream& stream,
                AdminReply reply)
      : replies_(replies), stream_(stream), reply_(std::move(reply)) {
    stream.attach(*this);
  }

  void send_more() {
    while (!stream_.congested()) {
      const std::optional<std::string> piece = reply_.pieces();
      if (!piece) {
        replies_.retire(*this);
        stream_.send_end({});
        return;
      }
      stream_.send_body(*piece);
    }
  }

  void abort() {
    replies_.retire(*this);
    stream_.abort();
  }

 private:
  void on_body(std::string_view /*bytes*/) override {}
  void on_end(http::Fields /*trailers*/) override {}
  void on_drained() override { send_more(); }
  void on_failure(http::StreamError /*why*/) override { replies_.retire(*this); }

  net::ObjectPool<StreamedReply>& replies_;
  http::ServerStream& stream_;
  AdminReply reply_;
};

class ReplySender {
 public:
  explicit ReplySender(net::Loop& loop) : streamed_(loop) {}

  void send(http::ServerStream& stream, AdminReply reply) {
    send_head(stream, reply);
    if (!reply.pieces) {
      stream.send_body(reply.body);
      stream.send_end({});
      return;
    }
    streamed_.add(streamed_, stream, std::move(reply)).send_more();
    streamed_.for_each([this](StreamedReply& oldest) {
      if (streamed_.size() > most_unread_replies) {
        oldest.abort();
      }
    });
  }

 private:
  net::ObjectPool<StreamedReply> streamed_;
};

/// A request whose body is still coming.
class PendingBody final : public net::Link, public http::StreamHandler {
 public:
  PendingBody(net::ObjectPool<PendingBody>& bodies, const AdminHandler& handler,
              ReplySender& sender, http::ServerStream& stream)
      : bodies_(bodies), handler_(handler), sender_(sender), stream_(stream) {}

 private:
  void on_body(std::string_view bytes) override {
    if (body_.size() + bytes.size() > most_body_bytes) {
      finish(problem(413, "A body may have at most 4 KiB."));
    } else {
      body_ += bytes;
    }
  }
  void on_end(http::Fields /*trailers*/) override { finish(handler_.answer(stream_, body_)); }
  void on_drained() override {}
  void on_failure(http::StreamError /*why*/) override { bodies_.retire(*this); }

  void finish(AdminReply reply) {
    bodies_.retire(*this);
    sender_.send(stream_, std::move(reply));
  }

  net::ObjectPool<PendingBody>& bodies_;
  const AdminHandler& handler_;
  ReplySender& sender_;
  http::ServerStream& stream_;
  std::string body_;
};

}  // namespace

class Listener::State final : private http::RequestHandler {
 public:
  State(std::unique_ptr<Subject> subject, const config::Address& address,
        const std::shared_ptr<net::ListeningSocket>& socket)
      : subject_(std::move(subject)), handler_(*subject_, history_, address), socket_(socket) {
    acceptor_.emplace(
        loop_, socket,
        [this](net::Descriptor client, const net::Address& peer) {
          accept(std::move(client), peer);
        },
        [this] { server_.close_idle(1s); });
    acceptor_->use_last_descriptors();
    server_.speak_only_http1();
    sample();
    review();
    thread_ = library::background_thread([this] { loop_.run(); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { loop_.stop(); }

  /// Returns whether the socket is shared.
  bool give_way() {
    if (!socket_->shared()) {
      return false;
    }
    // The task counts as a connection, since one may be accepted until it has run.
    loop_.inbox()->post([this, counted = token_] {
      acceptor_.reset();
      server_.drain(last_request_grace);
    });
    return true;
  }

  [[nodiscard]] bool has_connections() const { return token_.use_count() > 1; }

 private:
  /// At the limit the oldest connection is closed, since admin requests are short. If the new one
  /// were refused, slow or idle clients could lock everybody out.
  void accept(net::Descriptor socket, const net::Address& peer) {
    server_.keep_newest(most_connections - 1);
    server_.serve(std::move(socket), {.ip = peer.ip(), .token = token_}, *this);
  }

  void on_request(http::ServerStream& stream) override {
    if (!stream.request().has_body) {
      sender_.send(stream, handler_.answer(stream, {}));
      return;
    }
    stream.attach(bodies_.add(bodies_, handler_, sender_, stream));
    if (stream.request().expects_continue) {
      stream.send_head({.status = 100, .reason = "Continue"});
    }
  }

  void on_bad_request(http::ServerStream& stream, int status, std::string_view why) override {
    sender_.send(stream, problem(status, why));
  }

  void sample() {
    history_.add(subject_->snapshot(loop_.now()));
    subject_->on_sample(history_.latest());
    sampler_.set(loop_.now() + History::interval);
  }

  void review() {
    review_controls(*subject_);
    reviewer_.set(loop_.now() + review_interval);
  }

  std::unique_ptr<Subject> subject_;
  net::Loop loop_;
  History history_;
  AdminHandler handler_;
  ReplySender sender_{loop_};
  net::ObjectPool<PendingBody> bodies_{loop_};
  http::Server server_{loop_, {}};
  std::shared_ptr<net::ListeningSocket> socket_;
  /// Each connection has a copy.
  const std::shared_ptr<const void> token_ = std::make_shared<char>();
  std::optional<net::Acceptor> acceptor_;
  net::Timer sampler_{loop_, [this] { sample(); }};
  net::Timer reviewer_{loop_, [this] { review(); }};
  /// Last, so that it has ended before anything else is destroyed.
  std::jthread thread_;
};

Listener::Listener(std::unique_ptr<Subject> subject, const config::Address& address,
                   std::shared_ptr<net::ListeningSocket> socket) {
  if (!socket) {
    socket = std::make_shared<net::ListeningSocket>(socket_address(address));
  }
  state_ = std::make_unique<State>(std::move(subject), address, socket);
  config::Address bound = address;
  bound.port = socket->port();
  url_ = (bound.path.empty() ? "http://" : "") + to_string(bound);
}

Listener::~Listener() = default;

void Listener::give_way() { state_->give_way(); }

void Listener::finish() {
  if (!state_->give_way()) {
    return;
  }
  const auto due = std::chrono::steady_clock::now() + longest_finish;
  while (state_->has_connections() && std::chrono::steady_clock::now() < due) {
    std::this_thread::sleep_for(between_finish_looks);
  }
}

}  // namespace seawall::admin
