// How heads change on their way through the proxy.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "guard/step.hpp"
#include "http/stream.hpp"
#include "proxy/request/effects.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// What this proxy knows about a response that it passes on.
struct ResponseFlags {
  bool retries_spent = false;
  Effects effects{};
};

/// The `Max-Forwards` of a request to which it applies.
[[nodiscard]] std::optional<std::uint64_t> forwards_left(const http::RequestHead& head) noexcept;

/// Whether the request has passed so many proxies that it must be going round.
[[nodiscard]] bool is_looping(const http::RequestHead& head) noexcept;

/// One thread's workspace. Each result is valid until the next call, and no longer than its input.
class Forwarding {
 public:
  explicit Forwarding(std::string proxy_name) : name_(std::move(proxy_name)) {}

  [[nodiscard]] http::RequestHead request(const http::ServerStream& client, std::string_view target,
                                          const Route& route, const engine::Plan& plan,
                                          std::string_view attempt_id, const Endpoint& endpoint);
  [[nodiscard]] http::ResponseHead response(http::ResponseHead head,
                                            const http::ServerStream& client, const Route& route,
                                            const ResponseFlags& flags);
  /// Of a response.
  [[nodiscard]] http::Fields trailers(http::Fields fields, const http::ServerStream& client,
                                      const Route& route, const Effects& effects);

 private:
  void pass_on(const http::Field& field, const config::Upstream& upstream);
  void pass_back(const FinalStatus& answer, const http::ServerStream& client, const Route& route,
                 const Effects& effects);
  void add_context(const http::ServerStream& client, const engine::Plan& plan);
  /// Returns whether `Location` lacks the route's stripped prefix. If so, `location_` has it.
  [[nodiscard]] bool relocate(const http::ResponseHead& head, const http::ServerStream& client,
                              const config::Route& route);

  std::vector<http::Field> fields_;
  std::string name_;
  std::string prefix_;
  std::string location_;
  std::string forwarded_for_;
  std::string grpc_timeout_;
  std::string proof_;
  http::Digits attempt_;
  http::Digits forwards_;
  /// Each goes on once, however often the client sent it.
  bool has_envoy_timeout_ = false;
  bool has_grpc_timeout_ = false;
  http::Digits timeout_text_;
  /// Unset if the attempt has no limit.
  std::optional<std::uint64_t> timeout_ms_;
};

}  // namespace seawall::proxy
