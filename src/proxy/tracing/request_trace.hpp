// The spans of one request: one as a server, and one as a client for each attempt.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/observer.hpp>

#include "base/random.hpp"
#include "http/stream.hpp"
#include "proxy/tracing/span_exporter.hpp"
#include "proxy/upstream/cluster.hpp"

namespace seawall::proxy {

/// The engine tells it of the call, and the request's stream and exchange add what is HTTP's. Each
/// span is exported when it ends. The attempt of a keyed request may end after the request has.
/// Such a request may also make several calls in turn, of which some are queries for its status.
class RequestTrace final : public CallObserver {
 public:
  /// Null if the request is not sampled.
  [[nodiscard]] static std::shared_ptr<RequestTrace> begin(SpanExporter& exporter,
                                                           const http::ServerStream& client,
                                                           engine::Random& random, TimePoint now);

  /// `parent.span` is zero if the trace begins here.
  RequestTrace(SpanExporter& exporter, const http::ServerStream& client, const TraceContext& parent,
               std::uint64_t seed, TimePoint now);

  [[nodiscard]] TraceId id() const noexcept { return trace_; }

  // Of the attempt that has this `traceparent`.
  void note_sent(std::string_view traceparent, const Endpoint& endpoint,
                 const http::RequestHead& head);
  void note_answer(std::string_view traceparent, const http::ResponseHead& head);

  // Of the response to the client.
  void note_refusal(std::string_view reason);
  void note_response(const http::ResponseHead& head);
  void note_trailers(http::Fields trailers);
  /// `cut_by` is "client" or "upstream" if the response is not whole.
  void end(std::string_view cut_by, TimePoint now);

 private:
  struct Statuses {
    int status = 0;
    std::optional<int> grpc{};

    void read(const http::ResponseHead& head);
    void read(http::Fields trailers);
    void add_to(Span& span) const;
  };

  struct OpenAttempt {
    int index = 0;
    std::string traceparent{};
    Span span{};
    std::string_view method{};
    std::string url{};
    std::string host{};
    std::uint16_t port = 0;
    Statuses statuses{};
  };

  void call_started(const CallStart& call) override;
  std::string_view attempt_started(const AttemptStart& attempt) override;
  void attempt_ended(const AttemptEnd& attempt) override;
  void call_ended(const CallEnd& call) override;

  [[nodiscard]] Span start_span(Span::Kind kind, SpanId parent, TimePoint now);
  [[nodiscard]] OpenAttempt& attempt_with(std::string_view traceparent);
  [[nodiscard]] std::chrono::system_clock::time_point wall_time(TimePoint time) const noexcept;

  SpanExporter& exporter_;
  engine::Random random_;
  /// One reading of the wall clock serves all spans, so that a step of it cannot reorder them.
  const Duration wall_offset_;
  const TraceId trace_;
  std::string trace_state_;
  std::string_view method_;
  /// The path templates of the request and of the latest call. Empty until they are learned.
  std::string route_;
  std::string call_route_;
  SpanId server_id_ = 0;
  /// Unset once it has been exported.
  std::optional<Span> server_;
  Statuses statuses_;
  /// Why the call failed, or why the proxy answered itself.
  std::string reason_;
  /// A list, because the engine keeps views of their text.
  std::list<OpenAttempt> attempts_;
  /// Of all the calls. Unset until one has ended.
  std::optional<Duration> queued_;
  std::optional<Reason> would_refuse_;
  int calls_ = 0;
  int started_ = 0;
  int retries_ = 0;
  int hedges_ = 0;
};

}  // namespace seawall::proxy
