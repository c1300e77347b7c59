// Tells a program of the keys that only the proxy applies, so that none is ignored in silence.
#pragma once

#include "config/config.hpp"
#include "library/log.hpp"

namespace seawall::settings {

/// Neither logs anything if there is no such key.
void note_proxy_keys(const config::Upstream& upstream, const library::Log& log);
void note_proxy_keys(const config::Route& route, const config::Upstream& upstream,
                     const library::Log& log);

}  // namespace seawall::settings
