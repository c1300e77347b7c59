#include "http/http2/channel.hpp"

#include <algorithm>
#include <vector>

#include "base/check.hpp"
#include "http/http2/session.hpp"

namespace seawall::http::http2 {
namespace {

/// A sender is asked to hold back once this much of its body is waiting, or the allowance.
constexpr std::size_t high_water = std::size_t{64} * 1024;

std::uint8_t* as_octets(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

// nghttp2 copies them, and lowers the case of the names as it does.
std::span<const nghttp2_nv> to_pairs(Fields first, Fields rest) {
  thread_local std::vector<nghttp2_nv> pairs;
  pairs.clear();
  for (const Fields fields : {first, rest}) {
    for (const auto& [name, value] : fields) {
      pairs.push_back({as_octets(name), as_octets(value), name.size(), value.size(), 0});
    }
  }
  return pairs;
}

Channel::Channel(net::Loop& loop, const Limits& limits)
    : loop_(loop),
      limits_(limits),
      input_(loop.blocks()),
      output_(loop.blocks()),
      service_(loop, [this] { serve(); }),
      timer_(loop, [this] { on_timer(); }) {}

void Channel::join(Session& session) {
  SEAWALL_DEBUG_CHECK(session_ == nullptr && input_.empty() && output_.empty());
  session_ = &session;
  session.add_channel(*this);
  head_.clear();
  trailers_.clear();
  head_complete_ = input_ended_ = released_ = paused_ = end_held_ = false;
  end_waiting_ = output_deferred_ = backed_up_ = room_made_ = reset_ = lingering_ = false;
  silence_ = limits_.idle_timeout;
  active_at_ = loop_.now();
  timer_.set(engine::after(active_at_, limits_.idle_timeout));
}

// Input

void Channel::take_block(bool last) {
  active_at_ = loop_.now();
  input_ended_ = last;
  if (released_) {
    return;
  }
  open_block().finish();
  if (!head_complete_) {
    on_head(last);
  } else if (trailers_.too_large()) {
    reset(NGHTTP2_ENHANCE_YOUR_CALM);
    fail(StreamError::malformed);
  } else {
    take_end();
  }
}

void Channel::take_data(std::string_view bytes) {
  if (released_) {
    nghttp2_session_consume_stream(session_->raw(), id_, bytes.size());
    session_->send_soon();
    return;
  }
  active_at_ = loop_.now();
  const net::Allowance& allowance = loop_.allowance();
  if (paused_ && allowance.exhausted() && allowance.exceeded_by(input_.size() + bytes.size())) {
    // The peer has not heard that its window has shrunk, or pays no heed.
    reset(NGHTTP2_ENHANCE_YOUR_CALM);
    fail(StreamError::closed);
  } else if (holding()) {
    input_.append(bytes);
  } else {
    deliver(bytes);
  }
}

void Channel::take_end() {
  input_ended_ = true;
  end_held_ = holding();
  if (!end_held_) {
    on_input_complete(trailers_.fields());
  }
}

std::optional<std::uint64_t> Channel::whole_length() const noexcept {
  const bool whole = input_ended_ && trailers_.fields().empty();
  return whole ? std::optional{input_.size()} : std::nullopt;
}

/// The peer may send more only as the handler takes it, which is all the backpressure there is.
void Channel::deliver(std::string_view bytes) {
  if (session_ != nullptr) {
    nghttp2_session_consume_stream(session_->raw(), id_, bytes.size());
    session_->send_soon();
  }
  handler_->on_body(bytes);
}

void Channel::hold_input(bool paused) {
  if (std::exchange(paused_, paused) && !paused) {
    active_at_ = loop_.now();
    service_.schedule();
  }
}

void Channel::set_silence(Duration span) {
  silence_ = span;
  timer_.set(engine::after(loop_.now(), std::min(span, limits_.idle_timeout)));
}

// A reset at once would be legal, but some clients then drop the response that came before it.
void Channel::linger() {
  lingering_ = true;
  nghttp2_session_consume_stream(session_->raw(), id_, input_.size());
  input_.consume(input_.size());
  session_->send_soon();
  timer_.set(loop_.now() + linger_time);
}

// Output

nghttp2_data_provider Channel::body_source() {
  const auto read = [](nghttp2_session* /*session*/, std::int32_t /*id*/, std::uint8_t* /*buffer*/,
                       std::size_t most, std::uint32_t* flags, nghttp2_data_source* source,
                       void* /*user*/) {
    return static_cast<Channel*>(source->ptr)->offer_data(most, *flags);
  };
  return {.source = {.ptr = this}, .read_callback = read};
}

void Channel::write(std::string_view bytes) {
  if (session_ != nullptr && !bytes.empty()) {
    active_at_ = output_.empty() ? loop_.now() : active_at_;
    output_.append(bytes);
    backed_up_ = backed_up_ || output_full();
    wake_output();
  }
}

void Channel::write_end(Fields trailers) {
  if (session_ != nullptr) {
    active_at_ = output_.empty() ? loop_.now() : active_at_;
    output_trailers_.assign(trailers);
    end_waiting_ = true;
    wake_output();
  }
}

void Channel::wake_output() {
  if (std::exchange(output_deferred_, false)) {
    nghttp2_session_resume_data(session_->raw(), id_);
  }
  session_->send_soon();
}

ssize_t Channel::offer_data(std::size_t most, std::uint32_t& flags) {
  if (output_.empty() && !end_waiting_) {
    output_deferred_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (end_waiting_ && output_.size() <= most) {
    end_waiting_ = false;
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!output_trailers_.view().empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const auto pairs = to_pairs(output_trailers_.view());
      nghttp2_submit_trailer(session_->raw(), id_, pairs.data(), pairs.size());
    }
  }
  return static_cast<ssize_t>(std::min(most, output_.size()));
}

void Channel::give_data(std::size_t size, std::string& wire) {
  wire.append(output_.view().substr(0, size));
  output_.consume(size);
  active_at_ = loop_.now();
  if (backed_up_ && !output_full()) {
    backed_up_ = false;
    room_made_ = true;
    service_.schedule();
  }
}

bool Channel::output_full() const noexcept {
  return output_.size() >= std::min(high_water, loop_.allowance().bytes());
}

// From the loop

void Channel::catch_up() {
  if (handler_ != nullptr && !paused_ && !input_.empty()) {
    deliver(input_.view());
    input_.consume(input_.size());
  }
  if (end_held_) {
    take_end();
  }
}

void Channel::serve() {
  catch_up();
  if (std::exchange(room_made_, false) && handler_ != nullptr && !backed_up()) {
    handler_->on_drained();
  }
  if (released_ && session_ == nullptr) {
    finish();
  }
}

void Channel::on_timer() {
  if (lingering_) {
    reset(NGHTTP2_NO_ERROR);
    return;
  }
  const bool sending = !output_.empty() || end_waiting_;
  const TimePoint due = engine::after(active_at_, sending ? limits_.idle_timeout : silence_);
  const bool silent = due <= loop_.now();
  const TimePoint next_look = engine::after(loop_.now(), std::min(limits_.idle_timeout, silence_));
  timer_.set(silent ? next_look : std::min(due, next_look));
  if (silent && sending) {
    on_stalled(StreamError::write_timeout);
  } else if (silent && !paused_ && !input_ended_ && !released_ && awaits_body()) {
    on_stalled(StreamError::read_timeout);
  }
}

// Ending

void Channel::reset(std::uint32_t code) {
  if (session_ != nullptr && !std::exchange(reset_, true)) {
    nghttp2_submit_rst_stream(session_->raw(), NGHTTP2_FLAG_NONE, id_, code);
    session_->send_soon();
  }
}

void Channel::release() {
  handler_ = nullptr;
  if (!std::exchange(released_, true) && session_ == nullptr) {
    service_.schedule();
  }
}

void Channel::fail(StreamError why) {
  StreamHandler* handler = handler_;
  release();
  if (handler != nullptr) {
    handler->on_failure(why);
  }
}

void Channel::on_closed(std::uint32_t code, StreamError why) {
  session_ = nullptr;
  output_.consume(output_.size());
  backed_up_ = false;
  if (released_) {
    finish();
  } else {
    on_cut(code, why);
  }
}

void Channel::finish() {
  input_.consume(input_.size());
  service_.unlink();
  timer_.cancel();
  retire();
}

}  // namespace seawall::http::http2
