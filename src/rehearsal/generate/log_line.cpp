#include "rehearsal/generate/log_line.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <seawall/stats.hpp>

#include "base/time.hpp"
#include "config/diagnostics.hpp"
#include "proxy/workload/interval.hpp"
#include "wire/grpc.hpp"

namespace seawall::rehearsal {
namespace {

using LogJson = nlohmann::json;
using config::BadValue;

/// Time in nanoseconds overflows in 2262.
constexpr std::time_t latest_logged_second = 8'000'000'000;
/// Above any count or duration in microseconds that the proxy writes.
constexpr double largest_logged_number = 1e14;

/// The object that starts at the line's first brace. Anything else is not an object.
LogJson object_in(std::string_view line) {
  return LogJson::parse(line.substr(std::min(line.find('{'), line.size())), nullptr, false);
}

std::string text_field(const LogJson& record, const char* key) {
  const auto found = record.find(key);
  if (found != record.end() && !found->is_string() && !found->is_null()) {
    throw BadValue{fmt::format(R"(has a "{}" that is not text)", key)};
  }
  return found != record.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<double> number_field(const LogJson& record, const char* key) {
  const auto found = record.find(key);
  if (found == record.end() || found->is_null()) {
    return std::nullopt;
  }
  if (!found->is_number() || *found < 0 || *found > largest_logged_number) {
    throw BadValue{fmt::format(R"(has a "{}" that is not a number from 0 to 10^14)", key)};
  }
  return found->get<double>();
}

double required_number(const LogJson& record, const char* key) {
  if (const auto number = number_field(record, key)) {
    return *number;
  }
  throw BadValue{fmt::format(R"(has no "{}")", key)};
}

/// RFC 3339, which allows a space in place of the T.
std::chrono::sys_time<Duration> parse_logged_time(const std::string& text) {
  std::tm parts{};
  const char* format = text.find('T') != std::string::npos ? "%FT%T" : "%F %T";
  const char* rest = strptime(text.c_str(), format, &parts);
  double fraction = 0;
  if (rest != nullptr && *rest == '.') {
    char* end = nullptr;
    fraction = std::strtod(rest, &end);
    rest = end;
  }
  rest = rest != nullptr ? strptime(rest, "%z", &parts) : nullptr;
  const std::time_t offset = parts.tm_gmtoff;
  const std::time_t second = timegm(&parts) - offset;
  if (rest == nullptr || *rest != '\0' || second < 0 || second > latest_logged_second ||
      fraction > 1) {
    throw BadValue{fmt::format(R"(has the "time" {}, and not one like "2026-01-05T09:30:12.041Z")",
                               config::quote(text))};
  }
  return std::chrono::sys_seconds{std::chrono::seconds{second}} + engine::from_seconds(fraction);
}

bool names_shedding(std::string_view reason) {
  for (auto each = static_cast<int>(Reason::failed); each <= static_cast<int>(Reason::held_back);
       ++each) {
    if (to_string(static_cast<Reason>(each)) == reason) {
      return workload::sheds(static_cast<Reason>(each));
    }
  }
  return false;
}

/// A gRPC call's status is the HTTP status that stands for it.
double status_of(const LogJson& record) {
  const double status = required_number(record, "status");
  const auto grpc = number_field(record, "grpc_status");
  return grpc > 0 ? engine::as_http(engine::parse_grpc_status(fmt::format("{}", *grpc))) : status;
}

/// Unset if the request never came to a guard.
std::optional<LoggedRequest::Ending> ending_of(const LogJson& record) {
  using enum LoggedRequest::Ending;
  const double status = status_of(record);
  const std::string reason = text_field(record, "reason");
  const bool fell_back = !text_field(record, "degraded").empty();
  if (status == 0 && text_field(record, "cut_by") == "client") {
    return hung_up;
  }
  if (required_number(record, "attempts") == 0) {
    if (fell_back || names_shedding(reason)) {
      return shed;
    }
    return reason.empty() ? std::nullopt : std::optional{refused};
  }
  if (reason == to_string(Reason::timeout)) {
    return timeout;
  }
  if (fell_back || status == 0 || status >= 500) {
    return server_error;
  }
  return status >= 400 ? client_error : success;
}

}  // namespace

std::optional<LoggedRequest> parse_log_line(std::string_view line) {
  LogJson record = object_in(line);
  // Docker's json-file driver and Fluent Bit keep the line as the text of "log".
  if (record.contains("log") && record["log"].is_string()) {
    record = object_in(record["log"].get<std::string>());
  }
  if (!record.is_object() && line.find(R"({"time":")") != std::string_view::npos &&
      line.find(R"("client":")") != std::string_view::npos) {
    throw BadValue{"is cut short, or is not valid JSON"};
  }
  if (!record.contains("duration_us") || !record.contains("attempts")) {
    return std::nullopt;
  }
  const double microseconds = required_number(record, "duration_us");
  const Duration duration = engine::from_seconds(microseconds / 1e6);
  const auto ending = ending_of(record);
  return LoggedRequest{.ended_at = parse_logged_time(text_field(record, "time")) + duration,
                       .ending = ending.value_or(LoggedRequest::Ending::success),
                       .upstream = ending ? text_field(record, "upstream") : "",
                       .route = text_field(record, "route"),
                       .method = text_field(record, "method"),
                       .path = text_field(record, "path"),
                       .endpoint = text_field(record, "endpoint"),
                       .grpc = record.contains("grpc_status"),
                       .duration = duration,
                       .latency = engine::from_seconds(
                           number_field(record, "upstream_us").value_or(microseconds) / 1e6)};
}

}  // namespace seawall::rehearsal
