// A connection that has switched from HTTP to another protocol, such as WebSocket.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "http/stream.hpp"
#include "net/object_pool.hpp"
#include "net/socket.hpp"

namespace seawall::http {

/// Follows a stream of WebSocket frames just far enough to know where each ends.
class FrameTracker {
 public:
  /// Returns how many of `bytes` belong to the frame that is under way, or that they begin.
  [[nodiscard]] std::size_t advance(std::string_view bytes) noexcept;

  [[nodiscard]] bool between_frames() const noexcept { return head_size_ == 0 && left_ == 0; }
  [[nodiscard]] bool saw_close() const noexcept { return saw_close_; }

 private:
  void take_head_byte(std::uint8_t byte) noexcept;

  std::uint64_t left_ = 0;
  std::array<std::uint8_t, 14> head_{};
  std::uint8_t head_size_ = 0;
  bool saw_close_ = false;
};

/// Relays bytes both ways, each no faster than its receiver takes them. Retires itself.
class Tunnel final : public net::Link {
 public:
  /// Takes over both connections, and holds the client's `token` for as long as it lasts.
  Tunnel(net::Loop& loop, net::ObjectPool<Tunnel>& pool, Duration idle_timeout, net::Socket& client,
         const Switched& server, std::shared_ptr<const void> token);

  /// From `time` on, sends a WebSocket's client a Close frame, "going away", in place of the
  /// server's next frame. The client's answer to that tells the server. Any other tunnel is closed.
  void leave_at(TimePoint time);

 private:
  struct End final : net::Socket::Owner {
    End(net::Loop& loop, Tunnel& owner) : tunnel(owner), socket(loop, *this) {}

    std::size_t on_bytes(std::string_view bytes) override { return tunnel.relay(*this, bytes); }
    void on_input_end(int error) override { tunnel.take_end(*this, error); }
    void on_drained() override { tunnel.resume(*this); }

    Tunnel& tunnel;
    net::Socket socket;
    bool ended = false;
    bool shut = false;
  };

  enum class Phase : std::uint8_t { open, leaving, left };

  [[nodiscard]] End& opposite(const End& end) { return &end == &client_ ? server_ : client_; }
  [[nodiscard]] std::size_t relay(End& from, std::string_view bytes);
  void take_end(End& from, int error);
  void resume(End& to);
  void leave_if_able();
  [[nodiscard]] TimePoint due() const;
  void on_timer();
  void close();

  net::Loop& loop_;
  net::ObjectPool<Tunnel>& pool_;
  Duration idle_timeout_;
  End client_;
  End server_;
  net::Timer timer_;
  std::shared_ptr<const void> token_;
  /// When the phase ends, however busy the peers are.
  TimePoint phase_ends_ = TimePoint::max();
  bool websocket_;
  /// An end has broken off, and not merely stopped sending.
  bool failed_ = false;
  /// Of what a WebSocket's server sends.
  FrameTracker frames_;
  Phase phase_ = Phase::open;
};

/// The tunnels of one server.
class Tunnels {
 public:
  Tunnels(net::Loop& loop, Duration idle_timeout)
      : loop_(loop), idle_timeout_(idle_timeout), pool_(loop) {}

  void open(net::Socket& client, const Switched& server, const Peer& peer);

  /// Asks them to leave one by one over `span`, so that their clients do not all reconnect at once.
  void end_within(Duration span);

 private:
  net::Loop& loop_;
  Duration idle_timeout_;
  TimePoint last_leaves_ = TimePoint::max();
  net::ObjectPool<Tunnel> pool_;
};

}  // namespace seawall::http
