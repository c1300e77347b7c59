#include "http/http2/session.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <string>

#include "base/check.hpp"

namespace seawall::http::http2 {
namespace {

/// A connection's window covers this many of its streams' windows. It is given back on receipt, so
/// that a stream which is held up never holds up its neighbours. So it bounds only what is on its
/// way, which is how far a peer can get before it hears that the streams' windows have shrunk.
constexpr std::size_t most_windows_in_flight = 16;
constexpr std::size_t frame_head_size = 9;
/// Frames are gathered for one system call, up to the allowance but within these sizes.
constexpr std::size_t smallest_batch = std::size_t{16} * 1024;
constexpr std::size_t largest_batch = std::size_t{128} * 1024;
/// Only a peer that provokes frames and reads none can have this many waiting for it.
constexpr std::size_t most_queued_frames = 16 * std::size_t{most_streams};

std::string_view as_text(const std::uint8_t* octets, std::size_t size) {
  return {reinterpret_cast<const char*>(octets), size};
}

/// The frames that are about to leave. Empty between calls of `send`.
std::string& batch() {
  thread_local std::string frames;
  return frames;
}

template <class T>
auto make(int (*create)(T**), void (*destroy)(T*)) {
  T* made = nullptr;
  if (create(&made) != 0) {
    throw std::bad_alloc{};
  }
  return std::unique_ptr<T, void (*)(T*)>{made, destroy};
}

auto options_for(const Limits& limits) {
  auto options = make(nghttp2_option_new, nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(options.get(), 1);
  nghttp2_option_set_no_closed_streams(options.get(), 1);
  // The server counts resets itself, since it must know at once which streams a GOAWAY leaves out.
  nghttp2_option_set_stream_reset_rate_limit(options.get(), UINT64_MAX, 0);
  // gRPC's own libraries send values that end in a space. They are trimmed, as in HTTP/1.1.
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options.get(), 1);
  nghttp2_option_set_max_continuations(options.get(), 8 + limits.head_size / 8192);
  // Heads were bounded as they came in, and have grown a little since.
  nghttp2_option_set_max_send_header_block_length(options.get(), SIZE_MAX);
  return options;
}

StreamError cause_of_reset(std::uint32_t code) {
  switch (code) {
    case NGHTTP2_CANCEL:
      return StreamError::reset_cancelled;
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return StreamError::reset_overloaded;
    case NGHTTP2_INADEQUATE_SECURITY:
      return StreamError::reset_insecure;
    default:
      return StreamError::reset_internal;
  }
}

}  // namespace

struct Session::Callbacks {
  static Session& self(void* user) { return *static_cast<Session*>(user); }

  static int begin_frame(nghttp2_session* /*raw*/, const nghttp2_frame_hd* frame, void* user) {
    self(user).on_frame_begun(*frame);
    return 0;
  }

  static int begin_fields(nghttp2_session* /*raw*/, const nghttp2_frame* frame, void* user) {
    Session& session = self(user);
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      session.on_new_stream(frame->hd.stream_id);
    }
    Channel* channel = session.channel(frame->hd.stream_id);
    session.reading_ = channel != nullptr && !channel->released_ ? channel : nullptr;
    if (session.reading_ != nullptr) {
      session.reading_->open_block().clear();
    }
    return 0;
  }

  static int field(nghttp2_session* raw, const nghttp2_frame* frame, const std::uint8_t* name,
                   std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                   std::uint8_t /*flags*/, void* user) {
    const Session& session = self(user);
    const bool go_on = session.reading_ == nullptr ||
                       session.reading_->open_block().add(
                           as_text(name, name_size), as_text(value, value_size), session.limits_);
    return go_on ? 0 : refuse_fields(raw, *frame, NGHTTP2_ENHANCE_YOUR_CALM);
  }

  // Left to themselves, some versions of nghttp2 drop the field and pass the rest.
  static int bad_field(nghttp2_session* raw, const nghttp2_frame* frame, nghttp2_rcbuf* /*name*/,
                       nghttp2_rcbuf* /*value*/, std::uint8_t /*flags*/, void* /*user*/) {
    return refuse_fields(raw, *frame, NGHTTP2_PROTOCOL_ERROR);
  }

