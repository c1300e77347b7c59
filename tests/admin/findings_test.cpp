// What is found, and what is not, in virtual time. page_test.py has the real program's states.
#include "admin/findings/findings.hpp"

#include <gmock/gmock.h>

#include "admin/findings/replicas.hpp"
#include "admin/findings/words.hpp"
#include "guard/traffic_meter.hpp"

namespace seawall::admin::findings {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// An upstream with one route and two operations.
class FindingsTest : public testing::Test {
 protected:
  static constexpr engine::OperationId items = 0;
  static constexpr engine::OperationId polls = 1;

  FindingsTest() {
    upstream.stats.operations = {{.name = "GET /items"}, {.name = "GET /polls"}};
    upstream.operation_names = {{items, "GET /items"}, {polls, "GET /polls"}};
    upstream.replicas = {{.stats = {.address = "app:80"}}};
    tick();
  }

  void answer(engine::OperationId id, int count, Duration latency) {
    OperationStats& operation = upstream.stats.operations[id];
    operation.calls += count;
    operation.successes += count;
    operation.latency = latency;
    for (int each = 0; each < count; ++each) {
      meter_.add_success(0, latency, 1);
    }
  }

  void fail(engine::OperationId id, int count, const Error& error, Duration latency = 1ms) {
    upstream.stats.operations[id].calls += count;
    for (int each = 0; each < count; ++each) {
      meter_.add_error(0, error, error.reason == Reason::failed, latency,
                       {.ended = now_ + each * Duration{1s} / count,
                        .caller = 1,
                        .operation = id,
                        .status = error.server_fault ? 500 : 0});
    }
  }

  void hold(engine::OperationId id, int count) {
    upstream.stats.in_flight += count - upstream.stats.operations[id].in_flight;
    upstream.stats.operations[id].in_flight = count;
  }

  void tick() {
    now_ += 1s;
    Snapshot snapshot{.at = now_, .proxy = true, .upstreams = {upstream}};
    meter_.read_into(snapshot.upstreams.front().routes[{"8080", "/"}]);
    history_.add(std::move(snapshot));
  }

  void run(int seconds, auto each_second) {
    for (int second = 0; second < seconds; ++second) {
      each_second();
      tick();
    }
  }

  /// The upstream's, each as "SEVERITY CAUSE OPERATION...".
  [[nodiscard]] std::vector<std::string> found() const {
    std::vector<std::string> lines;
    for (const Finding& finding : findings_in(history_)) {
      if (!finding.upstream.empty()) {
        lines.emplace_back(name_of(finding.severity)).append(" ").append(finding.cause);
        for (const std::string& operation : finding.operations) {
          lines.back() += " " + operation;
        }
      }
    }
    return lines;
  }

  [[nodiscard]] Finding worst() const { return findings_in(history_).at(0); }

  [[nodiscard]] std::string_view replica_state() const {
    const UpstreamSnapshot& latest = history_.latest().upstreams.front();
    return name_of(state_of(latest.replicas.front(), {latest, history_.of("app"), now_}));
  }

  static inline const Error status_500{.outcome = Outcome::permanent, .server_fault = true};
  UpstreamSnapshot upstream{.name = "app"};

