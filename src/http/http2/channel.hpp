// What the two ends of an HTTP/2 stream have in common: bodies, flow control and silence.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nghttp2/nghttp2.h>

#include "http/http2/field_block.hpp"
#include "net/loop.hpp"

namespace seawall::http::http2 {

class Session;

/// The fields as nghttp2 takes them, in order. Valid until this thread calls again.
[[nodiscard]] std::span<const nghttp2_nv> to_pairs(Fields first, Fields rest = {});

/// A channel is in use until its user has called `release` and its stream has had `on_closed`, in
/// either order. Then it is retired, and may be used again.
class Channel : public net::Link {
 public:
  Channel(net::Loop& loop, const Limits& limits);

 protected:
  virtual ~Channel() = default;

  /// `head_` is whole. `last` says that nothing follows it.
  virtual void on_head(bool last) = 0;
  /// The peer's message is whole, and the handler has had all but the trailers.
  virtual void on_input_complete(Fields trailers) = 0;
  /// A frame of this stream is on its way out.
  virtual void on_sent(const nghttp2_frame_hd& frame) = 0;
  /// The stream has left the wire while the user still holds it. `code` is RST_STREAM's.
  virtual void on_cut(std::uint32_t code, StreamError why) = 0;
  /// Nothing has moved for the idle timeout, and the peer is to blame.
  virtual void on_stalled(StreamError why) = 0;
  [[nodiscard]] virtual bool awaits_body() const = 0;
  virtual void retire() = 0;

  void join(Session& session);
  /// For the HEADERS of a message that has a body.
  [[nodiscard]] nghttp2_data_provider body_source();
  void write(std::string_view bytes);
  void write_end(Fields trailers);
  void hold_input(bool paused);
  /// How long the peer's body may be silent, in place of the idle timeout.
  void set_silence(Duration span);
  /// For a released channel whose own message has ended. The peer's is read and dropped, and the
  /// stream is reset only if that is still going on after a while.
  void linger();
  [[nodiscard]] bool backed_up() const noexcept { return backed_up_; }
  /// Gives the handler what has been held for it.
  void catch_up();
  /// The size of a body that is all being held, and has no trailers.
  [[nodiscard]] std::optional<std::uint64_t> whole_length() const noexcept;
  void reset(std::uint32_t code);
  void release();
  /// Releases the channel, and tells the handler why.
  void fail(StreamError why);

  /// Null once the stream has left the wire.
  Session* session_ = nullptr;
  StreamHandler* handler_ = nullptr;
  std::int32_t id_ = 0;
  FieldBlock head_;
  /// Further HEADERS are trailers.
  bool head_complete_ = false;
  bool input_ended_ = false;
  bool released_ = false;

 private:
  friend class Session;

  // From the session
  [[nodiscard]] FieldBlock& open_block() noexcept { return head_complete_ ? trailers_ : head_; }
  void take_block(bool last);
  void take_data(std::string_view bytes);
  void take_end();
  [[nodiscard]] ssize_t offer_data(std::size_t most, std::uint32_t& flags);
  void give_data(std::size_t size, std::string& wire);
  void on_closed(std::uint32_t code, StreamError why);

  [[nodiscard]] bool holding() const noexcept {
    return handler_ == nullptr || paused_ || !input_.empty();
  }
  [[nodiscard]] bool output_full() const noexcept;
  void deliver(std::string_view bytes);
  void wake_output();
  void serve();
  void on_timer();
  void finish();

  net::Loop& loop_;
  const Limits& limits_;
  boost::intrusive::list_member_hook<net::AutoUnlink> in_session_;
  FieldBlock trailers_;
  /// What came while no handler would take it. The stream's window bounds it.
  net::Buffer input_;
  net::Buffer output_;
  OwnedFields output_trailers_;
  net::Task service_;
  net::Timer timer_;
  TimePoint active_at_{};
  Duration silence_{};
  bool lingering_ = false;
  bool paused_ = false;
  bool end_held_ = false;
  /// Like data, the end of a body leaves only while the peer's window is open.
  bool end_waiting_ = false;
  bool output_deferred_ = false;
  bool backed_up_ = false;
  bool room_made_ = false;
  bool reset_ = false;
};

}  // namespace seawall::http::http2
