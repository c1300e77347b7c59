#include "proxy/idempotency/detached_call.hpp"

#include "proxy/idempotency/key_rules.hpp"

namespace seawall::proxy {

DetachedCall::DetachedCall(WorkerContext& worker, http::ServerStream* const& client,
                           std::function<void()> on_end)
    : worker_(worker), client_(client), end_(worker.loop, [this, then = std::move(on_end)] {
        cancel();
        then();
      }) {}

void DetachedCall::begin(const http::RequestHead& head, const http::Peer& peer,
                         std::string_view body, const std::shared_ptr<Route>& route,
                         const engine::Request& context, bool relay) {
  head_ = head;
  peer_ = &peer;
  largest_body_ = idempotency_of(*route).body_size;
  relay_ = relay;
  response_ = {};
  exchange_ = &worker_.exchanges.reuse(worker_);
  exchange_->begin_whole(*this, route, context, body, trace_);
}

void DetachedCall::cancel() {
  if (exchange_ != nullptr) {
    response_.effects = std::exchange(exchange_, nullptr)->effects();
    handler_->on_failure(http::StreamError::closed);
  }
}

void DetachedCall::client_drained() {
  if (relaying() && under_way()) {
    handler_->on_drained();
  }
}

void DetachedCall::client_left() {
  if (relaying() && under_way()) {
    end_.schedule();  // The rest of the body would not be kept anyway.
  }
}

void DetachedCall::send_head(const http::ResponseHead& head) {
  if (head.status >= 200) {
    response_.reply = StoredResponse::from(head);
    length_ = head.length;
  }
}

void DetachedCall::send_body(std::string_view bytes) {
  std::string& body = response_.reply.body;
  if (!response_.too_large && body.size() + bytes.size() <= largest_body_) {
    body += bytes;
    return;
  }
  const bool begun = std::exchange(response_.too_large, true);
  if (client_ == nullptr || !relay_) {
    end_.schedule();  // Nobody wants the rest, which may have no end.
    return;
  }
  if (!begun) {
    response_.reply.send_head(*client_, length_);
    client_->send_body(std::exchange(body, {}));
  }
  client_->send_body(bytes);
}

void DetachedCall::send_end(http::Fields trailers) {
  for (const auto& [name, value] : trailers) {
    response_.reply.trailers.emplace_back(name, value);
  }
  end(true);
}

void DetachedCall::end(bool whole) {
  response_.effects = std::exchange(exchange_, nullptr)->effects();
  response_.whole = whole;
  end_.schedule();
}

bool DetachedCall::congested() const {
  return relaying() && client_ != nullptr && client_->congested();
}

void DetachedCall::note_attempt(std::string_view endpoint) {
  if (client_ != nullptr) {
    client_->note_attempt(endpoint);
  }
}

void DetachedCall::note_refusal(std::string_view reason) {
  if (client_ != nullptr) {
    client_->note_refusal(reason);
  }
}

}  // namespace seawall::proxy
