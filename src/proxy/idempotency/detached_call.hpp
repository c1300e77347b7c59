// A call to the upstream that goes on when the real client has left or has been told 504.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "proxy/idempotency/stored_response.hpp"
#include "proxy/request/exchange.hpp"

namespace seawall::proxy {

/// Plays the client to an ordinary `Exchange`, so the call is guarded like any other, and keeps the
/// answer. One that is too large to keep goes straight to the real client, if it is `relay`ed.
class DetachedCall final : private http::ServerStream {
 public:
  struct Response {
    StoredResponse reply{};
    Effects effects{};
    /// Whether it came to its end.
    bool whole = false;
    /// Whether its body outgrew the limit, and so is not in `reply`.
    bool too_large = false;

    [[nodiscard]] bool answered() const {
      return effects.answer() == Evidence::ran && (whole || too_large);
    }
  };

  /// `client` is the caller's own pointer, which is null once the real client has gone. `on_end`
  /// runs from the loop, when the exchange is off the stack.
  DetachedCall(WorkerContext& worker, http::ServerStream* const& client,
               std::function<void()> on_end);

  /// The calls that follow are a part of this trace, if it is not null.
  void trace_in(std::shared_ptr<RequestTrace> trace) noexcept { trace_ = std::move(trace); }
  /// What the arguments refer to must outlive the call.
  void begin(const http::RequestHead& head, const http::Peer& peer, std::string_view body,
             const std::shared_ptr<Route>& route, const engine::Request& context, bool relay);
  /// `on_end` does not follow.
  void cancel();

  void client_drained();
  void client_left();

  [[nodiscard]] bool under_way() const { return exchange_ != nullptr; }
  /// The call is over, and `on_end` is yet to run.
  [[nodiscard]] bool ending() const { return end_.is_linked(); }
  /// Whether the call that is under way has reached the upstream.
  [[nodiscard]] bool has_sent() const { return exchange_->has_sent() || exchange_->relaying(); }
  /// Whether the real client has been given the start of the answer.
  [[nodiscard]] bool relaying() const { return relay_ && response_.too_large; }
  [[nodiscard]] Response& response() { return response_; }

 private:
  [[nodiscard]] const http::RequestHead& request() const override { return head_; }
  [[nodiscard]] const http::Peer& peer() const override { return *peer_; }
  void attach(http::StreamHandler& handler) override { handler_ = &handler; }
  void send_head(const http::ResponseHead& head) override;
  void send_body(std::string_view bytes) override;
  void send_end(http::Fields trailers) override;
  void abort() override { end(false); }
  [[nodiscard]] bool congested() const override;
  void pause(bool /*paused*/) override {}
  void note_attempt(std::string_view endpoint) override;
  void note_refusal(std::string_view reason) override;

  void end(bool whole);

  WorkerContext& worker_;
  http::ServerStream* const& client_;
  net::Task end_;
  std::shared_ptr<RequestTrace> trace_;
  http::RequestHead head_;
  const http::Peer* peer_ = nullptr;
  std::size_t largest_body_ = 0;
  bool relay_ = false;
  /// Null unless a call is under way.
  Exchange* exchange_ = nullptr;
  http::StreamHandler* handler_ = nullptr;
  Response response_;
  std::optional<std::uint64_t> length_;
};

}  // namespace seawall::proxy
