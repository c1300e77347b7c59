// How operations and identities appear in an HTTP request.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "rehearsal/scenario/scenario.hpp"

namespace seawall::rehearsal {

/// Replaces each {id}, {uuid}, {hash} and {slug} with a random value of that kind.
[[nodiscard]] std::string fill_placeholders(std::string path, engine::Random& random);

/// The operation with this method whose path, up to its first placeholder, is the longest prefix of
/// `target`.
[[nodiscard]] std::optional<std::size_t> operation_at(const ServiceSpec& service,
                                                      std::string_view method,
                                                      std::string_view target);

/// False for a header that a rehearsal or HTTP itself has another use for.
[[nodiscard]] bool can_name_identities(std::string_view header);

}  // namespace seawall::rehearsal
