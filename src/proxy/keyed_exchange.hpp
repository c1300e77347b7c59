// A request with an idempotency key, on its way through the proxy.
//
//   gathering --> claiming --> [querying] --> forwarding --> settling --> over
//
// The calls are made by an ordinary `Exchange`, to which this plays the client. So they are guarded
// like any other, and go on when the real client has left or has been told 504.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/exchange.hpp"
#include "proxy/kept_reply.hpp"
#include "proxy/stores.hpp"

namespace seawall::proxy {

/// Retires itself from `roster` once nothing more can call it.
class KeyedExchange final : public http::Link, private http::StreamHandler {
 public:
  KeyedExchange(Lane& lane, Stores& stores, http::Roster<KeyedExchange>& roster,
                std::shared_ptr<Route> route);

  void begin(http::ServerStream& client, std::string_view target);

 private:
  enum class Phase : std::uint8_t { gathering, claiming, querying, forwarding, settling, over };

  /// A copy of the request, and the receiver of the exchange's response.
  struct StandIn final : http::ServerStream {
    explicit StandIn(KeyedExchange& keyed) : owner(keyed) {}

    [[nodiscard]] const http::RequestHead& request() const override { return head; }
    [[nodiscard]] const http::Peer& peer() const override { return owner.peer_; }
    void attach(http::StreamHandler& attached) override { handler = &attached; }
    void send_head(const http::ResponseHead& answer) override { owner.take_head(answer); }
    void send_body(std::string_view bytes) override { owner.take_body(bytes); }
    void send_end(http::Fields trailers) override { owner.take_trailers(trailers); }
    void abort() override { owner.take_end(false); }
    [[nodiscard]] bool congested() const override {
      return owner.streaming_ && owner.client_ != nullptr && owner.client_->congested();
    }
    void pause(bool /*paused*/) override {}
    void note_attempt(std::string_view endpoint) override {
      if (owner.client_ != nullptr) {
        owner.client_->note_attempt(endpoint);
      }
    }
    void note_refusal(std::string_view reason) override {
      if (owner.client_ != nullptr) {
        owner.client_->note_refusal(reason);
      }
    }

    KeyedExchange& owner;
    http::RequestHead head{};
    http::StreamHandler* handler = nullptr;
  };

  // From the client
  void on_body(std::string_view bytes) override;
  void on_end(http::Fields trailers) override;
  void on_drained() override;
  void on_failure(http::Failure why) override;
  void on_deadline();

  // With the store
  void claim();
  void take_standing(const store::Answer<store::Standing>& standing);
  void settle(store::Finding finding);
  void settle_without_result();

  // With the upstream
  void query(std::string target);
  void forward();
  void call(std::string_view target, std::string_view body, bool repeatable);
  void take_head(const http::ResponseHead& head);
  void take_body(std::string_view bytes);
  void take_trailers(http::Fields trailers);
  void take_end(bool whole);
  void cancel_call();
  void conclude_call();
  void take_query_answer();
  void take_answer();

  // To the client
  void replay(std::string_view result);
  void refuse(const Problem& problem, const Error& error = {});
  void finish();

  Lane& lane_;
  Stores& stores_;
  http::Roster<KeyedExchange>& roster_;
  /// Keeps its topology alive.
  std::shared_ptr<Route> shared_route_;
  Route& route_ = *shared_route_;
  Stores::Share memory_;
  http::Timer deadline_;
  /// Takes the next step once the exchange that has just ended is off the stack.
  http::Task after_call_;
  Phase phase_ = Phase::gathering;

  /// Null once the client has left, or has had its response.
  http::ServerStream* client_ = nullptr;
  http::Peer peer_;
  std::string key_;
  std::string method_;
  std::string authority_;
  std::string version_;
  std::string target_;
  http::OwnedFields fields_;
  std::string body_;
  /// Unless it is one of those that are let past the memory ceiling.
  bool yields_memory_ = false;

  store::Claim claim_;
  TimePoint finish_by_{};
  /// Some attempt, of this request or of an earlier one with its key, may have had an effect.
  bool in_doubt_ = false;
  /// An earlier request's attempt may yet have one, so a status query cannot prove that it had
  /// none.
  bool earlier_may_run_ = false;
  /// The caller was told that nothing was sent, so nothing may be.
  bool given_up_ = false;

  StandIn stand_in_{*this};
  std::string query_target_;
  std::vector<http::Field> query_fields_;
  std::vector<std::string_view> rate_keys_;
  /// Null unless a call is under way.
  Exchange* exchange_ = nullptr;
  KeptReply answer_;
  std::optional<std::uint64_t> answer_length_;
  bool from_upstream_ = false;
  bool is_fallback_ = false;
  bool is_result_ = false;
  bool answer_whole_ = false;
  /// The answer's body is too large to keep, and goes straight to the client.
  bool streaming_ = false;
};

}  // namespace seawall::proxy
