#include "proxy/listener_set.hpp"

namespace seawall::proxy {

ListenerSet::ListenerSet(net::Loop& loop, net::OpenSocket open_socket,
                         std::function<void(AcceptedSocket)> on_accept,
                         std::function<void()> on_shortage)
    : loop_(loop),
      open_socket_(std::move(open_socket)),
      on_accept_(std::move(on_accept)),
      on_shortage_(std::move(on_shortage)) {}

void ListenerSet::follow(const Topology& topology) {
  std::map<std::string, Bound> added;
  for (const Listener& listener : topology.listeners) {
    if (!listeners_.contains(listener.key)) {
      added[listener.key].acceptor = open(listener);
    }
  }
  close_if([&](const std::string& key, const Bound&) { return !topology.find_listener(key); });
  listeners_.merge(added);
  for (const Listener& listener : topology.listeners) {
    Bound& bound = listeners_.at(listener.key);
    bound.direction = direction_of(listener);
    if (listener.config.socket_mode) {
      bound.acceptor->socket().set_mode(*listener.config.socket_mode);
    }
  }
}

std::unique_ptr<net::Acceptor> ListenerSet::open(const Listener& listener) {
  const auto on_accept = [this, key = listener.key](net::Descriptor socket,
                                                    const net::Address& peer) {
    const auto direction = static_cast<std::size_t>(listeners_.at(key).direction);
    on_accept_({std::move(socket), peer, key, tokens_[direction]});
  };
  const auto mode = listener.config.socket_mode;
  auto socket = open_socket_ ? open_socket_(listener.address, mode)
                             : std::make_shared<net::ListeningSocket>(listener.address, mode);
  return std::make_unique<net::Acceptor>(loop_, std::move(socket), on_accept, on_shortage_);
}

void ListenerSet::close(Direction direction) {
  close_if([&](const std::string&, const Bound& bound) { return bound.direction == direction; });
}

void ListenerSet::close_if(const std::function<bool(const std::string&, const Bound&)>& unwanted) {
  for (const auto& [key, bound] : listeners_) {
    if (unwanted(key, bound)) {
      bound.acceptor->empty_backlog();
    }
  }
  std::erase_if(listeners_, [&](const auto& each) { return unwanted(each.first, each.second); });
}

std::uint16_t ListenerSet::port(const Listener& listener) const {
  return listeners_.at(listener.key).acceptor->port();
}

std::size_t ListenerSet::connections(Direction direction) const {
  return holders(tokens_[static_cast<std::size_t>(direction)]);
}

}  // namespace seawall::proxy
