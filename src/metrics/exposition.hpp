// Writes Prometheus's text format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/stats.hpp>

namespace seawall::metrics {

class Labels {
 public:
  /// `value` may hold any bytes.
  [[nodiscard]] Labels with(std::string_view name, std::string_view value) const;

  /// As between a series's braces.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string text_;
};

/// The format wants each family's series together. So this takes one family at a time, the first
/// that it has not had yet, and drops the series of all others. Names must outlive it.
class Exposition {
 public:
  void counter(std::string_view name, std::string_view help, const Labels& labels,
               std::uint64_t value);

  void gauge(std::string_view name, std::string_view help, const Labels& labels, auto value) {
    if (takes(name, help, "gauge")) {
      write("", labels, static_cast<double>(value));
    }
  }

  void histogram(std::string_view name, std::string_view help, const Labels& labels,
                 const Latencies& latencies);

  /// What has been written since the last call.
  [[nodiscard]] std::string take_text() { return std::exchange(text_, {}); }

  /// Goes on to another family. Returns false if there has been no new one since the last call.
  bool end_family();

 private:
  [[nodiscard]] bool takes(std::string_view name, std::string_view help, std::string_view type);
  void write(std::string_view suffix, const Labels& labels, double value);

  std::string_view family_;
  std::vector<std::string_view> finished_;
  std::string text_;
};

}  // namespace seawall::metrics
