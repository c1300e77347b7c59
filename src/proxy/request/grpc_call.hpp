// Where a gRPC call differs: its verdict comes last, its deadline covers all of it, and nothing in
// its head tells whether it will last a millisecond or a month.
#pragma once

#include <optional>

#include "guard/call.hpp"
#include "proxy/request/upload.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Whether anybody has asked for the route's time limits. If not, a gRPC call has its caller's.
[[nodiscard]] bool has_own_time_limit(const Route& route);

class GrpcCall {
 public:
  /// A call that is still sending, or still being answered, after this long is a stream.
  static constexpr Duration stream_after = std::chrono::seconds{1};

  /// How a call counts in its route's statistics.
  struct Ending {
    /// Unset for a success.
    std::optional<Error> error{};
    bool answered = true;
    TimePoint at{};
  };

  GrpcCall(engine::Call& call, const Route& route, const Upload& upload, TimePoint callers_deadline,
           TimePoint now)
      : call_(call),
        route_(route),
        upload_(upload),
        callers_deadline_(callers_deadline),
        began_(now) {}

  /// The time that the upstream is told, for an attempt to which the engine gave `planned`.
  [[nodiscard]] Duration time_for(Duration planned, TimePoint now) const;

  /// Tells the engine when the upload turns out to be a stream. Returns when to look again.
  [[nodiscard]] TimePoint watch_upload(const UpstreamRequest* request, TimePoint now);
  /// For an attempt whose time with the engine is up. If the upstream was told more, the attempt
  /// gets that, as a stream.
  void outlast_deadline(const UpstreamRequest& request, TimePoint now);

  /// The attempt's response has begun, so no other attempt can take its place.
  void commit(engine::AttemptId attempt, TimePoint now);
  void note_message() { has_messages_ = true; }
  [[nodiscard]] bool has_messages() const { return has_messages_; }

  /// When the engine is to hear that a committed attempt is a success, if it has not ended by then.
  /// A breaker and an ejected replica cannot wait for a stream's end.
  [[nodiscard]] TimePoint proven_at() const;
  void prove(TimePoint now);

  /// Ends a committed attempt. Unset if there is none.
  [[nodiscard]] std::optional<Ending> end(Verdict verdict, TimePoint now);

  [[nodiscard]] static bool timed_out(const UpstreamRequest& request, TimePoint now);

 private:
  engine::Call& call_;
  const Route& route_;
  const Upload& upload_;
  TimePoint callers_deadline_;
  TimePoint began_;
  /// The engine treats the call as a stream.
  bool streams_ = false;
  std::optional<engine::AttemptId> committed_;
  TimePoint committed_at_{};
  bool has_messages_ = false;
  bool proven_ = false;
};

}  // namespace seawall::proxy
