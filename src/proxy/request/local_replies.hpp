// The responses that the proxy makes itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/outcome.hpp>

#include "config/config.hpp"
#include "http/stream.hpp"
#include "policy/rate/rate_limits.hpp"
#include "proxy/request/stale_cache.hpp"
#include "wire/grpc.hpp"

namespace seawall::proxy {

/// The error types of RFC 9209 for a client's mistake, and for the proxy's own decision.
inline constexpr std::string_view request_error = "http_request_error";
inline constexpr std::string_view internal_response = "proxy_internal_response";

/// All of its text is the proxy's own, so none needs escaping.
struct Problem {
  int status = 0;
  /// The error type of RFC 9209.
  std::string_view error{};
  std::string_view reason{};
  std::string_view detail{};
  /// Unset, it follows from the rest.
  std::optional<engine::GrpcCode> grpc_code{};
};

/// Whether an earlier request with the same idempotency key may have had an effect. If so, a
/// refusal must not say `not-sent`, although this request was not.
enum class Earlier : std::uint8_t { none, may_have_run };

/// What `Seawall-Not-Sent` says when this request is refused. Empty if the client gets no proof.
[[nodiscard]] std::string not_sent_proof_for(const http::ServerStream& client);

/// `failure` is how the last attempt ended, if it got no response.
[[nodiscard]] Problem problem_of(const Error& error, std::optional<http::StreamError> failure);

/// What `Retry-After` says when a call has ended like this: whole seconds, and at least one.
[[nodiscard]] std::optional<std::chrono::seconds> retry_after_of(const Error& error);

/// One thread's workspace. Each call sends a whole response, which ends the stream.
class LocalReplies {
 public:
  explicit LocalReplies(std::string proxy_name) : name_(std::move(proxy_name)) {}

  /// A request that never became a call needs no `error`.
  void fail(http::ServerStream& client, const Problem& problem, const Error& error = {},
            Earlier earlier = Earlier::none, const std::optional<engine::Quota>& quota = {});
  /// Ends a gRPC response that has begun.
  void end_grpc(http::ServerStream& client, const Problem& problem, const Error& error);
  void fall_back(http::ServerStream& client, const config::StaticReply& reply, bool may_have_run);
  void fall_back(http::ServerStream& client, const CacheEntry& answer, TimePoint now);

 private:
  void add_outcome(const http::ServerStream& client, bool may_have_run, Earlier earlier);
  void add_grpc_status(const Problem& problem, const Error& error);
  void add_quota(const engine::Quota& quota, std::uint64_t wait);
  void add_status(std::string_view error);
  void send(http::ServerStream& client, int status, std::string_view body);

  std::string name_;
  std::vector<http::Field> fields_;
  std::string status_;
  std::string body_;
  std::string policy_;
  std::string limit_;
  http::Digits code_;
  std::string pushback_;
  std::string proof_;
};

}  // namespace seawall::proxy
