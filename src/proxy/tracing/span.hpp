// One timed piece of a trace, in OpenTelemetry's terms.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "proxy/tracing/trace_context.hpp"

namespace seawall::proxy {

struct Attribute {
  using Value = std::variant<std::string, std::int64_t, double>;

  /// It must outlive the export, as a literal does.
  std::string_view key{};
  Value value{};
};

struct Span {
  /// The numbers are OTLP's.
  enum class Kind : std::uint8_t { server = 2, client = 3 };

  /// Keeps a client from making spans large. Longer texts are cut.
  static constexpr std::size_t longest_text = 1024;

  Attribute::Value& add(std::string_view key) {
    attributes.emplace_back().key = key;
    return attributes.back().value;
  }
  /// Leaves out what is empty.
  void add_text(std::string_view key, std::string_view text) {
    if (!text.empty()) {
      add(key).emplace<std::string>(text.substr(0, longest_text));
    }
  }
  void add_number(std::string_view key, std::int64_t number) {
    add(key).emplace<std::int64_t>(number);
  }
  void add_milliseconds(std::string_view key, std::chrono::duration<double, std::milli> time) {
    add(key).emplace<double>(time.count());
  }
  void fail(std::string_view error_type) {
    failed = true;
    add_text("error.type", error_type);
  }

  TraceId trace{};
  SpanId id = 0;
  SpanId parent = 0;
  std::string trace_state{};
  Kind kind = Kind::server;
  std::string name{};
  std::chrono::system_clock::time_point start{};
  std::chrono::system_clock::time_point end{};
  bool failed = false;
  std::vector<Attribute> attributes{};
};

}  // namespace seawall::proxy
