#include <string>

#include <gtest/gtest.h>

#include "guard/scene.hpp"

namespace seawall::engine {
namespace {

/// Each line starts with the milliseconds since the call began.
class Transcriber final : public CallObserver {
 public:
  explicit Transcriber(Lines& lines) : lines_(lines) {}

  void call_started(const CallStart& call) override {
    began_ = call.at;
    write(call.at, "start " + std::string{call.guard} + "/" + std::string{call.operation});
  }
  std::string_view attempt_started(const AttemptStart& attempt) override {
    write(attempt.at, name(attempt.index) + std::string{to_string(attempt.kind)}, attempt.queued);
    return attempt.index == 0 ? "one" : "another";
  }
  void attempt_ended(const AttemptEnd& attempt) override {
    write(attempt.at,
          name(attempt.index)
              .append(attempt.verdict ? to_string(attempt.verdict->outcome) : "cancelled"));
  }
  void call_ended(const CallEnd& call) override {
    std::string line = "end ";
    line += call.error != nullptr ? to_string(call.error->reason) : "success";
    if (call.would_refuse) {
      line.append(", would be ").append(to_string(*call.would_refuse));
    }
    write(call.at, line, call.queued);
  }

 private:
  static std::string name(int index) { return "#" + std::to_string(index) + " "; }

  void write(TimePoint at, const std::string& line, Duration queued = {}) {
    lines_.push_back(std::to_string((at - began_) / 1ms) + " " + line +
                     (queued >= 1ms ? ", queued " + std::to_string(queued / 1ms) : ""));
  }

  Lines& lines_;
  TimePoint began_{};
};

class Observer : public testing::Test {
 protected:
  GuardOptions observed(GuardOptions options) {
    options.name = "stock";
    options.on_call = [this] { return std::make_shared<Transcriber>(calls.emplace_back()); };
    return options;
  }

  std::deque<Lines> calls;
};

TEST_F(Observer, HearsOfEachAttemptAndABackoffIsNotQueueing) {
  Scene scene{observed({.retry = {.base = 1ns}})};
  const Answer later = ends({.outcome = Outcome::transient, .retry_after = 100ms}, 5ms);
  const Caller& caller =
      scene.call(in_turn({later, ok(10ms)}), repeatable, &scene.add_route({.name = "reserve"}));
  ASSERT_EQ(calls.at(0).size(), 6);
  EXPECT_EQ(Lines(calls[0].begin(), calls[0].begin() + 3),
            (Lines{"0 start stock/reserve", "0 #0 first", "5 #0 transient"}));
  EXPECT_TRUE(calls[0][3].ends_with(" #1 retry")) << calls[0][3];
  EXPECT_TRUE(calls[0][5].ends_with(" end success")) << calls[0][5];
  EXPECT_EQ(caller.sent.at(0).traceparent, "one");
  EXPECT_EQ(caller.sent.at(1).traceparent, "another");
}

TEST_F(Observer, AHedgeThatLosesIsCancelledBeforeTheCallEnds) {
  Scene scene{observed({.hedge = {.after = 50ms}})};
  scene.call(in_turn({silence, ok(10ms)}), repeatable);
  EXPECT_EQ(calls.at(0), (Lines{"0 start stock/", "0 #0 first", "50 #1 hedge", "60 #1 success",
                                "60 #0 cancelled", "60 end success"}));
}

TEST_F(Observer, IsToldTheWaitForASlotWhetherOrNotOneCame) {
  Scene scene{observed({.concurrency = {.limit = 1, .max_wait = 40ms}})};
  scene.start(always(ok(30ms)));
  scene.start(always(ok(100ms)));
  scene.run_for(35ms);
  scene.start(always(ok()));
  scene.run_for(1s);
  EXPECT_EQ(calls.at(1), (Lines{"0 start stock/", "30 #0 first, queued 30", "130 #0 success",
                                "130 end success, queued 30"}));
  EXPECT_EQ(calls.at(2), (Lines{"0 start stock/", "40 end bulkhead_full, queued 40"}));
}

TEST_F(Observer, IsToldWhatObserveModeLetPass) {
  Scene scene{observed({.breaker = {.force = BreakerForce::open}, .observe = true})};
  scene.call(always(ok()));
  EXPECT_EQ(calls.at(0).back(), "0 end success, would be breaker_open");
}

TEST_F(Observer, AnAttemptOnAStaleConnectionFailedAndWasNotCancelled) {
  Scene scene{observed({})};
  const Answer stale{.report = {.verdict = {Outcome::not_sent}, .stale_connection = true}};
  scene.call(in_turn({stale, ok()}));
  EXPECT_EQ(calls.at(0), (Lines{"0 start stock/", "0 #0 first", "0 #0 not_sent", "0 #1 resend",
                                "0 #1 success", "0 end success"}));
}

TEST_F(Observer, ACallThatIsDestroyedStillEnds) {
  Scene scene{observed({})};
  scene.start(always(silence)).vanish();
  EXPECT_EQ(calls.at(0),
            (Lines{"0 start stock/", "0 #0 first", "0 #0 cancelled", "0 end cancelled"}));
}

}  // namespace
}  // namespace seawall::engine
