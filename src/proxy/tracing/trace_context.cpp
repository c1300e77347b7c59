#include "proxy/tracing/trace_context.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

namespace seawall::proxy {
namespace {

/// Each "x" stands for a lowercase hexadecimal digit: version, trace, parent and flags.
constexpr std::string_view traceparent_shape =
    "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";

/// The bits of a trace's id that the W3C asks to be random.
constexpr std::uint64_t random_trace_bits = (std::uint64_t{1} << 56) - 1;

bool has_traceparent_shape(std::string_view text) {
  const auto fits = [](char given, char wanted) {
    return wanted == 'x' ? (given >= '0' && given <= '9') || (given >= 'a' && given <= 'f')
                         : given == wanted;
  };
  const std::size_t size = traceparent_shape.size();
  if (!std::ranges::equal(text.substr(0, size), traceparent_shape, fits)) {
    return false;
  }
  // Later versions may add fields.
  return !text.starts_with("ff") &&
         (text.size() == size || (!text.starts_with("00") && text[size] == '-'));
}

std::uint64_t from_hex(std::string_view digits) {
  std::uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  return value;
}

}  // namespace

std::string to_hex(TraceId id) { return fmt::format("{:016x}{:016x}", id.high, id.low); }
std::string to_hex(SpanId id) { return fmt::format("{:016x}", id); }

std::optional<TraceContext> read_traceparent(http::Fields fields) {
  const auto named = [](const http::Field& each) {
    return http::same(each.name, traceparent_header);
  };
  const std::string_view text = http::find(fields, traceparent_header).value_or("");
  if (!has_traceparent_shape(text) || std::ranges::count_if(fields, named) > 1) {
    return std::nullopt;
  }
  const TraceContext context{.trace = {from_hex(text.substr(3, 16)), from_hex(text.substr(19, 16))},
                             .span = from_hex(text.substr(36, 16)),
                             .sampled = (from_hex(text.substr(53, 2)) & 1) != 0};
  return context.trace != TraceId{} && context.span != 0 ? std::optional{context} : std::nullopt;
}

std::string to_traceparent(const TraceContext& context) {
  return fmt::format("00-{:016x}{:016x}-{:016x}-0{:d}", context.trace.high, context.trace.low,
                     context.span, context.sampled);
}

bool Sampler::samples(TraceId trace, const std::optional<TraceContext>& parent) const {
  if (parent && follows_parent) {
    return parent->sampled;
  }
  return ratio >= 1 || static_cast<double>(trace.low & random_trace_bits) <
                           ratio * static_cast<double>(random_trace_bits);
}

}  // namespace seawall::proxy
