#include "rehearsal/scenario/request_text.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "http/message.hpp"

namespace seawall::rehearsal {
namespace {

std::optional<std::string> draw_value(std::string_view placeholder, engine::Random& random) {
  if (placeholder == "{id}") {
    return std::to_string(random.below(1'000'000));
  }
  if (placeholder == "{hash}") {
    return fmt::format("{:016x}", random.next());
  }
  if (placeholder == "{uuid}") {
    const std::string hex = fmt::format("{:016x}{:016x}", random.next(), random.next());
    return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3),
                       hex.substr(17, 3), hex.substr(20));
  }
  if (placeholder == "{slug}") {
    std::string slug = "xxxxx-xxxxxx";
    std::ranges::transform(slug, slug.begin(), [&random](char mark) {
      return mark == 'x' ? static_cast<char>('a' + random.below(26)) : mark;
    });
    return slug;
  }
  return std::nullopt;
}

}  // namespace

std::string fill_placeholders(std::string path, engine::Random& random) {
  for (auto at = path.find('{'); at != std::string::npos; at = path.find('{', at + 1)) {
    const std::string placeholder = path.substr(at, path.find('}', at) - at + 1);
    if (const auto value = draw_value(placeholder, random)) {
      path.replace(at, placeholder.size(), *value);
    }
  }
  return path;
}

std::optional<std::size_t> operation_at(const ServiceSpec& service, std::string_view method,
                                        std::string_view target) {
  std::optional<std::size_t> best;
  std::size_t longest = 0;
  for (std::size_t index = 0; index < service.operations.size(); ++index) {
    const OperationSpec& operation = service.operations[index];
    const std::string prefix = operation.path.substr(0, operation.path.find('{'));
    if (operation.method == method && prefix.size() > longest && target.starts_with(prefix)) {
      best = index;
      longest = prefix.size();
    }
  }
  return best;
}

bool can_name_identities(std::string_view header) {
  const std::string lower = config::lower_case(header);
  constexpr std::array reserved{"host", "connection", "content-length", "transfer-encoding",
                                "idempotency-key"};
  return !lower.starts_with("seawall-") && !lower.starts_with("drill-") &&
         std::ranges::count(reserved, lower) == 0;
}

std::string IdentitySpec::header_value(std::uint64_t identity) const {
  const std::string_view scheme = http::same(header, "Authorization") ? "Bearer " : "";
  return fmt::format("{}{}-{}", http::same(header, "Cookie") ? "session=" : scheme, group,
                     identity);
}

}  // namespace seawall::rehearsal