 private:
  engine::TrafficMeter meter_;
  History history_;
  TimePoint now_{};
};

TEST_F(FindingsTest, LongPollsAreNoHangAndHideNone) {
  hold(polls, 100);
  answer(polls, 3, 30s);
  run(60, [&] { answer(items, 100, 10ms); });
  EXPECT_THAT(found(), IsEmpty());
  hold(items, 20);
  run(6, [] {});
  EXPECT_THAT(found(), ElementsAre("critical stalled GET /items"));
}

TEST_F(FindingsTest, LongPollsThatPileUpAfterAStartRaiseNoAlarm) {
  // Two begin each second. Some are answered at once, and most after 25 s.
  for (int second = 1; second <= 300; ++second) {
    answer(items, 100, 10ms);
    hold(polls, 2 * std::min(second, 25));
    if (second > 25) {
      answer(polls, 2, 25s);
    } else if (second > 10 && second % 3 == 0) {
      answer(polls, 1, 100ms);
    }
    tick();
    ASSERT_THAT(found(), testing::Each("notice waiting GET /polls")) << second;
  }
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AnOperationThatNeverAnswersIsHungOnceItOutlastsALongPoll) {
  hold(polls, 50);
  run(60, [&] { answer(items, 100, 10ms); });
  EXPECT_THAT(found(), ElementsAre("notice waiting GET /polls"));
  run(62, [&] { answer(items, 100, 10ms); });
  EXPECT_THAT(found(), ElementsAre("critical stalled GET /polls"));
}

TEST_F(FindingsTest, AnUpstreamThatIsSilentFromTheStartIsHung) {
  hold(items, 50);
  run(6, [] {});
  EXPECT_THAT(found(), ElementsAre("critical stalled GET /items"));
}

TEST_F(FindingsTest, OneQuickAnswerIsNotWhatIsUsual) {
  run(1, [&] { answer(polls, 1, 100ms); });
  run(10, [&] { answer(polls, 1, 20s); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AReplicaOnWhichEveryCallerGivesUpIsFailing) {
  run(5, [&] { answer(items, 10, 10ms); });
  run(5, [&] { fail(items, 10, {.reason = Reason::cancelled}, 1ms); });
  EXPECT_EQ(replica_state(), "unknown");
  run(5, [&] { fail(items, 10, {.reason = Reason::cancelled}, 10s); });
  EXPECT_EQ(replica_state(), "failing");
  EXPECT_TRUE(worst().outage);
}

TEST_F(FindingsTest, ALimitThatRefusesNothingIsNotCalledAnOverload) {
  upstream.stats.under_pressure = true;
  upstream.stats.operations[items].limit = 45;
  run(5, [&] { answer(items, 10, 2s); });
  EXPECT_EQ(worst().summary, "Concurrency is limited, and nothing is refused");
  run(5, [&] { fail(items, 10, {.reason = Reason::shed}); });
  EXPECT_EQ(worst().summary, "Overloaded");
  EXPECT_EQ(worst().evidence.at(0), "Seawall refused 50 of its 50 requests in the last 5 s.");
}

TEST_F(FindingsTest, RequestsStuckAmongOthersThatAreAnsweredAreAHangUntilTheyEnd) {
  run(3, [&] { answer(items, 1000, 10ms); });
  hold(items, 500);
  run(60, [&] { answer(items, 1000, 10ms); });
  EXPECT_THAT(found(), ElementsAre("critical stalled GET /items"));
  hold(items, 10);
  run(1, [&] { answer(items, 1000, 10ms); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, QuietStreamsAreNoHang) {
  answer(polls, 50, 1ms);
  upstream.stats.in_flight = 50;
  run(20, [] {});
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AShortPauseIsNoSlowdown) {
  run(10, [&] { answer(items, 100, 10ms); });
  run(2, [&] { answer(items, 100, 900ms); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, ASlowdownIsStillStatedLongAfterTheChartsHaveForgottenIt) {
  run(10, [&] { answer(items, 1, 10ms); });
  run(1000, [&] { answer(items, 1, 4s); });
  EXPECT_THAT(found(), ElementsAre("critical slow GET /items"));
  run(1, [&] { answer(items, 1, 10ms); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AChangeInTheMixOfOperationsIsNoSlowdown) {
  run(10, [&] { answer(items, 100, 10ms); });
  run(10, [&] { answer(polls, 100, 4s); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AFewFailuresAreANoticeUnlessTheyAreAllOfAnOperation) {
  run(5, [&] {
    answer(items, 1000, 10ms);
    fail(items, 2, status_500);
  });
  EXPECT_THAT(found(), ElementsAre("notice server_error GET /items"));
  run(5, [&] {
    answer(items, 1000, 10ms);
    fail(polls, 2, status_500);
  });
  EXPECT_THAT(found(), ElementsAre("warning server_error GET /polls"));
}

TEST_F(FindingsTest, AnOperationWithMany404sIsNotBlamedForAnothers500s) {
  run(5, [&] {
    fail(items, 50, {.outcome = Outcome::permanent});
    fail(polls, 10, status_500);
  });
  EXPECT_THAT(found(), ElementsAre("critical server_error GET /polls"));
}

TEST_F(FindingsTest, FailuresOfSeveralOperationsNameNone) {
  run(3, [&] { fail(items, 10, status_500); });
  run(2, [&] { fail(polls, 10, status_500); });
  EXPECT_THAT(found(), ElementsAre("critical server_error"));
}

TEST_F(FindingsTest, AnUpstreamThatWasDownIsSoUntilItAnswers) {
  run(1, [&] { fail(items, 1, {.outcome = Outcome::not_sent}); });
  EXPECT_THAT(found(), ElementsAre("critical unreachable"));
  run(600, [] {});
  EXPECT_THAT(found(), ElementsAre("warning unreachable"));
  run(1, [&] { answer(items, 1, 10ms); });
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, AReplicaThatWasNeverTriedIsNotCalledDown) {
  run(1, [&] { fail(items, 1, {.outcome = Outcome::not_sent}); });
  run(60, [] {});
  upstream.replicas.front().stats.address = "new:80";
  tick();
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, ABreakerThatOnlyWaitsForAProbeNeedsNoAttention) {
  upstream.stats.operations[polls].breaker = BreakerState::open;
  tick();
  EXPECT_THAT(found(), ElementsAre("warning breaker_open GET /polls"));
  upstream.stats.operations[polls].breaker = BreakerState::half_open;
  tick();
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(FindingsTest, CallersWhoLeaveAreJudgedByTheirOwnOperationsLatency) {
  run(5, [&] {
    answer(items, 20, 10ms);
    answer(polls, 20, 5s);
    fail(polls, 10, {.reason = Reason::cancelled}, 3s);
  });
  EXPECT_THAT(found(), ElementsAre("warning hung_up GET /polls"));
  run(5, [&] { fail(items, 10, {.reason = Reason::cancelled}, 500ms); });
  EXPECT_THAT(found(), ElementsAre("critical abandoned GET /items"));
}

TEST(Words, RoundNoShareToNoneOrAll) {
  EXPECT_EQ(words::percent(0.0002), "under 0.1%");
  EXPECT_EQ(words::percent(0.0035), "0.35%");
  EXPECT_EQ(words::percent(0.999), "over 99%");
  EXPECT_EQ(words::percent(1), "100%");
}

}  // namespace
}  // namespace seawall::admin::findings
