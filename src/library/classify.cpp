#include <functional>
#include <new>
#include <optional>
#include <stdexcept>
#include <typeinfo>
#include <variant>

#include <seawall/classify.hpp>

#include "wire/grpc.hpp"

namespace seawall {
namespace {

template <class... Types>
bool is_one_of(const std::exception& thrown) noexcept {
  return (... || (dynamic_cast<const Types*>(&thrown) != nullptr));
}

/// A bug in the caller, or its lack of memory. Another attempt would not help, and the dependency
/// is not to blame.
bool is_own_fault(const std::exception& thrown) noexcept {
  return is_one_of<std::logic_error, std::bad_alloc, std::bad_cast, std::bad_function_call,
                   std::bad_optional_access, std::bad_variant_access>(thrown);
}

}  // namespace

Verdict detail::judge_canonical_code(int code) noexcept {
  constexpr int highest = 16;
  const bool known = code >= 0 && code <= highest;
  return engine::verdict_on_grpc(
      {.code = known ? static_cast<engine::GrpcCode>(code) : engine::GrpcCode::unknown});
}

Verdict DefaultClassifier::operator()(const std::exception_ptr& exception) const noexcept {
  if (!exception) {
    return {};
  }
  try {
    std::rethrow_exception(exception);
  } catch (const CallFailed& failed) {
    return (*this)(failed.error());
  } catch (const std::system_error& thrown) {
    return detail::judge_failure(thrown.code());
  } catch (const std::exception& thrown) {
    return {.outcome = is_own_fault(thrown) ? Outcome::ignored : Outcome::transient};
  } catch (...) {
    return {.outcome = Outcome::transient};
  }
}

Verdict DefaultClassifier::operator()(const std::error_code& code) const noexcept {
  using std::errc;
  if (!code) {
    return {};
  }
  if (code == errc::timed_out) {
    return {.outcome = Outcome::timeout};
  }
  if (code == errc::operation_canceled) {
    return {.outcome = Outcome::ignored};
  }
  for (const errc hopeless :
       {errc::invalid_argument, errc::permission_denied, errc::operation_not_permitted,
        errc::not_supported, errc::no_such_file_or_directory, errc::file_exists}) {
    if (code == hopeless) {
      return {.outcome = Outcome::permanent};
    }
  }
  return {.outcome = Outcome::transient};
}

// The inner guard has already retried, and its refusals are no failure of the outer dependency.
// `not_sent` is not passed on: earlier attempts, or the function around the call, may have run.
Verdict DefaultClassifier::operator()(const Error& error) const noexcept {
  const Outcome last = error.outcome == Outcome::not_sent ? Outcome::transient : error.outcome;
  return {.outcome = error.attempts > 0 ? last : Outcome::ignored,
          .retry_after = error.retry_after,
          .retry = RetryHint::no,
          .server_fault = error.server_fault,
          .reason = error.reason,
          .status = error.status,
          .cause = error.cause};
}

}  // namespace seawall
