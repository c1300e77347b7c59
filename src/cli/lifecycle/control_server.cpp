#include "cli/lifecycle/control_server.hpp"

#include <utility>

#include <fmt/core.h>

#include "cli/lifecycle/control_protocol.hpp"
#include "proxy/telemetry/event_log.hpp"

namespace seawall::cli {
namespace {

/// A drain and a takeover need one each.
constexpr std::size_t most_control_clients = 16;

}  // namespace

ControlServer::ControlServer(net::Loop& loop, std::shared_ptr<net::ListeningSocket> socket,
                             const SocketTable& sockets, proxy::EventLog& log, Handlers handlers)
    : loop_(loop), sockets_(sockets), log_(log), handlers_(std::move(handlers)) {
  acceptor_.emplace(
      loop, std::move(socket),
      [this](net::Descriptor connection, const net::Address&) { accept(std::move(connection)); },
      [] {});
  acceptor_->use_last_descriptors();
}

void ControlServer::report_drain(bool complete) {
  for (Client& client : clients_) {
    if (std::exchange(client.awaits_drain, false)) {
      control::send(client.connection,
                    complete ? control::ok : "still had requests when its drain timed out");
    }
  }
}

void ControlServer::accept(net::Descriptor connection) {
  if (!control::trusts_peer(connection)) {
    control::send(connection, "obeys only its own user and root");
  } else if (clients_.size() == most_control_clients) {
    control::send(connection, "has too many connections to its control socket");
  } else if (Client& client = clients_.emplace_back(*this, std::move(connection));
             loop_.watch(client.connection, client)) {
    control::send(client.connection, control::ok);
  } else {
    clients_.pop_back();
  }
}

void ControlServer::read_from(Client& client) {
  while (const auto request = control::receive(client.connection)) {
    if (request->text.empty()) {
      if (&client == successor_) {
        call_off_takeover();
      }
      client.connection.close();
      tidy_.schedule();
      return;
    }
    answer(client, request->text);
  }
}

void ControlServer::answer(Client& client, std::string_view request) {
  if (request == control::drain) {
    client.awaits_drain = true;
    handlers_.on_drain();
  } else if (request == control::take_over) {
    begin_takeover(client);
  } else if (&client == successor_ && request.starts_with(control::socket_prefix)) {
    lend(std::string{request.substr(control::socket_prefix.size())});
  } else if (&client == successor_ && request == control::serving) {
    finish_takeover();
  } else {
    control::send(client.connection, "does not understand the request");
  }
}

void ControlServer::begin_takeover(const Client& client) {
  if (sockets_.has_activated_sockets()) {
    control::send(client.connection, "has its sockets from systemd; use `systemctl restart`");
  } else if (successor_ != nullptr || taken_over_) {
    control::send(client.connection, "is already being taken over by another process");
  } else {
    successor_ = &client;
    log_.info(fmt::format("process {} is taking over", client.connection.peer_process()));
    control::send(client.connection, control::ok);
  }
}

void ControlServer::lend(const std::string& name) {
  const auto socket = sockets_.find(name);
  if (socket) {
    socket->set_shared(true);
    lent_[name] = socket;
  }
  control::send(successor_->connection, control::ok, socket ? &socket->descriptor() : nullptr);
}

void ControlServer::finish_takeover() {
  for (const std::string& name : sockets_.names()) {
    if (!lent_.contains(name)) {
      log_.warn(fmt::format("the new process does not listen on {}", name));
    }
  }
  log_.info("taken over");
  taken_over_ = true;
  lent_.clear();
  tidy_.schedule();
  handlers_.on_taken_over();
  control::send(std::exchange(successor_, nullptr)->connection, control::ok);
}

void ControlServer::call_off_takeover() {
  for (const auto& [name, socket] : std::exchange(lent_, {})) {
    socket->set_shared(false);
  }
  successor_ = nullptr;
  log_.warn("the new process gave up, so this one goes on serving");
}

void ControlServer::tidy() {
  clients_.remove_if([](const Client& client) { return !client.connection; });
  if (taken_over_) {
    acceptor_.reset();
  }
}

}  // namespace seawall::cli
