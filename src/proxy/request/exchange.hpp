// One request's way through the proxy: the driver that carries out the engine's steps.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "guard/call.hpp"
#include "proxy/request/awaited_lookup.hpp"
#include "proxy/request/grpc_call.hpp"
#include "proxy/request/last_response.hpp"
#include "proxy/request/request_context.hpp"
#include "proxy/request/upload.hpp"
#include "proxy/worker_context.hpp"

namespace seawall::proxy {

class RequestTrace;

/// Returns itself to its worker's pool when it is done, and is then used again.
class Exchange final : public net::Link, private http::StreamHandler, private engine::WakerSource {
 public:
  explicit Exchange(WorkerContext& worker);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  /// `trace` is null unless the request is traced.
  void begin(http::ServerStream& client, std::shared_ptr<Route> route, std::string_view target,
             std::shared_ptr<RequestTrace> trace);
  /// For a request with an idempotency key, whose body is at hand and whose target is final.
  void begin_whole(http::ServerStream& client, std::shared_ptr<Route> route,
                   const engine::Request& request, std::string_view body,
                   std::shared_ptr<RequestTrace> trace);

  /// Whether any attempt so far may have had an effect.
  [[nodiscard]] bool has_sent() const {
    return effects_.may_have_run() || attempts_.any_running_was_sent();
  }
  /// Of the attempts that have ended. It can still be read while the client's response ends.
  [[nodiscard]] const Effects& effects() const { return effects_; }
  /// Whether the response that the client is being sent is the upstream's.
  [[nodiscard]] bool relaying() const { return phase_ == Phase::relaying; }

 private:
  friend struct UpstreamRequest;
  class Waker;

  enum class Phase : std::uint8_t {
    idle,
    buffering,  ///< A small body is read whole first, so that a slow sender holds no permit.
    resolving,  ///< The first lookup of the upstream's name is under way.
    calling,
    relaying,  ///< The call is over, and its response is streaming to the client.
  };

  void attach(http::ServerStream& client, std::shared_ptr<Route> route, std::string_view target);
  /// Lets go of all that refers to the request, and returns the client's stream to be ended.
  http::ServerStream& retire();

  // From the client
  void on_body(std::string_view bytes) override;
  void on_end(http::Fields trailers) override;
  void on_drained() override;
  void on_failure(http::StreamError why) override;
  void on_timer();
  void pump_upload();
  [[nodiscard]] UpstreamRequest* upload_target() const;

  // The engine's steps
  [[nodiscard]] std::shared_ptr<engine::Waker> waker() override;
  void start_call();
  void drive();
  void on_call_timer();
  void send(engine::AttemptId attempt);
  void choose_unguarded(engine::Plan& plan);
  void cancel(engine::AttemptId attempt);
  void cancel_call();
  void on_time_up(UpstreamRequest& request);
  void keep_slots(UpstreamRequest& request);
  void count_call(TimePoint ended);
  void watch_grpc_stream();
  void end_grpc(const Verdict& verdict);

  // From the upstream
  void on_response_interim(const http::ResponseHead& head);
  void on_response_head(UpstreamRequest& from, const http::ResponseHead& head);
  void on_response_body(std::string_view bytes);
  void on_response_end(UpstreamRequest& from, http::Fields trailers);
  void on_attempt_failure(UpstreamRequest& from, http::StreamError why);
  [[nodiscard]] bool await_lookup(engine::AttemptId attempt, http::StreamError why);
  void report_failure(engine::AttemptId attempt, http::StreamError why,
                      const engine::Report& report, std::string_view fault = {});
  [[nodiscard]] Evidence weigh(const FinalStatus& status, const UpstreamRequest& from) const;

  // To the client
  void conclude();
  [[nodiscard]] bool fall_back(const Error& error);
  void relay_head(bool retries_spent = false);
  void relay_body(std::string_view bytes);
  void relay_end(http::Fields trailers);
  void cut_grpc_stream(const UpstreamRequest& from, http::StreamError why);

  [[nodiscard]] TimePoint now() const { return worker_.loop.now(); }
  [[nodiscard]] CacheRequest cache_request() const;

  WorkerContext& worker_;
  net::Timer timer_;
  std::shared_ptr<Waker> waker_;
  Phase phase_ = Phase::idle;

  http::ServerStream* client_ = nullptr;
  std::shared_ptr<Route> route_;
  std::string target_;
  std::shared_ptr<RequestTrace> trace_;
  /// Unless it is one of those that are let past the memory ceiling.
  bool yields_memory_ = false;

  KeyStorage rate_keys_;
  engine::Request request_;
  std::optional<engine::Call> call_;
  /// The wait for the first lookup is a part of the call.
  TimePoint call_began_{};
  /// With `guard: off` the call knows no replicas, so the load on the chosen one is counted here.
  engine::ReplicaSet::Pick unguarded_;
  engine::Tried unguarded_tried_;
  std::optional<AwaitedLookup> awaited_lookup_;
  /// A request waits for one fresh lookup at most.
  bool looked_up_ = false;

  Upload upload_;
  UpstreamRequests attempts_{*this};
  LastResponse response_;
  Effects effects_;
  std::optional<GrpcCall> grpc_;
  std::unique_ptr<StaleCache::Recording> recording_;
};

}  // namespace seawall::proxy
