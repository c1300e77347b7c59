#include "admin/handler.hpp"

#include <algorithm>

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <seawall/registry.hpp>

#include "admin/controls.hpp"
#include "admin/documents.hpp"
#include "admin/live.hpp"
#include "config/address.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "http/percent.hpp"
#include "metrics/prometheus.hpp"

namespace seawall::admin {
namespace {

using std::chrono::steady_clock;

constexpr std::string_view controls_prefix = "/upstreams/";
constexpr std::string_view plain = "text/plain; charset=utf-8";

/// Compares digests, so that the time taken tells nothing of the token, not even its length.
bool has_bearer_token(const http::RequestHead& head, std::string_view token) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view offered = http::find(head.fields, "Authorization").value_or("");
  if (!http::begins_with(offered, scheme)) {
    return false;
  }
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(config::trimmed(offered.substr(scheme.size()))).data(),
                       digest(token).data(), SHA256_DIGEST_LENGTH) == 0;
}

/// Takes the next segment off `path`.
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(segment.size() + 1, path.size()));
  return segment;
}

}  // namespace

net::Address socket_address(const config::Address& address) {
  return address.path.empty() ? net::Address::resolve(address.host, address.port)
                              : net::Address::of_file(address.path);
}

AdminHandler::AdminHandler(const Subject& subject, const History& history,
                           const config::Address& address)
    : subject_(subject), history_(history) {
  if (address.path.empty() && socket_address(address).is_loopback()) {
    loopback_host_ = config::lower_case(address.host);
  }
}

/// A web page can point its own name at 127.0.0.1, and the browser then lets it read this site.
bool AdminHandler::accepts_host(std::string_view authority) const {
  if (!loopback_host_ || authority.empty()) {
    return true;
  }
  const std::string host = config::lower_case(http::host_of(authority));
  return host == *loopback_host_ || host == "localhost" || host.ends_with(".localhost") ||
         (config::is_ip(host) && net::Address::resolve(host, 0).is_loopback());
}

AdminReply AdminHandler::answer(const http::ServerStream& stream, std::string_view body) const {
  const http::RequestHead& head = stream.request();
  if (!accepts_host(head.authority)) {
    return problem(
        403, "This listener is on loopback, so Host must be localhost or a loopback address.");
  }
  const std::string_view path = head.target.substr(0, head.target.find('?'));
  if (path.starts_with(controls_prefix)) {
    return change(stream, path.substr(controls_prefix.size()), body);
  }
  if (head.method != "GET" && head.method != "HEAD") {
    return problem(405, "Only what is under /upstreams/ can be changed.",
                   http::Field{"Allow", "GET, HEAD"});
  }
  return show(head.target);
}

AdminReply AdminHandler::show(std::string_view target) const {
  const std::string_view path = target.substr(0, target.find('?'));
  if (path == "/healthz") {
    return {.type = plain, .body = "ok\n"};
  }
  if (path == "/readyz") {
    const metrics::Readiness readiness = subject_.readiness();
    return {.status = readiness == metrics::Readiness::ready ? 200 : 503,
            .type = plain,
            .body = std::string{name_of(readiness)} + '\n'};
  }
  if (path == "/metrics") {
    return {.type = Registry::metrics_type,
            .pieces = metrics::prometheus_text(subject_.snapshot(steady_clock::now()))};
  }
  if (path == "/status") {
    return status(subject_.snapshot(steady_clock::now()));
  }
  if (auto reply = subject_.show(path)) {
    return *std::move(reply);
  }
  if (auto reply = live_reply(target, history_)) {
    return *std::move(reply);
  }
  return problem(
      404, "There is nothing here; try /, /findings, /metrics, /status, /healthz or /readyz.");
}

AdminReply AdminHandler::change(const http::ServerStream& stream, std::string_view path,
                                std::string_view body) const {
  const http::RequestHead& head = stream.request();
  if (head.method != "PUT" && head.method != "DELETE") {
    return problem(405, "PUT sets a control, DELETE lifts it, and /status shows them all.",
                   http::Field{"Allow", "PUT, DELETE"});
  }
  const std::string token = subject_.token();
  if (token.empty()) {
    return problem(403,
                   "The controls are off, because no token is configured. Set admin.token in the "
                   "file, or SEAWALL_ADMIN_TOKEN in the environment.");
  }
  if (!has_bearer_token(head, token)) {
    return problem(401, "Send the admin token in the header Authorization: Bearer TOKEN.",
                   http::Field{"WWW-Authenticate", "Bearer"});
  }
  if (head.target.find('?') != std::string_view::npos) {
    return problem(400, "A control takes its settings in the body, not in a query.");
  }
  return apply_control({.upstream = http::percent_decode(take_segment(path)),
                        .control = take_segment(path),
                        .replica = http::percent_decode(path),
                        .clears = head.method == "DELETE",
                        .body = body,
                        .from = stream.peer().ip},
                       subject_);
}

}  // namespace seawall::admin
