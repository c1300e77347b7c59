#include <algorithm>
#include <stdexcept>

#include <seawall/curl.hpp>

#include "adapters/curl_transfer.hpp"
#include "wire/http.hpp"

namespace seawall {

std::string_view CurlReply::header(std::string_view name) const noexcept {
  const auto found = std::ranges::find_if(
      headers, [name](const auto& each) { return engine::same_name(each.first, name); });
  return found != headers.end() ? found->second : std::string_view{};
}

Result<CurlReply> curl_perform(const Operation& operation, CURL* handle, const CurlRequest& request,
                               const CallOptions& options) {
  if (handle == nullptr) {
    throw std::invalid_argument{"seawall: the curl handle is null"};
  }
  const std::string authority = adapters::checked_authority(request);
  const auto attempt_once = [&](const Attempt& attempt) {
    adapters::Transfer transfer{handle, request, attempt};
    transfer.prepare(authority);
    return transfer.finish(transfer.perform());
  };
  const auto classify = [&](const CurlReply& reply) {
    const Verdict usual = detail::classify_value(reply, detail::classifiers_of(operation));
    return request.classify ? request.classify(reply, usual) : usual;
  };
  // Only code on this side throws, and that says nothing about the dependency.
  return operation.call(attempt_once, options, classify,
                        catching<std::exception>(Outcome::ignored));
}

}  // namespace seawall
