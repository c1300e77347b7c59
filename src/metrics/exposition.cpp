#include "metrics/exposition.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <initializer_list>

#include "base/time.hpp"

namespace seawall::metrics {
namespace {

void append(std::string& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    text += part;
  }
}

/// The shortest digits that read back as the same number, whatever the locale.
std::string digits_of(double number) {
  std::array<char, 32> digits{};
  char* const first = digits.data();
  const auto plain = std::to_chars(first, first + digits.size(), number, std::chars_format::fixed);
  return {first, plain.ec == std::errc{} ? plain.ptr
                                         : std::to_chars(first, first + digits.size(), number).ptr};
}

/// The bytes in the UTF-8 character that `text` begins with, or 0 if it begins with none.
std::size_t character_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) {
    return 1;
  }
  constexpr std::array<char32_t, 3> least_by_size{0x80, 0x800, 0x10000};
  if (size < 2 || size > 4 || size > text.size()) {
    return 0;
  }
  char32_t code = lead & (0x7fU >> size);
  for (const unsigned char next : text.substr(1, size - 1)) {
    if (std::countl_one(next) != 1) {
      return 0;
    }
    code = code << 6U | (next & 0x3fU);
  }
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least_by_size[size - 2] && code <= 0x10ffff && !surrogate ? size : 0;
}

/// One byte that is not UTF-8 would make Prometheus refuse the whole scrape, so it is spelled out.
void append_escaped(std::string& text, std::string_view value) {
  constexpr std::string_view hex = "0123456789abcdef";
  while (!value.empty()) {
    const auto first = static_cast<unsigned char>(value.front());
    const std::size_t size = character_size(value);
    if (size == 0) {
      append(text, {R"(\\x)", hex.substr(first / 16, 1), hex.substr(first % 16, 1)});
    } else if (first == '\n') {
      text += R"(\n)";
    } else {
      append(text, {first == '"' || first == '\\' ? "\\" : "", value.substr(0, size)});
    }
    value.remove_prefix(std::max<std::size_t>(size, 1));
  }
}

/// Each bucket is a series to store, so only those at 1, 2.5 and 5 of each decade go out.
bool is_exported(Duration bound) {
  auto digits = bound.count();
  while (digits % 10 == 0) {
    digits /= 10;
  }
  return bound >= std::chrono::microseconds{500} && (digits == 1 || digits == 25 || digits == 5);
}

}  // namespace

Labels Labels::with(std::string_view name, std::string_view value) const {
  Labels more = *this;
  append(more.text_, {text_.empty() ? "" : ",", name, "=\""});
  append_escaped(more.text_, value);
  more.text_ += '"';
  return more;
}

void Exposition::counter(std::string_view name, std::string_view help, const Labels& labels,
                         std::uint64_t value) {
  if (takes(name, help, "counter")) {
    write("", labels, static_cast<double>(value));
  }
}

void Exposition::histogram(std::string_view name, std::string_view help, const Labels& labels,
                           const Latencies& latencies) {
  if (!takes(name, help, "histogram")) {
    return;
  }
  double count = 0;
  for (std::size_t index = 0; index < Latencies::bounds.size(); ++index) {
    count += static_cast<double>(latencies.counts[index]);
    if (const Duration bound = Latencies::bounds[index]; is_exported(bound)) {
      write("_bucket", labels.with("le", digits_of(engine::in_seconds(bound))), count);
    }
  }
  count += static_cast<double>(latencies.counts.back());
  write("_bucket", labels.with("le", "+Inf"), count);
  write("_sum", labels, static_cast<double>(latencies.microseconds) / 1e6);
  write("_count", labels, count);
}

bool Exposition::end_family() {
  if (family_.empty()) {
    return false;
  }
  finished_.push_back(std::exchange(family_, {}));
  return true;
}

bool Exposition::takes(std::string_view name, std::string_view help, std::string_view type) {
  if (family_.empty() && std::ranges::count(finished_, name) == 0) {
    family_ = name;
    append(text_, {"# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n"});
  }
  return name == family_;
}

void Exposition::write(std::string_view suffix, const Labels& labels, double value) {
  append(text_, {family_, suffix});
  if (!labels.text().empty()) {
    append(text_, {"{", labels.text(), "}"});
  }
  append(text_, {" ", digits_of(value), "\n"});
}

}  // namespace seawall::metrics
