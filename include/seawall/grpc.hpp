// Guarded calls and admission for gRPC C++. Every function here is thread-safe.
#pragma once

#include <cstdint>
#include <stop_token>
#include <type_traits>

#include <grpcpp/client_context.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/status.h>

#include <seawall/admission.hpp>
#include <seawall/guard.hpp>

namespace seawall {

// The client's side.

/// Gives a fresh `context` the attempt's deadline, criticality and number. `grpc_call` does this;
/// use it with `Permit` or `co_call` for streams and asynchronous stubs.
void grpc_prepare(grpc::ClientContext& context, const Attempt& attempt);

/// What a finished call's status and trailing metadata mean.
[[nodiscard]] Verdict grpc_verdict_of(const grpc::Status& status,
                                      const grpc::ClientContext& context);

namespace detail {
inline constexpr auto usual_verdict = [](const grpc::Status& /*status*/, const Verdict& usual) {
  return usual;
};
}  // namespace detail

/// `Operation::call` for a blocking unary call. `function` takes a prepared `grpc::ClientContext&`,
/// then a `const Attempt&` if it likes, and returns the stub's status. A stop of `options.parent`
/// cancels the call under way. After a failure, `Result::returned` has the last status.
///
/// `classify` takes the status and the verdict that would stand without it, and returns a `Verdict`
/// or an `Outcome`.
template <class Function, class Classifier = decltype(detail::usual_verdict)>
Result<grpc::Status> grpc_call(const Operation& operation, Function&& function,
                               const CallOptions& options = {}, const Classifier& classify = {}) {
  Verdict usual;
  const auto attempt_once = [&](const Attempt& attempt) {
    grpc::ClientContext context;
    grpc_prepare(context, attempt);
    const std::stop_callback on_stop{attempt.context().stop, [&context] { context.TryCancel(); }};
    grpc::Status status;
    if constexpr (std::is_invocable_v<Function&, grpc::ClientContext&, const Attempt&>) {
      status = function(context, attempt);
    } else {
      status = function(context);
    }
    usual = grpc_verdict_of(status, context);
    return status;
  };
  return operation.call(attempt_once, options, [&](const grpc::Status& status) {
    const auto& of_guard = detail::classifiers_of(operation);
    return classify(status, of_guard ? of_guard->judge(status, usual) : usual);
  });
}

// The server's side.

/// Whether a caller may raise its criticality and give its attempt number. Anybody may lower its
/// own criticality or shorten its deadline.
enum class GrpcCaller : std::uint8_t { untrusted, trusted };

/// The terms of an incoming call: the `parent` for `Admission::admit`. Metadata that cannot be
/// understood counts as absent. The caller is found as by `http_context_of`. `stop` is left empty,
/// since gRPC has no token to give.
[[nodiscard]] Context grpc_context_of(const grpc::ServerContextBase& call, GrpcCaller caller);

/// The status that tells a caller of `error`, be that a refusal by an `Admission` or the failure of
/// a call made on its behalf. It adds the pushback to the trailing metadata, so use it once a call.
/// The message is the reason's name, and never an exception's text. Only an `Admission`'s refusal
/// tells the caller that its call had no effect.
[[nodiscard]] grpc::Status grpc_refuse(grpc::ServerContextBase& call, const Error& error);

}  // namespace seawall
