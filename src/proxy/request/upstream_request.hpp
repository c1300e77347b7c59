// The streams that carry one request's attempts to the upstream.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "base/check.hpp"
#include "guard/kept_slots.hpp"
#include "proxy/request/body_buffer.hpp"
#include "proxy/upstream/connection_pools.hpp"

namespace seawall::proxy {

class Exchange;
struct RouteState;

/// Slots, with the route whose limits they belong to. They are settled when this is destroyed.
class RouteSlots {
 public:
  RouteSlots(std::shared_ptr<RouteState> route, engine::KeptSlots slots) noexcept
      : route_(std::move(route)), slots_(std::move(slots)) {}
  RouteSlots(const RouteSlots&) = delete;
  RouteSlots& operator=(const RouteSlots&) = delete;
  ~RouteSlots() { slots_.settle(std::chrono::steady_clock::now()); }

  [[nodiscard]] TimePoint until() const noexcept { return slots_.until; }

 private:
  std::shared_ptr<RouteState> route_;
  engine::KeptSlots slots_;
};

/// One attempt's stream, which outlives the attempt if a response body follows. It passes what it
/// hears to its exchange.
struct UpstreamRequest final : http::ResponseHandler {
  void on_interim(const http::ResponseHead& head) override;
  void on_head(const http::ResponseHead& head) override;
  void on_body(std::string_view bytes) override;
  void on_end(http::Fields trailers) override;
  void on_drained() override;
  void on_failure(http::StreamError why) override;

  /// Returns whether any of the request had left.
  bool abort() {
    const bool sent = stream->sent();
    if (const auto token = std::exchange(kept, nullptr)) {
      std::exchange(stream, nullptr)->abandon(token, token->until());
    } else {
      std::exchange(stream, nullptr)->abort();
    }
    return sent;
  }

  Exchange* exchange = nullptr;
  std::shared_ptr<const ConnectionPools::EndpointPool> pool{};
  /// Null while this is not in use.
  http::ClientStream* stream = nullptr;
  engine::AttemptId attempt = 0;
  /// For `Seawall-Attempt-Id`.
  http::Digits id{};
  BodyBuffer::Cursor upload{};
  bool waiting_on_caller = false;
  /// Set if the body was still coming when the attempt began: what `ClientStream::undelivered` has
  /// said since the upload last moved, or 0.
  std::optional<std::uint64_t> undelivered{};
  /// Set just before the attempt is cancelled, if its slots last until the upstream is done.
  std::shared_ptr<const RouteSlots> kept{};
  /// For gRPC: when the time that the upstream was told is up.
  TimePoint ends_at{};
};

class UpstreamRequests {
 public:
  explicit UpstreamRequests(Exchange& exchange) {
    for (UpstreamRequest& request : all_) {
      request.exchange = &exchange;
    }
  }

  /// The caller opens its stream.
  [[nodiscard]] UpstreamRequest& start(engine::AttemptId attempt) {
    auto* request = std::ranges::find(all_, nullptr, &UpstreamRequest::stream);
    SEAWALL_DEBUG_CHECK(request != all_.end() && running_[attempt] == nullptr);
    request->attempt = attempt;
    request->upload = {};
    request->waiting_on_caller = false;
    request->undelivered.reset();
    ++started_;
    return *(running_[attempt] = request);
  }

  /// The attempt has its response head, has failed, or is to be cancelled.
  UpstreamRequest& stop(engine::AttemptId attempt) {
    SEAWALL_DEBUG_CHECK(running_[attempt] != nullptr);
    return *std::exchange(running_[attempt], nullptr);
  }

  /// Null if no attempt is waiting for its response.
  [[nodiscard]] UpstreamRequest* first_running() const {
    const auto* found = std::ranges::find_if(running_, [](auto* each) { return each != nullptr; });
    return found != running_.end() ? *found : nullptr;
  }

  void for_each_running(const auto& visit) const {
    for (UpstreamRequest* request : running_) {
      if (request != nullptr) {
        visit(*request);
      }
    }
  }

  [[nodiscard]] bool any_running_was_sent() const {
    return std::ranges::any_of(running_,
                               [](auto* each) { return each != nullptr && each->stream->sent(); });
  }

  [[nodiscard]] std::size_t started() const { return started_; }

  void clear() {
    SEAWALL_DEBUG_CHECK(first_running() == nullptr);
    for (UpstreamRequest& request : all_) {
      request.pool.reset();
    }
    started_ = 0;
  }

 private:
  /// One more than can be running, for the last response's body.
  std::array<UpstreamRequest, engine::max_parallel_attempts + 1> all_;
  std::array<UpstreamRequest*, engine::max_parallel_attempts> running_{};
  std::size_t started_ = 0;
};

}  // namespace seawall::proxy
