// What in a request could say whose it is. An answer that is kept is shown only where that is the
// same.
#pragma once

#include <string>
#include <string_view>

#include "http/stream.hpp"

namespace seawall::proxy {

/// A credential can travel under any name, so this has every field but those that are known to
/// describe only the journey. It leaves out the client's address. The order of the fields and the
/// case of their names make no difference.
[[nodiscard]] std::string identity_of(http::Fields request);

/// Where a request came from: what the proxies in front say, and the peer's own address, unless the
/// peer is a trusted one of those.
[[nodiscard]] std::string client_address_of(http::Fields request, const http::Peer& peer);

/// Whether an answer says that it may be shown to other clients.
[[nodiscard]] bool may_be_shared(http::Fields response);

}  // namespace seawall::proxy
