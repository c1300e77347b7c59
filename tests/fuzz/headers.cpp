// Every reader of a header's value, or of a path, is given the same text.
#include <array>
#include <limits>
#include <string>
#include <vector>

#include "fuzzer.hpp"
#include "proxy/idempotency/key_rules.hpp"
#include "proxy/idempotency/stored_response.hpp"
#include "proxy/request/classify.hpp"
#include "proxy/request/queue_time.hpp"
#include "proxy/request/request_context.hpp"
#include "proxy/router.hpp"
#include "wire/grpc.hpp"

namespace seawall::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr auto npos = std::string_view::npos;

/// A second opinion, in a type that holds every 64-bit number exactly and does not wrap round.
std::optional<long double> number_in(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != npos) {
    return std::nullopt;
  }
  long double number = 0;
  for (const char digit : text) {
    number = number * 10 + (digit - '0');
  }
  return number;
}

void check_numbers(std::string_view text) {
  const auto number = number_in(text);
  const auto count = engine::parse_count(text);
  require(count.has_value() == number.has_value(), "a count is digits and nothing else");
  if (count && number) {
    const long double most = std::numeric_limits<std::uint64_t>::max();
    require(*count == std::min(*number, most), "a count is exact, or saturates");
    const Duration span = engine::parse_span(text, 1ms).value_or(-1ms);
    require(span == engine::forever ? *number > 9e12L : span.count() == *number * 1'000'000,
            "a timeout is exact, or centuries long");
  }
  require(engine::parse_attempt(text) >= 1 && engine::parse_grpc_attempt(text) >= 1,
          "attempts count from 1");
  require(engine::parse_grpc_status(text) != engine::GrpcCode::ok || number == 0,
          "only 0 is gRPC's success");
  if (const auto timeout = engine::parse_grpc_timeout(text)) {
    const auto digits = number_in(text.substr(0, text.size() - 1));
    require(digits && *digits < 1e8L && timeout->count() >= *digits,
            "a grpc-timeout is up to eight digits and a unit");
  }
}

void check_retry_after(std::string_view text) {
  const std::chrono::sys_days now{std::chrono::year{2030} / 1 / 1};
  const auto wait = proxy::parse_retry_after(text, now);
  const auto later = proxy::parse_retry_after(text, now + 1h);
  require(wait.has_value() == later.has_value(), "the time does not decide what is valid");
  require(!wait || (later >= 0s && later <= wait), "a wait is not negative, and does not grow");
}

void check_list(std::string_view text) {
  const auto is_content = [](char c) { return c != ',' && c != ' ' && c != '\t'; };
  auto unseen = std::ranges::count_if(text, is_content);
  for (auto member = http::take_member(text); !member.empty(); member = http::take_member(text)) {
    require(is_content(member.front()) && is_content(member.back()) && member.find(',') == npos,
            "a member has no comma, and no space round it");
    unseen -= std::ranges::count_if(member, is_content);
  }
  require(unseen == 0, "no member of a list is lost");
}

std::optional<std::string> key_in(std::string_view value) {
  return proxy::read_key(std::array{http::Field{proxy::key_field, value}});
}

void check_key(std::string_view text) {
  if (const auto key = key_in(text)) {
    require(is_one_line(*key) && key->size() <= store::longest_key, "a key is one short line");
    std::string quoted = "\"";
    for (const char c : *key) {
      quoted.append(c == '"' || c == '\\' ? "\\" : "") += c;
    }
    require(key_in(quoted + '"') == key, "a quoted key is the same as a bare one");
  }
}

void check_kept_reply(std::string_view text) {
  if (const auto reply = proxy::StoredResponse::parse(text)) {
    const auto again = proxy::StoredResponse::parse(reply->for_replay());
    require(again && again->status == reply->status && again->body == reply->body &&
                again->trailers == reply->trailers && again->for_replay() == reply->for_replay(),
            "a reply that is kept comes back the same");
  }
}

/// `text` is a host and then a target.
void check_route(std::string_view text) {
  static const std::array<config::Route, 6> routes{{{},
                                                    {.prefix = "/a"},
                                                    {.prefix = "/a/b"},
                                                    {.prefix = "/u/*/x"},
                                                    {.host = "*.h", .prefix = "/a"},
                                                    {.prefix = "/s", .strip_prefix = true}}};
  static const proxy::Router router{routes};
  const std::string_view host = text.substr(0, text.find('/'));
  std::string storage;
  const proxy::Match match =
      host == text ? proxy::Match{}
                   : router.match({.target = text.substr(host.size()), .authority = host}, storage);
  if (!match.route) {
    return;
  }
  const std::string path = std::string{match.target.substr(0, match.target.find('?'))} + '/';
  require(path.starts_with('/') && path.find("/../") == npos && path.find("/./") == npos,
          "an upstream gets a path with no dot segment");
  if (!routes[*match.route].strip_prefix) {
    std::string other_storage;
    const proxy::Match again =
        router.match({.target = match.target, .authority = host}, other_storage);
    require(again.route == match.route && again.target == match.target,
            "a second proxy would choose the same route");
  }
}

void check_request_start(std::string_view text) {
  const auto start = proxy::parse_request_start(text);
  require(!start || start->time_since_epoch() >= std::chrono::seconds{1'000'000'000},
          "a request's start is a time in this millennium");
}

void check(std::string_view text) {
  check_request_start(text);
  check_numbers(text);
  check_retry_after(text);
  check_list(text);
  check_key(text);
  check_kept_reply(text);
  check_route(text);
}

}  // namespace
}  // namespace seawall::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return seawall::fuzz::run(seawall::fuzz::check, data, size);
}
