#include "net/acceptor.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>

namespace seawall::net {
namespace {

constexpr std::chrono::milliseconds shortage_pause{20};

}  // namespace

Acceptor::Acceptor(Loop& loop, std::shared_ptr<ListeningSocket> socket, OnAccept on_accept,
                   std::function<void()> on_shortage)
    : loop_(loop),
      socket_(std::move(socket)),
      on_accept_(std::move(on_accept)),
      on_shortage_(std::move(on_shortage)),
      more_(loop, [this] { accept_some(); }),
      pause_(loop, [this] { look_again(); }) {
  if (!loop.watch(socket_->descriptor(), *this)) {
    throw std::system_error(errno, std::generic_category(), "cannot watch a listening socket");
  }
}

Acceptor::Acceptor(Loop& loop, const Address& address, OnAccept on_accept,
                   std::function<void()> on_shortage)
    : Acceptor(loop, std::make_shared<ListeningSocket>(address), std::move(on_accept),
               std::move(on_shortage)) {}

Acceptor::~Acceptor() { loop_.unwatch(socket_->descriptor()); }

void Acceptor::empty_backlog() {
  if (!socket_->shared()) {
    accept_some(ListeningSocket::backlog);
  }
}

void Acceptor::on_events(std::uint32_t /*events*/) { accept_some(); }

void Acceptor::accept_some(int most) {
  for (int turn = 0; !pause_.pending(); ++turn) {
    if (turn == most) {
      more_.schedule();
      return;
    }
    Address peer;
    socklen_t size = Address::raw_size;
    const int number =
        accept4(socket_->descriptor().number(), peer.raw(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (number >= 0) {
      on_accept_(Descriptor{number}, peer);
      if (number >= scarce_from_) {
        back_off();
      }
    } else if (errno == EAGAIN) {
      return;
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      back_off();
    }
  }
}

void Acceptor::back_off() {
  pause_.set(loop_.now() + shortage_pause);
  on_shortage_();
}

void Acceptor::look_again() {
  const int lowest_free =
      Descriptor{fcntl(socket_->descriptor().number(), F_DUPFD_CLOEXEC, 0)}.number();
  if (lowest_free < 0 || lowest_free >= scarce_from_) {
    back_off();
  } else {
    accept_some();
  }
}

}  // namespace seawall::net
