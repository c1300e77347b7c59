#include "cli/lifecycle/control_client.hpp"

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include <fmt/core.h>
#include <poll.h>

#include "cli/lifecycle/control_protocol.hpp"
#include "net/listening_socket.hpp"

namespace seawall::cli {

std::optional<ControlClient> ControlClient::connect(const net::Address& address) {
  const std::string name = net::canonical_name(address);
  net::Descriptor connection{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!connection || ::connect(connection.number(), address.raw(), net::size_of(address)) != 0) {
    const int error = errno;
    if (error == ENOENT || error == ECONNREFUSED) {
      return std::nullopt;
    }
    throw std::system_error{error, std::generic_category(), "cannot reach a proxy at " + name};
  }
  ControlClient client{std::move(connection), name};
  client.await_answer(usual_patience);
  return client;
}

net::Descriptor ControlClient::ask(std::string_view request,
                                   std::chrono::milliseconds patience) const {
  control::send(connection_, request);
  return await_answer(patience);
}

net::Descriptor ControlClient::await_answer(std::chrono::milliseconds patience) const {
  pollfd wanted{.fd = connection_.number(), .events = POLLIN, .revents = 0};
  poll(&wanted, 1, static_cast<int>(patience.count()));
  std::optional<control::Message> answer = control::receive(connection_);
  if (!answer) {
    throw std::runtime_error{fmt::format("the proxy at {} does not answer", name_)};
  }
  if (answer->text.empty()) {
    throw ProxyGone{fmt::format("the proxy at {} exited before it answered", name_)};
  }
  if (answer->text != control::ok) {
    throw std::runtime_error{fmt::format("the proxy at {} {}", name_, answer->text)};
  }
  return std::move(answer->socket);
}

}  // namespace seawall::cli
