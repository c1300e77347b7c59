// The proxy's admin listener, for whoever starts one.
#pragma once

#include "admin/listener.hpp"
#include "config/config.hpp"
#include "proxy/proxy.hpp"

namespace seawall::admin {

class Admin : public Listener {
 public:
  /// `proxy` must outlive this. The token is that of its configuration at each request.
  Admin(const proxy::Proxy& proxy, const config::Address& address,
        std::shared_ptr<net::ListeningSocket> socket = {});
};

}  // namespace seawall::admin
