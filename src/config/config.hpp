// A proxy's whole configuration, checked and ready to run.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/options.hpp>

namespace seawall::net {
class TlsClient;
class TlsServer;
}  // namespace seawall::net

namespace seawall::config {

/// Takes the place of a key header's name in a limit that is keyed by the client's address. No
/// header can have this name.
inline constexpr std::string_view client_address_key = ":client_address";

enum class Scheme : std::uint8_t { http, https, h2c };

/// One port of a Kubernetes Service.
struct ServicePort {
  std::string name{};
  /// Empty for the proxy's own.
  std::string namespace_name{};
  /// The port's name, or its number on the pods. Empty for the only one.
  std::string port{};

  friend bool operator==(const ServicePort&, const ServicePort&) = default;
};

struct Address {
  /// A name, or an IP address without brackets.
  std::string host{};
  std::uint16_t port = 0;
  Scheme scheme = Scheme::http;
  /// Of a Unix socket, which has no host or port.
  std::string path{};
  /// For an https:// endpoint.
  std::shared_ptr<const net::TlsClient> tls{};
  /// This endpoint's name replaces the request's `Host`.
  bool sets_host = false;
  /// For a kubernetes:// endpoint, whose `port` is 0.
  std::optional<ServicePort> service{};

  friend bool operator==(const Address&, const Address&) = default;
};

/// The HTTP statuses that count as each outcome. A status that is listed nowhere keeps its default.
struct Outcomes {
  std::vector<int> success{};
  std::vector<int> permanent{};
  std::vector<int> transient{};
  std::vector<int> overload{};
};

struct Pool {
  Duration idle_timeout = std::chrono::seconds{4};
  /// A request that cannot be sent twice takes no connection that has been idle for longer. Its
  /// outcome would be unknown if it crossed the server's close, and few servers close within 1 s.
  Duration write_idle_timeout = std::chrono::milliseconds{500};
};

struct Upstream {
  GuardOptions guard{};
  /// Whether `guard.deadline` was given, even if as its default.
  bool sets_deadline = false;
  /// One for each of `guard.endpoints`, in order.
  std::vector<Address> addresses{};
  /// Replaces the request's `Host`.
  std::optional<std::string> host{};
  std::vector<std::pair<std::string, std::string>> set_headers{};
  /// No Seawall-* or X-Forwarded-* headers go out, and none that comes back is trusted.
  bool external = false;
  Outcomes outcomes{};
  Duration connect_timeout = std::chrono::seconds{2};
  Pool pool{};
  /// Asked for every `guard.health.interval`, if that is set.
  std::string health_path = "/";
  /// If set, checks ask grpc.health.v1 about this service instead. Empty is the whole server.
  std::optional<std::string> health_grpc_service{};
  /// One for each of `guard.rate_limit`; empty for a rule that is not per key.
  std::vector<std::string> rate_key_headers{};
  /// The certificates and keys that were read for it.
  std::vector<std::string> tls_files{};
};

struct StaticReply {
  int status = 200;
  std::string content_type{};
  std::string body{};
};

struct Fallback {
  /// How old a remembered answer may be. Unset, none is remembered.
  std::optional<Duration> stale{};
  std::optional<StaticReply> reply{};
};

/// A request target with a place for a key.
struct StatusQuery {
  std::string before_key{};
  std::string after_key{};
};

struct Idempotency {
  bool required = false;
  Duration keep = std::chrono::hours{24};
  /// Names the caller. Empty if all share one scope.
  std::string scope_header{};
  /// Unset, a minute or the route's deadline, whichever is longer.
  std::optional<Duration> finish_within{};
  bool upstream_deduplicates = false;
  std::optional<StatusQuery> status_query{};
  /// Statuses that prove that nothing happened.
  std::vector<int> release_on{};
  /// The largest request body, and the largest response body that is kept.
  std::size_t body_size = std::size_t{1024} * 1024;
};

/// The `store` of one rate rule.
struct SharedLimit {
  std::string url{};
  std::string name{};
  int instances = 1;
  std::shared_ptr<FleetLimit> limit{};
};

struct HeaderMatch {
  /// In lower case. Empty if the route asks for no header.
  std::string name{};
  /// Unset, any value matches.
  std::optional<std::string> value{};

