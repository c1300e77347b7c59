#include "cli/lifecycle/socket_table.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/lifecycle/control_protocol.hpp"

namespace seawall::cli {

void SocketTable::require_activated_among(const std::vector<net::Address>& addresses) const {
  for (const auto& each : activated_) {
    if (std::ranges::none_of(addresses, [&](const net::Address& address) {
          return activated_for(address) == each.second;
        })) {
      throw BadUsage{fmt::format(
          "systemd listens on {}, which is neither a listener's address nor the admin's; make "
          "ListenStream= and the configuration agree",
          each.first)};
    }
  }
}

void SocketTable::begin_takeover(const net::Address& control) try {
  predecessor_ = ControlClient::connect(control);
  if (!predecessor_) {
    return;
  }
  if (!control::trusts_peer(predecessor_->connection())) {
    throw std::runtime_error{fmt::format(
        "the proxy at {} is another user's; take over as that user", net::canonical_name(control))};
  }
  predecessor_->ask(control::take_over);
} catch (const ProxyGone&) {
  predecessor_.reset();
}

bool SocketTable::finish_takeover() {
  if (!predecessor_) {
    return false;
  }
  try {
    predecessor_->ask(control::serving);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // It has exited, or will drain when it reads the request. Either way this process must serve.
  }
  predecessor_.reset();
  for (const auto& [name, each] : opened_) {
    if (const auto socket = each.lock()) {
      socket->set_shared(false);
    }
  }
  return true;
}

std::shared_ptr<net::ListeningSocket> SocketTable::open(const net::Address& address,
                                                        std::optional<mode_t> mode, int type) {
  if (auto socket = activated_for(address)) {
    return socket;
  }
  const std::string name = net::canonical_name(address);
  const bool any_port = !address.is_file() && address.port() == 0;
  if (any_port || find(name)) {
    // Whatever comes of this is not for a successor, and a second socket of one name is an error.
    return std::make_shared<net::ListeningSocket>(address, mode, type);
  }
  net::Descriptor inherited = inherit(name);
  auto socket = inherited ? std::make_shared<net::ListeningSocket>(std::move(inherited), address)
                          : std::make_shared<net::ListeningSocket>(address, mode, type);
  std::erase_if(opened_, [](const auto& each) { return each.second.expired(); });
  opened_[name] = socket;
  return socket;
}

std::shared_ptr<net::ListeningSocket> SocketTable::find(const std::string& name) const {
  const auto found = opened_.find(name);
  const auto socket = found != opened_.end() ? found->second.lock() : nullptr;
  return socket && socket->reachable() ? socket : nullptr;
}

std::vector<std::string> SocketTable::names() const {
  std::vector<std::string> names;
  for (const auto& [name, socket] : opened_) {
    if (find(name)) {
      names.push_back(name);
    }
  }
  return names;
}

net::Descriptor SocketTable::inherit(const std::string& name) const try {
  return predecessor_ ? predecessor_->ask(std::string{control::socket_prefix} + name)
                      : net::Descriptor{};
} catch (const ProxyGone&) {
  return {};
}

std::shared_ptr<net::ListeningSocket> SocketTable::activated_for(
    const net::Address& address) const {
  auto found = activated_.find(net::canonical_name(address));
  // For a port alone, systemd listens on every address of both families.
  if (found == activated_.end() && address.ip() == "0.0.0.0") {
    found = activated_.find(fmt::format("[::]:{}", address.port()));
  }
  return found != activated_.end() ? found->second : nullptr;
}

}  // namespace seawall::cli
