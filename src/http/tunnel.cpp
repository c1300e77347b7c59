#include "http/tunnel.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace seawall::http {
namespace {

/// How long the peers have to finish, once the end has begun.
constexpr std::chrono::seconds close_timeout{5};
/// A Close frame with the code 1001.
constexpr std::string_view going_away = "\x88\x02\x03\xe9";

}  // namespace

std::size_t FrameTracker::advance(std::string_view bytes) noexcept {
  std::size_t used = 0;
  while (used < bytes.size() && left_ == 0 && (used == 0 || head_size_ > 0)) {
    take_head_byte(static_cast<std::uint8_t>(bytes[used++]));
  }
  const std::size_t payload = std::min<std::uint64_t>(left_, bytes.size() - used);
  left_ -= payload;
  return used + payload;
}

// RFC 6455, section 5.2.
void FrameTracker::take_head_byte(std::uint8_t byte) noexcept {
  SEAWALL_DEBUG_CHECK(head_size_ < head_.size());
  head_[head_size_++] = byte;
  const std::uint8_t short_length = head_[1] & 0x7fU;
  const std::size_t length_size = short_length < 126 ? 0 : (short_length == 126 ? 2 : 8);
  const std::size_t mask_size = (head_[1] & 0x80U) != 0 ? 4 : 0;
  if (head_size_ < 2 + length_size + mask_size) {
    return;
  }
  left_ = length_size == 0 ? short_length : 0;
  for (std::size_t i = 0; i < length_size; ++i) {
    left_ = left_ << 8U | head_[2 + i];
  }
  saw_close_ = saw_close_ || (head_[0] & 0x0fU) == 8;
  head_size_ = 0;
}

Tunnel::Tunnel(net::Loop& loop, net::ObjectPool<Tunnel>& pool, Duration idle_timeout,
               net::Socket& client, const Switched& server, std::shared_ptr<const void> token)
    : loop_(loop),
      pool_(pool),
      idle_timeout_(idle_timeout),
      client_(loop, *this),
      server_(loop, *this),
      timer_(loop, [this] { on_timer(); }),
      token_(std::move(token)),
      websocket_(same(server.protocol, "websocket")) {
  client_.socket.take_over(client, client.unread());
  server_.socket.take_over(server.socket, server.unread);
  timer_.set(due());
}

void Tunnel::leave_at(TimePoint time) {
  if (phase_ == Phase::open) {
    phase_ends_ = std::min(phase_ends_, time);
    timer_.set(due());
  }
}

void Tunnel::leave_if_able() {
  if (phase_ == Phase::leaving && frames_.between_frames()) {
    phase_ = Phase::left;
    if (!frames_.saw_close() && !client_.shut) {
      client_.socket.queue(going_away);
    }
  }
}

std::size_t Tunnel::relay(End& from, std::string_view bytes) {
  End& to = opposite(from);
  std::size_t used = bytes.size();
  if (to.ended && to.socket.broken()) {
    close();
    return used;
  }
  if (&from == &server_ && websocket_) {
    if (phase_ == Phase::left) {
      return used;
    }
    used = frames_.advance(bytes);
    while (phase_ == Phase::open && used < bytes.size()) {
      used += frames_.advance(bytes.substr(used));
    }
  }
  to.socket.write(bytes.substr(0, used));
  from.socket.pause(to.socket.congested());
  leave_if_able();
  return used;
}

// The peers detect a clean end by their own protocol, so any end is passed on the same way, after
// the data.
void Tunnel::take_end(End& from, int error) {
  failed_ = failed_ || error != 0;
  from.ended = true;
  End& to = opposite(from);
  to.socket.flush();
  if (!to.socket.congested()) {
    resume(to);
  }
}

void Tunnel::resume(End& to) {
  End& from = opposite(to);
  from.socket.pause(false);
  if (!from.ended || std::exchange(to.shut, true)) {
    return;
  }
  if (from.shut) {
    close();
  } else {
    to.socket.shut_down();
    timer_.set(due());
  }
}

TimePoint Tunnel::due() const {
  const TimePoint active_at = std::max(client_.socket.active_at(), server_.socket.active_at());
  // Other protocols go on after a half-close, as a command does after the end of its input.
  const bool closing = (client_.shut || server_.shut) && (websocket_ || failed_);
  const Duration max_wait = closing ? close_timeout : idle_timeout_;
  return phase_ == Phase::open ? std::min(phase_ends_, engine::after(active_at, max_wait))
                               : phase_ends_;
}

void Tunnel::on_timer() {
  if (due() <= loop_.now()) {
    if (!websocket_ || phase_ != Phase::open || client_.shut || server_.shut) {
      close();
      return;
    }
    phase_ = Phase::leaving;
    phase_ends_ = loop_.now() + close_timeout;
    leave_if_able();
  }
  timer_.set(due());
}

void Tunnel::close() {
  timer_.cancel();
  client_.socket.close();
  server_.socket.close();
  pool_.retire(*this);
}

void Tunnels::open(net::Socket& client, const Switched& server, const Peer& peer) {
  pool_.add(loop_, pool_, idle_timeout_, client, server, peer.token).leave_at(last_leaves_);
}

void Tunnels::end_within(Duration span) {
  last_leaves_ = std::min(last_leaves_, engine::after(loop_.now(), span));
  int count = 0;
  pool_.for_each([&count](const Tunnel& /*each*/) { ++count; });
  int turn = 0;
  pool_.for_each(
      [&](Tunnel& each) { each.leave_at(engine::after(loop_.now(), span / count * ++turn)); });
}

}  // namespace seawall::http
