// One HTTP/2 connection, at either end: nghttp2 joined to a socket and to its channels.
#pragma once

#include <cstdint>
#include <memory>

#include "http/http2/channel.hpp"
#include "net/socket.hpp"

namespace seawall::http::http2 {

/// The most streams that one connection carries at once.
inline constexpr std::uint32_t most_streams = 256;

class Session : public net::Link, protected net::Socket::Owner {
 public:
  [[nodiscard]] nghttp2_session* raw() const noexcept { return raw_.get(); }
  /// All that is submitted in one turn of the loop leaves in one system call.
  void send_soon() noexcept { sender_.schedule(); }
  [[nodiscard]] bool congested() const noexcept { return socket_.congested(); }
  [[nodiscard]] std::string local_address() const { return socket_.local_address(); }
  [[nodiscard]] std::size_t streams() const noexcept { return streams_; }

 protected:
  enum class Role : std::uint8_t { server, client };

  Session(net::Loop& loop, const Limits& limits, Role role);
  virtual ~Session() = default;

  /// The peer begins a stream. Only a server is asked.
  virtual void on_new_stream(std::int32_t /*id*/) {}
  /// Comes before nghttp2 has looked at the frame, which it may then ignore.
  virtual void on_frame_begun(const nghttp2_frame_hd& /*frame*/) {}
  virtual void on_frame(const nghttp2_frame& frame) = 0;
  virtual void on_frame_sent(const nghttp2_frame& /*frame*/) {}
  /// The last stream has closed.
  virtual void on_idle() = 0;
  /// Neither end has more to send, and the socket has sent everything.
  virtual void on_finished() = 0;
  /// The peer has made a fatal protocol error, or has stopped reading.
  virtual void on_broken(StreamError why) = 0;

  std::size_t on_bytes(std::string_view bytes) override;
  void on_drained() override;

  void send();
  /// Takes every stream off the wire. Nothing is read or sent afterwards.
  void drop_streams(StreamError why);
  /// Null if that stream is not on the wire.
  [[nodiscard]] Channel* channel(std::int32_t id) const;

  net::Loop& loop_;
  const Limits& limits_;
  net::Socket socket_;

 private:
  friend class Channel;
  struct Callbacks;

  void grant_windows();
  void review_windows();
  [[nodiscard]] std::size_t batch_size() const noexcept;
  void add_channel(Channel& channel);
  [[nodiscard]] StreamError cause_of_close(std::int32_t id, std::uint32_t code) const noexcept;
  void remove_channel(Channel& channel, std::uint32_t code, StreamError why);

  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> raw_{nullptr, nghttp2_session_del};
  boost::intrusive::list<
      Channel,
      boost::intrusive::member_hook<Channel, decltype(Channel::in_session_), &Channel::in_session_>,
      boost::intrusive::constant_time_size<false>>
      channels_;
  std::size_t streams_ = 0;
  /// The channel whose fields are arriving, which spares a search for each of them.
  Channel* reading_ = nullptr;
  /// The last that the peer will take up, by its GOAWAY.
  std::int32_t peers_last_stream_ = INT32_MAX;
  /// The stream that the peer reset last.
  std::int32_t peers_last_reset_ = 0;
  /// What the peer was last told that it can send on a stream beyond what the handler has taken.
  std::uint32_t stream_window_;
  net::Task sender_;
  net::Allowance::Listener on_allowance_;
  /// Runs while the socket is congested.
  net::Timer stall_;
  bool broken_ = false;
  bool dropped_ = false;
};

}  // namespace seawall::http::http2
