// Tells a request's trace what its client is sent.
#pragma once

#include <memory>
#include <utility>

#include "net/object_pool.hpp"
#include "proxy/telemetry/stream_tap.hpp"
#include "proxy/tracing/request_trace.hpp"

namespace seawall::proxy {

/// Ends the request's span, and retires from `pool`, when the stream ends.
class TracedStream final : public net::Link, public StreamTap {
 public:
  TracedStream(net::Loop& loop, net::ObjectPool<TracedStream>& pool) : loop_(loop), pool_(pool) {}

  ServerStream& begin(ServerStream& client, std::shared_ptr<RequestTrace> trace) {
    tap(client);
    trace_ = std::move(trace);
    return *this;
  }

 private:
  void send_head(const http::ResponseHead& head) override {
    if (is_final(head)) {
      trace_->note_response(head);
    }
    StreamTap::send_head(head);
  }

  void note_refusal(std::string_view reason) override {
    trace_->note_refusal(reason);
    StreamTap::note_refusal(reason);
  }

  void finish(http::Fields trailers, std::string_view cut_by) override {
    trace_->note_trailers(trailers);
    std::exchange(trace_, nullptr)->end(cut_by, loop_.now());
    pool_.retire(*this);
  }

  net::Loop& loop_;
  net::ObjectPool<TracedStream>& pool_;
  std::shared_ptr<RequestTrace> trace_;
};

}  // namespace seawall::proxy
