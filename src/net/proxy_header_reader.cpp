#include "net/proxy_header_reader.hpp"

#include <algorithm>
#include <utility>

#include <sys/epoll.h>

namespace seawall::net {

ProxyHeaderReader::ProxyHeaderReader(Loop& loop, ObjectPool<ProxyHeaderReader>& pool,
                                     std::string peer, Handler on_header)
    : loop_(loop),
      pool_(pool),
      peer_(std::move(peer)),
      on_header_(std::move(on_header)),
      timeout_(loop, [this] { retire(); }) {}

void ProxyHeaderReader::begin(Descriptor socket, Duration timeout) {
  socket_ = std::move(socket);
  timeout_.set(engine::after(loop_.now(), timeout));
  if (!loop_.watch(socket_, *this)) {
    retire();
  }
}

void ProxyHeaderReader::on_events(std::uint32_t events) {
  using enum ProxyHeader::State;
  if (!socket_) {
    return;
  }
  if (header_.state == incomplete) {
    peek();
  }
  if (header_.state == valid && discard()) {
    loop_.unwatch(socket_);
    on_header_(std::move(socket_), header_.source);
    retire();
  } else if (header_.state == malformed) {
    loop_.warn("closed a connection from " + peer_ +
               ", which did not begin with a valid PROXY protocol header");
    retire();
  } else if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) {
    retire();
  }
}

void ProxyHeaderReader::peek() {
  char* const space = loop_.scratch().data();
  const ssize_t count = ::recv(socket_.number(), space, ProxyHeader::decisive_size, MSG_PEEK);
  if (count > 0) {
    header_ = parse_proxy_header({space, static_cast<std::size_t>(count)});
  }
}

bool ProxyHeaderReader::discard() {
  const std::span<char> space = loop_.scratch();
  while (discarded_ < header_.size) {
    const std::size_t wanted = std::min(header_.size - discarded_, space.size());
    const ssize_t count = ::recv(socket_.number(), space.data(), wanted, 0);
    if (count <= 0) {
      return false;
    }
    discarded_ += count;
  }
  return true;
}

void ProxyHeaderReader::retire() {
  timeout_.cancel();
  socket_.close();
  pool_.retire(*this);
}

}  // namespace seawall::net
