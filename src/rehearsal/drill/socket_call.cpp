#include "rehearsal/drill/socket_call.hpp"

#include <array>
#include <random>

#include <fmt/core.h>

#include "config/routes.hpp"
#include "rehearsal/drill/call_headers.hpp"
#include "rehearsal/drill/running_system.hpp"
#include "rehearsal/scenario/request_text.hpp"
#include "wire/http.hpp"

namespace seawall::drill {
namespace {

/// Differs from those of every earlier drill too, which the user's own service may remember.
std::string fresh_key() {
  thread_local engine::Random random{std::uint64_t{std::random_device{}()} << 32};
  return fmt::format("drill-{:016x}", random.next());
}

/// A `Host` that the route matches.
std::string host_for(const config::Route& route) {
  if (route.host.empty()) {
    return "localhost";
  }
  return route.host.starts_with('*') ? "drill" + route.host.substr(1) : route.host;
}

}  // namespace

SocketCall::SocketCall(RunningSystem& system)
    : ClientCall(system.model),
      system_(system),
      call_([this](CallResult result, const HttpResponse& response) { on_end(result, response); }) {
}

void SocketCall::send_attempt() {
  const rehearsal::CallSpec& spec = path_->spec;
  if (attempts_ == 1) {
    const std::string& path = path_->proxy ? path_->proxy->path : spec.path;
    target_ = spec.operation ? rehearsal::fill_placeholders(path, model_.random) : path;
    idempotency_key_ = config::is_safe_method(spec.method) ? "" : fresh_key();
    if (path_->load != nullptr) {
      model_.recording.lag.add(engine::between(model_.events.now(), system_.loop.now()));
    }
  }
  resume_at(engine::never);
  call_.send(system_.client_for(*path_), request());
}

HttpRequest SocketCall::request() const {
  const rehearsal::CallSpec& spec = path_->spec;
  std::array<http::Field, 3> extra{{{"Idempotency-Key", idempotency_key_}}};
  std::string identity;
  if (path_->load != nullptr && path_->load->identities) {
    identity = path_->load->identities->header_value(identity_);
    extra[1] = {path_->load->identities->header, identity};
  }
  if (path_->proxy) {
    const config::Route& route = route_of(model_.variant, *path_->proxy);
    // The identity's header is enough for a route that takes any value, and must not contradict
    // one.
    const bool is_identity = http::same(route.header.name, extra[1].name);
    if (!route.header.name.empty() && (!is_identity || route.header.value)) {
      extra[is_identity ? 1 : 2] = rehearsal::header_for(route);
    }
  }
  return {
      .method = spec.method,
      .target = target_.empty() ? "/" : target_,
      .authority = path_->proxy ? host_for(route_of(model_.variant, *path_->proxy)) : "localhost",
      .fields =
          write_call_headers({context_, spec.operation, spec.cost},
                             model_.scenario.services[spec.service], system_.loop.now(), extra),
      .body = idempotency_key_.empty() ? std::nullopt : std::optional<std::string>{""}};
}

void SocketCall::on_end(CallResult result, const HttpResponse& response) {
  if (result == CallResult::answered) {
    const auto hint = http::find(response.fields.view(), engine::header::retry).value_or("");
    reply_ = {.status = response.status, .retry = engine::parse_retry_hint(hint)};
  } else {
    reply_ = {.kind = rehearsal::ReplyKind::connection_reset};
  }
  system_.client_out_of_resources |= result == CallResult::out_of_resources;
  resume_at(system_.loop.now());
  system_.pump.wake();
}

void SocketCall::recycle() { system_.socket_calls.give_back(*this); }

}  // namespace seawall::drill