  friend auto operator<=>(const HeaderMatch&, const HeaderMatch&) = default;
};

struct Route {
  /// In lower case, without a port; "*.example.com" covers subdomains. Empty matches any host.
  std::string host{};
  /// A segment that is "*" matches any one segment.
  std::string prefix = "/";
  /// In upper case. Empty matches any method.
  std::vector<std::string> methods{};
  HeaderMatch header{};
  /// An index into `Config::upstreams`.
  std::size_t upstream = 0;
  bool strip_prefix = false;
  /// False for `guard: off`: never refused, queued or retried, and nothing is learned from it.
  bool guarded = true;
  /// Unset, the method decides.
  std::optional<bool> repeatable{};
  OperationOptions operation{};
  /// How long a gRPC call, or a response of no declared length, may be silent.
  Duration stream_idle_timeout = std::chrono::hours{1};
  std::optional<Outcomes> outcomes{};
  /// Holds the key for `operation.concurrency.per_key`.
  std::string concurrency_key_header{};
  /// One for each of `operation.rate_limit`; empty for a rule that is not per key.
  std::vector<std::string> rate_key_headers{};
  std::optional<Fallback> fallback{};
  std::optional<Idempotency> idempotency{};
};

struct Listener {
  Address address{};
  /// Networks in CIDR notation. Unset, an `outbound` listener trusts loopback, and any other
  /// nobody.
  std::optional<std::vector<std::string>> trusted_peers{};
  /// The one header in which trusted peers name the client, or empty for none. Unset, it is the
  /// first of the usual ones that a request has, or none with `proxy_protocol`.
  std::optional<std::string> client_address_header{};
  /// Where they say when a request reached them, or empty for nowhere.
  std::string request_start_header = "X-Request-Start";
  /// Every connection must come from a trusted peer, and begin with a PROXY protocol header.
  bool proxy_protocol = false;
  std::vector<Route> routes{};
  /// Carries the application's own calls, so in a drain it outlasts the other listeners.
  bool outbound = false;
  /// The permissions of a Unix socket's file. Unset, the umask decides.
  std::optional<unsigned> socket_mode{};
  /// Null for cleartext.
  std::shared_ptr<const net::TlsServer> tls{};
  /// The certificates and keys that were read for it.
  std::vector<std::string> tls_files{};
};

struct Limits {
  static constexpr std::size_t least_memory = std::size_t{16} * 1024 * 1024;

  /// The largest request or response head, and the most fields in one.
  std::size_t head_size = std::size_t{64} * 1024;
  int head_fields = 200;
  /// A request body up to this size is kept so that it can be sent again.
  std::size_t replay_size = std::size_t{64} * 1024;
  /// Memory for the answers that `fallback.stale` remembers, over all routes.
  std::size_t stale_size = std::size_t{64} * 1024 * 1024;
  /// From a request's first byte to the end of its head.
  Duration head_timeout = std::chrono::seconds{10};
  /// Between requests on a connection, and between the bytes of a body.
  Duration idle_timeout = std::chrono::seconds{60};
  Duration websocket_idle_timeout = std::chrono::minutes{10};
  /// The limits above which requests are shed. Unset, they follow the process's own limits.
  std::optional<std::size_t> memory{};
  std::optional<int> connections{};
};

struct Drain {
  /// How long the proxy goes on as usual, but for saying that it is not ready.
  Duration delay{};
  /// How long requests under way then have to finish.
  Duration timeout = std::chrono::seconds{20};
};

struct Dns {
  /// If there are none, those of /etc/resolv.conf.
  std::vector<Address> servers{};
  Duration refresh = std::chrono::seconds{5};
  Duration timeout = std::chrono::seconds{2};
  /// How long a name that is said not to exist keeps the addresses that it had. This covers a DNS
  /// server's restart. Any longer, and the addresses may belong to another service.
  Duration keep_vanished = std::chrono::seconds{15};
};

/// How to reach the API server. The defaults are those of a pod.
struct Kubernetes {
  /// Unset, the environment names it.
  std::optional<Address> server{};
  std::string ca = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";
  std::string token_file = "/var/run/secrets/kubernetes.io/serviceaccount/token";
  /// For a Service that names none. Empty for the pod's.
  std::string namespace_name{};

  friend bool operator==(const Kubernetes&, const Kubernetes&) = default;
};

struct AdminSettings {
  /// Unset, there is no admin listener.
  std::optional<Address> address{};
  /// Empty, the controls are off.
  std::string token{};
};

struct Config {
  /// The absolute path of the file that `load` read. Empty if the settings came from elsewhere.
  std::string file{};
  /// Names this proxy in `CDN-Loop` and `Proxy-Status`.
  std::string name = "seawall";
  /// Unset, as many as the CPU quota allows.
  std::optional<int> threads{};
  Limits limits{};
  AdminSettings admin{};
  std::vector<Listener> listeners{};
  std::vector<Upstream> upstreams{};
  /// The URL of the idempotency keys' store, which may hold a password. Reading a file sets it.
  std::string store{};
  std::vector<SharedLimit> fleet_limits{};
  Drain drain{};
  Dns dns{};
  Kubernetes kubernetes{};
  /// A file's path, or "stdout". Empty if there is no access log.
  std::string access_log{};
};

}  // namespace seawall::config
