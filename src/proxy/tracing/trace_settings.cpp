#include "proxy/tracing/trace_settings.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include <boost/algorithm/string.hpp>
#include <fmt/core.h>

#include "http/percent.hpp"

namespace seawall::proxy {
namespace {

constexpr std::size_t most_queued_spans = 1'000'000;
constexpr std::int64_t an_hour_ms = 3'600'000;

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  boost::split(items, text, [](char each) { return each == ','; });
  for (std::string& item : items) {
    boost::trim(item);
  }
  std::erase(items, "");
  return items;
}

bool has_control_characters(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char each) { return each < ' ' || each == 0x7f; });
}

class OtelVariables {
 public:
  OtelVariables(const Environment& environment, const Warn& warn)
      : environment_(environment), warn_(warn) {}

  [[nodiscard]] std::string text(const std::string& name) const {
    return boost::trim_copy(environment_(name));
  }
  [[nodiscard]] std::string word(const std::string& name) const {
    return boost::to_lower_copy(text(name));
  }
  /// The name of an exporter's variable: the one for traces if that is set, or else the general.
  [[nodiscard]] std::string exporter(const std::string& suffix) const {
    const std::string own = "OTEL_EXPORTER_OTLP_TRACES_" + suffix;
    return text(own).empty() ? "OTEL_EXPORTER_OTLP_" + suffix : own;
  }

  template <class Number>
  [[nodiscard]] Number number(const std::string& name, Number usual, Number least,
                              Number most) const {
    const std::string given = text(name);
    Number value{};
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
    if (error == std::errc{} && *end == '\0' && value >= least && value <= most) {
      return value;
    }
    if (!given.empty()) {
      complain(name,
               fmt::format("is not a number from {} to {}, so {} is used", least, most, usual));
    }
    return usual;
  }
  [[nodiscard]] std::chrono::milliseconds time(const std::string& name,
                                               std::chrono::milliseconds usual) const {
    return std::chrono::milliseconds{number<std::int64_t>(name, usual.count(), 1, an_hour_ms)};
  }

  /// Reads "key=value,key=value", in percent coding.
  [[nodiscard]] TextMap pairs(const std::string& name) const {
    TextMap all;
    for (const std::string& item : split_at_commas(text(name))) {
      const std::size_t equals = item.find('=');
      if (equals == 0 || equals == std::string::npos ||
          has_control_characters(http::percent_decode(item))) {
        complain(name, "has an item that is not key=value on one line, which is left out");
      } else {
        all[http::percent_decode(boost::trim_copy(item.substr(0, equals)))] =
            http::percent_decode(boost::trim_copy(item.substr(equals + 1)));
      }
    }
    return all;
  }

  /// The value is never shown, because it may be a secret.
  void complain(const std::string& name, std::string_view fault) const {
    warn_(fmt::format("traces: {} {}", name, fault));
  }

 private:
  const Environment& environment_;
  const Warn& warn_;
};

bool traces_are_wanted(const OtelVariables& variables) {
  const auto exporters = split_at_commas(variables.word("OTEL_TRACES_EXPORTER"));
  return variables.word("OTEL_SDK_DISABLED") != "true" &&
         (exporters.empty() ? !variables.text(variables.exporter("ENDPOINT")).empty()
                            : std::ranges::count(exporters, "otlp") > 0);
}

std::optional<CollectorSettings> read_collector(const OtelVariables& variables) {
  CollectorSettings collector;
  const std::string endpoint = variables.exporter("ENDPOINT");
  collector.url = variables.text(endpoint);
  if (endpoint == "OTEL_EXPORTER_OTLP_ENDPOINT") {
    collector.url = collector.url.empty() ? "http://localhost:4318" : collector.url;
    collector.url += collector.url.ends_with('/') ? "v1/traces" : "/v1/traces";
  }
  if (!http::begins_with(collector.url, "http://") &&
      !http::begins_with(collector.url, "https://")) {
    variables.complain(endpoint, "does not begin with http:// or https://, so no span is exported");
    return std::nullopt;
  }

  const std::string protocol = variables.exporter("PROTOCOL");
  if (const std::string given = variables.word(protocol); given == "http/json") {
    collector.encoding = OtlpEncoding::json;
  } else if (!given.empty() && given != "http/protobuf") {
    variables.complain(protocol,
                       "is neither http/protobuf nor http/json, so no span is exported; use the "
                       "collector's HTTP port, which is usually 4318");
    return std::nullopt;
  }

  const std::string compression = variables.exporter("COMPRESSION");
  const std::string method = variables.word(compression);
  collector.gzip = method == "gzip";
  if (!collector.gzip && !method.empty() && method != "none") {
    variables.complain(compression, "is neither gzip nor none, so none is used");
  }
  collector.headers = variables.pairs(variables.exporter("HEADERS"));
  collector.timeout = variables.time(variables.exporter("TIMEOUT"), collector.timeout);
  collector.certificate = variables.text(variables.exporter("CERTIFICATE"));
  collector.client_certificate = variables.text(variables.exporter("CLIENT_CERTIFICATE"));
  collector.client_key = variables.text(variables.exporter("CLIENT_KEY"));
  return collector;
}

Sampler read_sampler(const OtelVariables& variables) {
  constexpr std::string_view parent_based = "parentbased_";
  const std::string name = variables.word("OTEL_TRACES_SAMPLER");
  const bool follows_parent = name.starts_with(parent_based);
  const std::string root = name.substr(follows_parent ? parent_based.size() : 0);
  if (root == "always_on" || root == "always_off") {
    return {follows_parent, root == "always_on" ? 1.0 : 0.0};
  }
  if (root == "traceidratio") {
    return {follows_parent, variables.number("OTEL_TRACES_SAMPLER_ARG", 1.0, 0.0, 1.0)};
  }
  if (!name.empty()) {
    variables.complain("OTEL_TRACES_SAMPLER",
                       "is not always_on, always_off or traceidratio, with or without parentbased_ "
                       "before it, so parentbased_always_on is used");
  }
  return {};
}

}  // namespace

std::optional<TraceSettings> read_trace_settings(const Environment& environment,
                                                 const std::string& proxy_name, const Warn& warn) {
  const OtelVariables variables{environment, warn};
  auto collector = traces_are_wanted(variables) ? read_collector(variables) : std::nullopt;
  if (!collector) {
    return std::nullopt;
  }
  TraceSettings settings{.collector = std::move(*collector),
                         .resource = variables.pairs("OTEL_RESOURCE_ATTRIBUTES"),
                         .sampler = read_sampler(variables)};
  if (const std::string name = variables.text("OTEL_SERVICE_NAME"); !name.empty()) {
    settings.resource["service.name"] = name;
  }
  settings.resource.emplace("service.name", proxy_name);

  const auto spans = [&variables](const std::string& name, std::size_t usual) {
    return variables.number<std::size_t>(name, usual, 1, most_queued_spans);
  };
  settings.batch_delay = variables.time("OTEL_BSP_SCHEDULE_DELAY", settings.batch_delay);
  settings.queue_size = spans("OTEL_BSP_MAX_QUEUE_SIZE", settings.queue_size);
  settings.batch_size =
      std::min(spans("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", settings.batch_size), settings.queue_size);
  return settings;
}

}  // namespace seawall::proxy
