// `${NAME}` in the file's values, and in the proxy's flags.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace seawall::config {

using Environment = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] Environment process_environment();

class Variables {
 public:
  explicit Variables(const Environment& environment) : environment_(environment) {}

  /// Replaces each `${NAME}` with that variable's value, which is not searched in its turn, and
  /// each `$${` with `${`. Throws `BadValue` for a name that is not set. `${NAME:-text}`
  /// gives `text` if the variable is unset or empty.
  [[nodiscard]] std::string expand(std::string_view text);

 private:
  [[nodiscard]] bool has_value(std::string_view name) const;
  [[nodiscard]] std::string_view value_of(std::string_view name);

  const Environment& environment_;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace seawall::config
