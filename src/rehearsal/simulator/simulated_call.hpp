// Carries a call in virtual time: through the engine if it has a proxy, or else straight.
#pragma once

#include <array>
#include <bitset>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "guard/call.hpp"
#include "rehearsal/model/client_call.hpp"

namespace seawall::rehearsal::simulator {

class SimulatedAttempt;
class SimulatedRoute;
class Simulation;

/// Through a proxy, each of the caller's own attempts is one `engine::Call`.
class SimulatedCall final : public ClientCall, private engine::WakerSource, private engine::Waker {
 public:
  explicit SimulatedCall(Simulation& simulation);

  /// Releases the engine's call, which may wake other calls. For the end of a run.
  void shut_down() { call_.reset(); }

  void on_reply(engine::AttemptId id, const CallReply& reply);
  void on_reply_lost(engine::AttemptId id) { in_flight_[id] = nullptr; }

 private:
  void send_attempt() override;
  void resume() override;
  void cancel_attempt() override;
  void recycle() override;

  std::shared_ptr<engine::Waker> waker() override;
  void wake() noexcept override;

  [[nodiscard]] engine::Request describe();
  /// Round robin chooses the replica if `replica` is unset.
  void send(engine::AttemptId id, const PropagatedContext& context,
            std::optional<std::size_t> replica);
  void abandon(engine::AttemptId id);
  /// For the attempts that are about to be cancelled: all, or only those that time out.
  void keep_slots(bool all);

  Simulation& simulation_;
  SimulatedRoute* route_ = nullptr;
  CallReply last_reply_;
  std::array<SimulatedAttempt*, engine::max_parallel_attempts> in_flight_{};
  /// Those that are sent and unanswered, even if no reply will come.
  std::bitset<engine::max_parallel_attempts> sent_;
  /// The value of the caller's identity header, and the engine's views of it.
  std::string key_;
  std::vector<std::string_view> rate_keys_;
  std::optional<engine::Call> call_;
};

}  // namespace seawall::rehearsal::simulator
