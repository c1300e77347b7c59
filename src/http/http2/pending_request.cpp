#include "http/http2/pending_request.hpp"

namespace seawall::http::http2 {

PendingRequest::PendingRequest(net::ObjectPool<PendingRequest>& pool, const RequestHead& head,
                               ResponseHandler& handler)
    : pool_(pool),
      handler_(handler),
      method_(head.method),
      target_(head.target),
      authority_(head.authority),
      upgrade_(head.upgrade),
      head_(head) {
  fields_.assign(head.fields);
  head_.method = method_;
  head_.target = target_;
  head_.authority = authority_;
  head_.upgrade = upgrade_;
  head_.fields = fields_.view();
}

void PendingRequest::proceed(Client& client) {
  in_queue.unlink();
  stream_ = &client.open(head_, *this, Reuse::allowed);
  if (head_.has_body) {
    stream_->send_body(std::exchange(body_, {}));
  }
  if (ended_) {
    stream_->send_end(trailers_.view());
  }
  if (!stream_->congested()) {
    handler_.on_drained();
  }
}

void PendingRequest::send_body(std::string_view bytes) {
  if (stream_ != nullptr) {
    stream_->send_body(bytes);
  } else {
    body_ += bytes;
  }
}

void PendingRequest::send_end(Fields trailers) {
  if (stream_ != nullptr) {
    stream_->send_end(trailers);
  } else {
    trailers_.assign(trailers);
    ended_ = true;
  }
}

bool PendingRequest::congested() const { return stream_ == nullptr || stream_->congested(); }

void PendingRequest::pause(bool paused) {
  if (stream_ != nullptr) {
    stream_->pause(paused);
  }
}

void PendingRequest::abort() {
  if (stream_ != nullptr) {
    stream_->abort();
  }
  retire();
}

void PendingRequest::abandon(std::shared_ptr<const void> token, TimePoint until) {
  if (stream_ != nullptr) {
    stream_->abandon(std::move(token), until);
  }
  retire();
}

void PendingRequest::allow_silence(Duration span) {
  if (stream_ != nullptr) {
    stream_->allow_silence(span);
  }
}

void PendingRequest::on_head(const ResponseHead& head) {
  if (!head.has_body) {
    retire();
  }
  handler_.on_head(head);
}

void PendingRequest::on_end(Fields trailers) {
  retire();
  handler_.on_end(trailers);
}

void PendingRequest::on_failure(StreamError why) {
  retire();
  handler_.on_failure(why);
}

void PendingRequest::retire() {
  if (!std::exchange(retired_, true)) {
    in_queue.unlink();
    pool_.retire(*this);
  }
}

}  // namespace seawall::http::http2
