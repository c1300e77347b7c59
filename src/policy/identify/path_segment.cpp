#include "policy/identify/path_segment.hpp"

#include <algorithm>
#include <cstddef>

namespace seawall::engine {
namespace {

// All in characters.
/// Room for a gRPC service's full name.
constexpr std::size_t longest_plain_segment = 96;
/// Longer than the names that people give to resources.
constexpr std::size_t longest_fixed_segment = 48;
/// "v2", "sha256" and "top-10" have fewer digits. Years, dates and serial numbers have as many.
constexpr int digits_of_a_number = 4;
/// Git's short hashes have seven. Shorter runs of hex digits are often words.
constexpr int shortest_hash = 6;
/// "v1beta1" changes between letters and digits three times.
constexpr int alternations_of_a_token = 4;
/// From here on, a word is a token if it has a digit, or too many capitals for camel case.
constexpr int shortest_token = 16;
/// No word is this long, unless capitals divide it.
constexpr int longest_word = 23;

constexpr bool is_digit(char each) { return each >= '0' && each <= '9'; }
constexpr bool is_capital(char each) { return each >= 'A' && each <= 'Z'; }
constexpr bool is_letter(char each) { return is_capital(each) || (each >= 'a' && each <= 'z'); }
constexpr bool is_separator(char each) {
  return each == '-' || each == '_' || each == '.' || each == ':' || each == '$';
}

/// A run of letters and digits.
class Word {
 public:
  void add(char each) {
    const bool digit = is_digit(each);
    alternations_ += length_ > 0 && digit != ends_in_digit_ ? 1 : 0;
    ends_in_digit_ = digit;
    ++length_;
    digits_ += digit ? 1 : 0;
    capitals_ += is_capital(each) ? 1 : 0;
    hex_ = hex_ && (digit || (each >= 'a' && each <= 'f') || (each >= 'A' && each <= 'F'));
  }

  [[nodiscard]] bool generated() const {
    return digits_ >= digits_of_a_number || alternations_ >= alternations_of_a_token ||
           (hex_ && digits_ > 0 && length_ >= shortest_hash) ||
           (length_ >= shortest_token && (hex_ || alternations_ > 1 || 3 * capitals_ > length_)) ||
           (length_ > longest_word && capitals_ == 0);
  }

 private:
  int length_ = 0;
  int digits_ = 0;
  int capitals_ = 0;
  int alternations_ = 0;
  bool ends_in_digit_ = false;
  bool hex_ = true;
};

}  // namespace

bool is_plain(std::string_view segment) noexcept {
  return segment.size() <= longest_plain_segment && std::ranges::all_of(segment, [](char each) {
           return is_letter(each) || is_digit(each) || is_separator(each);
         });
}

bool looks_like_parameter(std::string_view segment) noexcept {
  // Separators may cut a base64url token into pieces that each pass for a word.
  const auto capitals = std::ranges::count_if(segment, is_capital);
  const bool mixed_case =
      std::ssize(segment) >= shortest_token && 3 * capitals > std::ssize(segment) &&
      std::ranges::any_of(segment, [](char each) { return is_letter(each) && !is_capital(each); });
  if (segment.size() > longest_fixed_segment || mixed_case) {
    return true;
  }
  bool has_letter = false;
  Word word;
  for (const char each : segment) {
    if (is_letter(each) || is_digit(each)) {
      has_letter = has_letter || !is_digit(each);
      word.add(each);
    } else if (!is_separator(each) || word.generated()) {
      return true;
    } else {
      word = {};
    }
  }
  return !has_letter || word.generated();
}

}  // namespace seawall::engine
