#include "wire/grpc.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include <seawall/grpc.hpp>
#include <seawall/http.hpp>

#include "adapters/fields.hpp"
#include "base/time.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;
using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

/// gRPC takes keys in small letters only.
std::string key_for(std::string_view name) {
  std::string key{name};
  for (char& letter : key) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return key;
}

std::optional<std::string_view> find(const Metadata& metadata, std::string_view name) {
  const auto found = metadata.find(key_for(name));
  if (found == metadata.end()) {
    return std::nullopt;
  }
  return std::string_view{found->second.data(), found->second.size()};
}

/// gRPC writes "ipv4:10.0.0.1:80", "ipv6:[::1]:80" with the brackets escaped or not, or "unix:...".
std::string sender_of(const grpc::ServerContextBase& call) {
  const std::string peer = call.peer();
  if (!peer.starts_with("ipv")) {
    return "unix";
  }
  std::string address = peer.substr(peer.find(':') + 1);
  for (const std::string_view bracket : {"[", "]", "%5B", "%5D"}) {
    if (const auto place = address.find(bracket); place != std::string::npos) {
      address.erase(place, bracket.size());
    }
  }
  return address;
}

}  // namespace

void grpc_prepare(grpc::ClientContext& context, const Attempt& attempt) {
  if (attempt.timeout() != engine::forever) {
    context.set_deadline(
        gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                     gpr_time_from_nanos(attempt.timeout().count(), GPR_TIMESPAN)));
  }
  for (const auto& [name, value] : adapters::fields_of(attempt)) {
    context.AddMetadata(key_for(name), value);
  }
}

Verdict grpc_verdict_of(const grpc::Status& status, const grpc::ClientContext& context) {
  const Metadata& trailers = context.GetServerTrailingMetadata();
  return engine::verdict_on_grpc(
      {.code = static_cast<engine::GrpcCode>(status.error_code()),
       .pushback = find(trailers, engine::header::grpc_pushback),
       .retry = engine::parse_retry_hint(find(trailers, engine::header::retry).value_or(""))});
}

Context grpc_context_of(const grpc::ServerContextBase& call, GrpcCaller caller) {
  const auto field = [&](std::string_view name) {
    return find(call.client_metadata(), name).value_or("");
  };
  const gpr_timespec left = gpr_convert_clock_type(call.raw_deadline(), GPR_TIMESPAN);
  const Duration timeout =
      std::min(engine::from_seconds(static_cast<double>(left.tv_sec) + left.tv_nsec * 1e-9),
               engine::parse_span(field(engine::header::timeout), 1ms).value_or(engine::forever));

  Context context{.deadline = engine::after(Clock{}.now(), timeout)};
  context.caller = http_context_of(call.client_metadata()).caller;
  const Criticality claimed =
      parse_criticality(field(engine::header::criticality)).value_or(context.criticality);
  context.criticality =
      caller == GrpcCaller::trusted ? claimed : std::min(claimed, context.criticality);
  if (caller == GrpcCaller::trusted) {
    context.attempt =
        std::max(engine::parse_attempt(field(engine::header::attempt)),
                 engine::parse_grpc_attempt(field(engine::header::grpc_previous_attempts)));
  }
  return context;
}

grpc::Status grpc_refuse(grpc::ServerContextBase& call, const Error& error) {
  call.AddTrailingMetadata(key_for(engine::header::outcome),
                           std::string{engine::outcome_field(!error.refused_on_arrival)});
  const auto attempt_id = find(call.client_metadata(), engine::header::attempt_id);
  if (error.refused_on_arrival && attempt_id) {
    call.AddTrailingMetadata(key_for(engine::header::not_sent),
                             engine::not_sent_proof(*attempt_id, sender_of(call)));
  }
  if (const std::string_view hint = engine::retry_field(error); !hint.empty()) {
    call.AddTrailingMetadata(key_for(engine::header::retry), std::string{hint});
  }
  if (const auto wait = engine::grpc_pushback_for(error)) {
    call.AddTrailingMetadata(std::string{engine::header::grpc_pushback}, std::to_string(*wait));
  }
  return {static_cast<grpc::StatusCode>(engine::grpc_code_for(error)),
          std::string{to_string(error.reason)}};
}

}  // namespace seawall
