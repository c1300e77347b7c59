// A request with an idempotency key: the driver that carries out the steps of `AtMostOnce`.
#pragma once

#include <string>
#include <vector>

#include "proxy/idempotency/at_most_once.hpp"
#include "proxy/idempotency/detached_call.hpp"
#include "proxy/request/request_context.hpp"
#include "proxy/stores.hpp"

namespace seawall::proxy {

/// Retires itself from `pool` once nothing more can call it.
class IdempotentExchange final : public net::Link, private http::StreamHandler {
 public:
  IdempotentExchange(WorkerContext& worker, Stores& stores,
                     net::ObjectPool<IdempotentExchange>& pool, std::shared_ptr<Route> route);

  void begin(http::ServerStream& client, std::string_view target,
             std::shared_ptr<RequestTrace> trace);

 private:
  /// A copy of the request, which outlives the client's connection.
  struct Request {
    http::Peer peer{};
    std::string method{};
    std::string authority{};
    std::string version{};
    std::string target{};
    http::OwnedFields fields{};
    std::string body{};
  };

  // From the client
  void on_body(std::string_view bytes) override;
  void on_end(http::Fields /*trailers*/) override { claim(); }
  void on_drained() override { call_.client_drained(); }
  void on_failure(http::StreamError why) override;
  void on_deadline();

  void take(const AtMostOnce::Step& step);

  // With the store
  void claim();
  [[nodiscard]] AtMostOnce::Step step_after(const store::Answer<store::ClaimResult>& claim_result);
  void settle(store::Finding::Kind kind);

  // With the upstream
  void query();
  [[nodiscard]] std::string_view key_as_sent() const;
  void forward();
  void call(http::RequestHead head, std::string_view body, bool repeatable);
  [[nodiscard]] AtMostOnce::Step step_after_query();
  [[nodiscard]] AtMostOnce::Step step_after_forward();

  // To the client
  void reply(AtMostOnce::Reply reply);
  void send(StoredResponse reply);
  void refuse(const Problem& problem, Error error = {});
  /// For a request that never gets as far as the store.
  void turn_away(const Problem& problem, const Error& error = {});
  void finish();

  WorkerContext& worker_;
  Stores& stores_;
  net::ObjectPool<IdempotentExchange>& pool_;
  std::shared_ptr<Route> route_;
  Stores::Share memory_;
  /// Unless it is one of those that are let past the memory ceiling.
  bool yields_memory_ = false;

  /// Null once the client has left, or has had its response.
  http::ServerStream* client_ = nullptr;
  Request request_;
  net::Timer deadline_;

  AtMostOnce protocol_;
  store::Claim claim_;
  /// Unset until the key is claimed.
  std::optional<TimePoint> finish_by_;
  /// The key's result, as the store has it.
  StoredResponse stored_;

  DetachedCall call_;
  std::string_view queried_key_;
  std::string query_target_;
  std::vector<http::Field> query_fields_;
  KeyStorage rate_keys_;
};

}  // namespace seawall::proxy
