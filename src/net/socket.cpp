#include "net/socket.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/check.hpp"
#include "net/tls_session.hpp"

namespace seawall::net {
namespace {

using TlsState = TlsSession::State;

/// From here on, a system call of its own costs less than a copy and a wait.
constexpr std::size_t large_write = std::size_t{16} * 1024;
/// Then other connections get their turn.
constexpr int reads_per_turn = 4;

ssize_t send_both(int socket, std::string_view first, std::string_view second) {
  if (first.empty() || second.empty()) {
    const std::string_view only = first.empty() ? second : first;
    return ::send(socket, only.data(), only.size(), MSG_NOSIGNAL);
  }
  std::array<iovec, 2> parts{{{const_cast<char*>(first.data()), first.size()},
                              {const_cast<char*>(second.data()), second.size()}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

Socket::Socket(Loop& loop, Owner& owner)
    : loop_(loop),
      owner_(owner),
      input_(loop.blocks()),
      output_(loop.blocks()),
      service_(loop, [this] { serve(); }),
      active_at_(loop.now()) {}

Socket::~Socket() = default;

void Socket::adopt(Descriptor descriptor, std::shared_ptr<const TlsServer> tls) {
  descriptor_ = std::move(descriptor);
  reached_ = true;
  connected_ = tls == nullptr;
  writable_ = true;
  if (tls) {
    tls_ = std::make_unique<TlsSession>(loop_.blocks(), std::move(tls));
  }
  if (!loop_.watch(descriptor_, *this)) {
    fail_to_open(errno);
  } else if (tls_ && !tls_->usable()) {
    fail_to_open(ENOMEM);
  }
}

void Socket::connect(const Address& address, const std::optional<Address>& fallback,
                     std::shared_ptr<const TlsClient> tls, Alpn alpn) {
  dialled_ = std::make_unique<Dialled>(Dialled{address, fallback});
  if (int error = dial(address) ? 0 : errno; error != 0 && !dial_fallback(error)) {
    fail_to_open(error);
  } else if (tls) {
    tls_ = std::make_unique<TlsSession>(loop_.blocks(), std::move(tls), address, alpn);
    if (!tls_->usable()) {
      fail_to_open(ENOMEM);
    }
  }
}

bool Socket::dial(const Address& address) {
  constexpr int on = 1;
  descriptor_ =
      Descriptor{::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int number = descriptor_.number();
  return descriptor_ &&
         (address.is_file() || setsockopt(number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0) &&
         (::connect(number, address.raw(), Address::raw_size) == 0 || errno == EINPROGRESS) &&
         loop_.watch(descriptor_, *this);
}

/// Returns whether it is under way. If it is what has failed, `error` becomes the first address's.
bool Socket::dial_fallback(int& error) {
  const std::optional<Address> fallback = std::exchange(dialled_->fallback, std::nullopt);
  if (!fallback) {
    error = dialled_->error != 0 ? dialled_->error : error;
    return false;
  }
  dialled_->error = error;
  hung_up_ = severed_ = false;
  return dial(*fallback);
}

void Socket::take_over(Socket& other, std::string_view unread) {
  descriptor_ = std::move(other.descriptor_);
  tls_ = std::move(other.tls_);
  input_.append(unread);
  output_.append(other.output_.view());
  bytes_sent_ = other.bytes_sent_;
  reached_ = other.reached_;
  connected_ = other.connected_;
  readable_ = other.readable_;
  writable_ = other.writable_;
  hung_up_ = other.hung_up_;
  broken_ = other.broken_;
  service_.schedule();
  if (!loop_.rewatch(descriptor_, *this)) {
    fail_to_open(errno);
  }
}

void Socket::fail_to_open(int error) noexcept {
  open_error_ = error;
  tls_.reset();
  descriptor_.close();
  service_.schedule();
}

void Socket::write(std::string_view bytes) {
  if (output_.size() + bytes.size() < std::min(large_write, loop_.allowance().bytes())) {
    queue(bytes);
  } else {
    flush(bytes);
  }
}

void Socket::report_timeout() {
  log_connect_failure(ETIMEDOUT);
  if (tls_ && reached_) {
    tls_->time_out();
    log_handshake_failure();
  }
}

void Socket::pause(bool paused) {
  if (paused == std::exchange(paused_, paused)) {
    return;
  }
  if (!paused) {
    active_at_ = loop_.now();
  }
  if (paused ? hung_up_ : has_input()) {
    service_.schedule();
  }
}

void Socket::shut_down() {
  if (tls_) {
    tls_->seal_end();
    send_records();
  }
  shutting_down_ = !writable_;
  if (writable_) {
    ::shutdown(descriptor_.number(), SHUT_WR);
  }
}

void Socket::close() noexcept {
  if (tls_ && descriptor_ && flushed()) {
    tls_->seal_end();
    const std::string_view close_notify = TlsSession::take_records();
    if (!close_notify.empty()) {
      send_both(descriptor_.number(), close_notify, {});
    }
  }
  cut();
}

void Socket::cut() noexcept {
  descriptor_.close();
  open_error_ = 0;
}

void Socket::reset() noexcept {
  constexpr linger at_once{.l_onoff = 1, .l_linger = 0};
  if (descriptor_) {
    setsockopt(descriptor_.number(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  }
  cut();
}

bool Socket::flushed() const noexcept {
  return output_.empty() && !broken_ && (!tls_ || tls_->unsent.empty());
}

std::uint64_t Socket::bytes_unacknowledged() const noexcept {
  int count = 0;
  return ioctl(descriptor_.number(), SIOCOUTQ, &count) == 0 ? count : 0;
}

std::string Socket::local_address() const {
  Address own;
  socklen_t size = Address::raw_size;
  if (getsockname(descriptor_.number(), own.raw(), &size) != 0) {
    return {};
  }
  return own.is_file() ? "unix:" + std::to_string(getpid())
                       : own.ip() + ':' + std::to_string(own.port());
}

bool Socket::chose_http2() const noexcept { return tls_ && tls_->chose_http2(); }

std::optional<ConnectFailure> Socket::failure_to_connect(int error) const noexcept {
  if (tls_ && tls_->state() == TlsState::refused) {
    return tls_->failure();
  }
  if (connected_) {
    return std::nullopt;
  }
  if (error == EADDRNOTAVAIL) {
    return ConnectFailure::no_ports;
  }
  const bool shortage =
      error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM || error == ENOSPC;
  return shortage ? ConnectFailure::no_resources : ConnectFailure::refused;
}

void Socket::on_events(std::uint32_t events) {
  if (!descriptor_) {
    return;
  }
  const bool failed = (events & (EPOLLERR | EPOLLHUP)) != 0;
  severed_ = severed_ || failed;
  hung_up_ = hung_up_ || failed || (events & EPOLLRDHUP) != 0;
  readable_ = readable_ || hung_up_ || (events & EPOLLIN) != 0;
  if (!writable_ && (failed ? reached_ : (events & EPOLLOUT) != 0)) {
    writable_ = true;
    dialled_.reset();
    if (!std::exchange(reached_, true) && tls_) {
      decrypt({}, {});  // The client speaks first.
    }
    connected_ = connected_ || !tls_;
    flush();
    if (shutting_down_) {
      shut_down();
    }
    if (descriptor_ && !congested()) {
      owner_.on_drained();
    }
  }
  receive();
}

void Socket::serve() {
  if (open_error_ != 0) {
    log_connect_failure(open_error_);
    owner_.on_input_end(std::exchange(open_error_, 0));
    return;
  }
  // Reading comes first, so that no request is written to a peer that is known to have closed.
  receive();
  flush();
}

void Socket::flush(std::string_view more) {
  if (!tls_) {
    bytes_sent_ += send(output_, more);
    return;
  }
  std::size_t sealed = 0;
  if (congested() || !descriptor_) {
    output_.append(more);
  } else if (sealed = output_.size() + more.size(); sealed > 0) {
    tls_->seal(output_.view());
    tls_->seal(more);
    output_.consume(output_.size());
  }
  send_records();
  bytes_sent_ += broken_ ? 0 : sealed;
}

void Socket::send_records() { send(tls_->unsent, TlsSession::take_records()); }

/// Queues what the kernel does not take, and returns how much it took.
std::size_t Socket::send(Buffer& queue, std::string_view more) {
  const std::size_t total = queue.size() + more.size();
  std::size_t done = broken_ ? total : 0;
  if (done < total && writable_ && descriptor_) {
    const ssize_t sent = send_both(descriptor_.number(), queue.view(), more);
    if (sent >= 0) {
      done = sent;
      active_at_ = loop_.now();
    } else if (errno != EAGAIN) {
      broken_ = true;
      done = total;
    }
    writable_ = done == total;
  }
  const std::size_t from_queue = std::min(done, queue.size());
  queue.consume(from_queue);
  queue.append(more.substr(done - from_queue));
  return broken_ ? 0 : done;
}

void Socket::receive() {
  if (!input_.empty()) {
    input_.consume(offer(input_.view()));
  }
  for (int turn = 0; reading() && readable_; ++turn) {
    if (turn == reads_per_turn) {
      service_.schedule();
      return;
    }
    read_once();
  }
  if (descriptor_ && paused_ && hung_up_) {
    owner_.on_hang_up();
  }
}

void Socket::read_once() {
  if (tls_ && tls_->state() > TlsState::open) {
    end_input(0);
    return;
  }
  // Records land in the smaller part of the scratch space, and their data in the larger.
  const std::span<char> scratch = loop_.scratch();
  const std::size_t fits =
      tls_ ? (scratch.size() - TlsSession::largest_record) / 2 : scratch.size();
  const std::size_t room = reads_freely_ ? fits : std::min(fits, loop_.allowance().bytes());
  const ssize_t count = ::recv(descriptor_.number(), scratch.data(), room, 0);
  if (count <= 0) {
    readable_ = false;
    if (count == 0 || errno != EAGAIN) {
      end_input(count == 0 ? 0 : errno);
    }
    return;
  }
  const std::string_view bytes{scratch.data(), static_cast<std::size_t>(count)};
  // A short read has emptied the kernel's buffer, which saves the call that would say so.
  readable_ = hung_up_ || bytes.size() == room;
  active_at_ = loop_.now();
  if (tls_) {
    decrypt(bytes, scratch.subspan(room));
  } else {
    deliver(bytes);
  }
}

void Socket::decrypt(std::string_view records, std::span<char> space) {
  const std::string_view data = tls_->open(records, space);
  const TlsState state = tls_->state();
  if (state > TlsState::open) {
    hung_up_ = true;
    severed_ = severed_ || state != TlsState::ended;
    readable_ = true;
  }
  if (connected_ || state == TlsState::handshaking || state == TlsState::refused) {
    send_records();
    deliver(data);
    return;
  }
  connected_ = true;
  flush();
  // The owner may hand the socket on as soon as it hears, so the data must be where it will look.
  input_.append(data);
  if (!congested()) {
    owner_.on_drained();
  }
  input_.consume(offer(input_.view()));
}

void Socket::deliver(std::string_view bytes) {
  if (input_.empty()) {
    input_.append(bytes.substr(offer(bytes)));
  } else {
    input_.append(bytes);
    input_.consume(offer(input_.view()));
  }
}

void Socket::end_input(int error) {
  readable_ = false;
  if (dialled_ && dial_fallback(error)) {
    return;
  }
  log_connect_failure(error);
  if (tls_ && reached_) {
    if (tls_->state() == TlsState::handshaking) {
      tls_->abandon();
    }
    if (tls_->state() == TlsState::refused) {
      bytes_sent_ = 0;
      log_handshake_failure();
    }
    if (tls_->state() != TlsState::ended && error == 0) {
      error = EPROTO;
    }
  }
  // A failed write has cleared the socket's error, so the end that follows only looks orderly.
  owner_.on_input_end(error == 0 && broken_ ? EPIPE : error);
}

void Socket::log_handshake_failure() {
  Address peer;
  socklen_t size = Address::raw_size;
  const bool known = getpeername(descriptor_.number(), peer.raw(), &size) == 0;
  if (const std::string line = tls_->failure_line(known ? peer.ip() : "", loop_.now());
      !line.empty()) {
    loop_.warn(line);
  }
}

void Socket::log_connect_failure(int error) {
  if (const auto server = std::move(dialled_)) {
    loop_.warn("cannot connect to " + server->address.text() + ": " +
               std::generic_category().message(error == 0 ? ECONNRESET : error));
  }
}

std::size_t Socket::offer(std::string_view bytes) {
  std::size_t used = 0;
  while (used < bytes.size() && reading()) {
    const std::size_t step = owner_.on_bytes(bytes.substr(used));
    SEAWALL_DEBUG_CHECK(step <= bytes.size() - used);
    if (step == 0) {
      break;
    }
    used += step;
  }
  return used;
}

}  // namespace seawall::net
