// What a limit is keyed by: `key_header: NAME`, or `key: client_address`.
#pragma once

#include <string>

#include "config/setting.hpp"

namespace seawall::config {

/// Reads `key`, which must come after `key_header`.
Reader into_key(std::string& key_header);

[[nodiscard]] bool has_key(const Setting& limit);

/// Reports what can have no effect in a rate rule that is keyed by the client's address.
void check_address_rule(const Setting& rule);

}  // namespace seawall::config
