// What the flags of `seawall proxy` stand for. Each function throws `BadUsage`.
#pragma once

#include <string_view>

#include "cli/proxy.hpp"
#include "config/config.hpp"
#include "net/address.hpp"

namespace seawall::cli {

/// Reads the file, if the flags name one, and so may also throw `config::BadFile`.
[[nodiscard]] config::Config configuration(const ProxyFlags& flags);

[[nodiscard]] net::Address control_address(std::string_view text);

}  // namespace seawall::cli