  static int refuse_fields(nghttp2_session* raw, const nghttp2_frame& frame, std::uint32_t code) {
    nghttp2_submit_rst_stream(raw, NGHTTP2_FLAG_NONE, frame.hd.stream_id, code);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  static int data(nghttp2_session* /*raw*/, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* user) {
    if (Channel* channel = self(user).channel(id)) {
      channel->take_data(as_text(bytes, size));
    }
    return 0;
  }

  static int received(nghttp2_session* /*raw*/, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type == NGHTTP2_GOAWAY) {
      self(user).peers_last_stream_ = frame->goaway.last_stream_id;
    } else if (frame->hd.type == NGHTTP2_RST_STREAM) {
      self(user).peers_last_reset_ = frame->hd.stream_id;
    } else if (frame->hd.type == NGHTTP2_SETTINGS && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0) {
      self(user).review_windows();
    }
    self(user).on_frame(*frame);
    const bool last = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (Channel* channel = self(user).channel(frame->hd.stream_id)) {
      if (frame->hd.type == NGHTTP2_HEADERS) {
        channel->take_block(last);
      } else if (frame->hd.type == NGHTTP2_DATA && last) {
        channel->take_end();
      }
    }
    return 0;
  }

  static int send_data(nghttp2_session* /*raw*/, nghttp2_frame* /*frame*/, const std::uint8_t* head,
                       std::size_t size, nghttp2_data_source* source, void* user) {
    batch().append(as_text(head, frame_head_size));
    static_cast<Channel*>(source->ptr)->give_data(size, batch());
    return batch().size() < self(user).batch_size() ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static int sent(nghttp2_session* /*raw*/, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) {
      self(user).on_frame_sent(*frame);
    } else if (Channel* channel = self(user).channel(frame->hd.stream_id)) {
      channel->on_sent(frame->hd);
    }
    return 0;
  }

  static int closed(nghttp2_session* /*raw*/, std::int32_t id, std::uint32_t code, void* user) {
    Session& session = self(user);
    if (Channel* channel = session.channel(id)) {
      session.remove_channel(*channel, code, session.cause_of_close(id, code));
      if (session.streams_ == 0) {
        session.on_idle();
      }
    }
    return 0;
  }

