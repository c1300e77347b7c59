#include "proxy/tracing/otlp.hpp"

#include <array>

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>

namespace seawall::proxy {
namespace {

constexpr std::string_view scope_name = "seawall";
constexpr int status_code_error = 2;

std::string as_utf8(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char>(text.begin(), text.end());
}

std::uint64_t unix_nanoseconds(std::chrono::system_clock::time_point time) {
  return time.time_since_epoch() / std::chrono::nanoseconds{1};
}

std::vector<Attribute> as_attributes(const TextMap& texts) {
  std::vector<Attribute> attributes;
  for (const auto& [key, text] : texts) {
    attributes.push_back({key, text});
  }
  return attributes;
}

// The numbers of the fields are those of opentelemetry/proto/trace/v1/trace.proto.
namespace protobuf {

using Writer = protozero::pbf_writer;

template <class... Words>
void add_id(Writer& message, protozero::pbf_tag_type field, Words... words) {
  const std::array bytes{boost::endian::native_to_big(words)...};
  message.add_bytes(field, reinterpret_cast<const char*>(bytes.data()), sizeof bytes);
}

void add_attributes(Writer& message, protozero::pbf_tag_type field,
                    const std::vector<Attribute>& attributes) {
  for (const auto& [key, value] : attributes) {
    Writer pair{message, field};
    pair.add_string(1, as_utf8(key));
    Writer any{pair, 2};
    if (const auto* text = std::get_if<std::string>(&value)) {
      any.add_string(1, as_utf8(*text));
    } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
      any.add_int64(3, *whole);
    } else {
      any.add_double(4, std::get<double>(value));
    }
  }
}

void add_span(Writer& scope_spans, const Span& span) {
  Writer message{scope_spans, 2};
  add_id(message, 1, span.trace.high, span.trace.low);
  add_id(message, 2, span.id);
  message.add_string(3, as_utf8(span.trace_state));
  if (span.parent != 0) {
    add_id(message, 4, span.parent);
  }
  message.add_string(5, as_utf8(span.name));
  message.add_enum(6, static_cast<int>(span.kind));
  message.add_fixed64(7, unix_nanoseconds(span.start));
  message.add_fixed64(8, unix_nanoseconds(span.end));
  add_attributes(message, 9, span.attributes);
  if (span.failed) {
    Writer{message, 15}.add_enum(3, status_code_error);
  }
}

void add_request(Writer request, const TextMap& resource, std::span<const Span> spans) {
  Writer resource_spans{request, 1};
  {
    Writer message{resource_spans, 1};
    add_attributes(message, 1, as_attributes(resource));
  }
  Writer scope_spans{resource_spans, 2};
  Writer{scope_spans, 1}.add_string(1, std::string{scope_name});
  for (const Span& span : spans) {
    add_span(scope_spans, span);
  }
}

}  // namespace protobuf

namespace otlp_json {

using nlohmann::json;

json of(const std::vector<Attribute>& attributes) {
  json all = json::array();
  for (const auto& [key, value] : attributes) {
    json& pair = all.emplace_back(json{{"key", as_utf8(key)}});
    if (const auto* text = std::get_if<std::string>(&value)) {
      pair["value"]["stringValue"] = as_utf8(*text);
    } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
      pair["value"]["intValue"] = std::to_string(*whole);
    } else {
      pair["value"]["doubleValue"] = std::get<double>(value);
    }
  }
  return all;
}

json of(const Span& span) {
  json message{{"traceId", to_hex(span.trace)},
               {"spanId", to_hex(span.id)},
               {"traceState", as_utf8(span.trace_state)},
               {"name", as_utf8(span.name)},
               {"kind", static_cast<int>(span.kind)},
               {"startTimeUnixNano", std::to_string(unix_nanoseconds(span.start))},
               {"endTimeUnixNano", std::to_string(unix_nanoseconds(span.end))},
               {"attributes", of(span.attributes)}};
  if (span.parent != 0) {
    message["parentSpanId"] = to_hex(span.parent);
  }
  if (span.failed) {
    message["status"]["code"] = status_code_error;
  }
  return message;
}

json request(const TextMap& resource, std::span<const Span> spans) {
  json message;
  json& resource_spans = message["resourceSpans"][0];
  resource_spans["resource"]["attributes"] = of(as_attributes(resource));
  json& scope_spans = resource_spans["scopeSpans"][0];
  scope_spans["scope"]["name"] = scope_name;
  for (const Span& span : spans) {
    scope_spans["spans"].push_back(of(span));
  }
  return message;
}

}  // namespace otlp_json
}  // namespace

std::string encode_spans(OtlpEncoding encoding, const TextMap& resource,
                         std::span<const Span> spans) {
  if (encoding == OtlpEncoding::json) {
    return otlp_json::request(resource, spans).dump();
  }
  std::string bytes;
  protobuf::add_request(protobuf::Writer{bytes}, resource, spans);
  return bytes;
}

}  // namespace seawall::proxy