  static auto table() {
    auto all = make(nghttp2_session_callbacks_new, nghttp2_session_callbacks_del);
    nghttp2_session_callbacks_set_on_begin_frame_callback(all.get(), begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(all.get(), begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(all.get(), field);
    nghttp2_session_callbacks_set_on_invalid_header_callback2(all.get(), bad_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all.get(), data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all.get(), received);
    nghttp2_session_callbacks_set_send_data_callback(all.get(), send_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(all.get(), sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(all.get(), closed);
    return all;
  }
};

Session::Session(net::Loop& loop, const Limits& limits, Role role)
    : loop_(loop),
      limits_(limits),
      socket_(loop, *this),
      stream_window_(static_cast<std::uint32_t>(loop.allowance().bytes())),
      sender_(loop, [this] { send(); }),
      on_allowance_(loop.allowance(),
                    [this] {
                      if (streams_ > 0) {
                        send_soon();
                      }
                    }),
      stall_(loop, [this] { on_broken(StreamError::write_timeout); }) {
  const bool server = role == Role::server;
  const auto create = server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  nghttp2_session* made = nullptr;
  if (create(&made, Callbacks::table().get(), this, options_for(limits).get()) != 0) {
    throw std::bad_alloc{};
  }
  raw_.reset(made);
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window_},
       server ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_streams}
              : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  socket_.read_freely();
}

// SETTINGS change the windows of the open streams too, so a quiet stream's can be taken back.
void Session::grant_windows() {
  const auto allowed = static_cast<std::uint32_t>(loop_.allowance().bytes());
  const auto acknowledged = [this] {
    return nghttp2_session_get_local_settings(raw(), NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) ==
           stream_window_;
  };
  if (allowed < stream_window_ || (allowed > stream_window_ && acknowledged())) {
    stream_window_ = allowed;
    const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, allowed};
    nghttp2_submit_settings(raw(), NGHTTP2_FLAG_NONE, &setting, 1);
  }
  const auto wanted = std::max<std::int32_t>(
      NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE,
      static_cast<std::int32_t>(stream_window_ * std::min(streams_, most_windows_in_flight)));
  if (const std::int32_t left = nghttp2_session_get_local_window_size(raw()); left < wanted / 2) {
    nghttp2_submit_window_update(raw(), NGHTTP2_FLAG_NONE, 0, wanted - left);
  }
}

// nghttp2 gives back what a handler has taken once that is half of the window, and does not look
// again when the window shrinks. The peer could be left with none, and nothing more to be taken.
void Session::review_windows() {
  for (const Channel& channel : channels_) {
    nghttp2_session_consume_stream(raw(), channel.id_, 0);
  }
}

std::size_t Session::batch_size() const noexcept {
  return std::clamp(loop_.allowance().bytes(), smallest_batch, largest_batch);
}

std::size_t Session::on_bytes(std::string_view bytes) {
  if (!dropped_ && !broken_) {
    const auto* octets = reinterpret_cast<const std::uint8_t*>(bytes.data());
    broken_ = nghttp2_session_mem_recv(raw(), octets, bytes.size()) < 0 ||
              nghttp2_session_get_outbound_queue_size(raw()) > most_queued_frames;
    send_soon();
  }
  return bytes.size();
}

void Session::on_drained() {
  stall_.cancel();
  send_soon();
}

void Session::send() {
  if (dropped_ || !socket_.connected()) {
    return;
  }
  grant_windows();
  std::string& frames = batch();
  for (bool more = true; more && !broken_ && !socket_.congested();) {
    const std::uint8_t* octets = nullptr;
    const ssize_t size = nghttp2_session_mem_send(raw(), &octets);
    broken_ = size < 0;
    if (size > 0) {
      frames.append(as_text(octets, size));
    }
    const bool full = frames.size() >= batch_size();
    more = size > 0 || full;
    if ((full || !more) && !frames.empty()) {
      socket_.flush(frames);
      frames.clear();
    }
  }
  if (broken_) {
    on_broken(StreamError::malformed);
  } else if (socket_.congested()) {
    if (!stall_.pending()) {
      stall_.set(engine::after(loop_.now(), limits_.idle_timeout));
    }
  } else if (nghttp2_session_want_read(raw()) == 0 && nghttp2_session_want_write(raw()) == 0) {
    on_finished();
  }
}

void Session::drop_streams(StreamError why) {
  dropped_ = true;
  stall_.cancel();
  while (!channels_.empty()) {
    remove_channel(channels_.front(), NGHTTP2_INTERNAL_ERROR, why);
  }
}

void Session::add_channel(Channel& channel) {
  channels_.push_back(channel);
  ++streams_;
}

StreamError Session::cause_of_close(std::int32_t id, std::uint32_t code) const noexcept {
  switch (code) {
    case NGHTTP2_REFUSED_STREAM:
      return id > peers_last_stream_ ? StreamError::stale : StreamError::closed;
    case NGHTTP2_PROTOCOL_ERROR:
      return id == peers_last_reset_ ? StreamError::bad_request : StreamError::malformed;
    case NGHTTP2_HTTP_1_1_REQUIRED:
      return StreamError::bad_request;
    default:
      return id == peers_last_reset_ ? cause_of_reset(code) : StreamError::closed;
  }
}

void Session::remove_channel(Channel& channel, std::uint32_t code, StreamError why) {
  SEAWALL_DEBUG_CHECK(streams_ > 0 && channel.in_session_.is_linked());
  channel.in_session_.unlink();
  --streams_;
  reading_ = reading_ == &channel ? nullptr : reading_;
  channel.on_closed(code, why);
}

Channel* Session::channel(std::int32_t id) const {
  return static_cast<Channel*>(nghttp2_session_get_stream_user_data(raw(), id));
}

}  // namespace seawall::http::http2
