#include "store/idempotency/key_batch_writer.hpp"

#include <future>

#include <gmock/gmock.h>

#include "store/backend.hpp"
#include "store/idempotency/key_listing.hpp"
#include "store/servers/application.hpp"
#include "store/servers/databases.hpp"
#include "store/servers/link.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;
using Kind = ClaimResult::Kind;

Claim claim_on(std::string key) {
  return {.key = {std::move(key)}, .fingerprint = "pay 5 EUR", .keep = 1h, .finish_within = 1h};
}

/// A writer whose calls wait for their answers.
struct BlockingWriter {
  explicit BlockingWriter(const std::string& url, Duration timeout = 30s)
      : writer(Store{{.url = url, .timeout = timeout}}, [](const Answer<void>&) {}) {}

  std::future<Answer<ClaimResult>> begin(const Claim& claim) {
    const auto answer = std::make_shared<std::promise<Answer<ClaimResult>>>();
    writer.claim(claim, TimePoint::max(),
                 [answer](Answer<ClaimResult> result) { answer->set_value(std::move(result)); });
    return answer->get_future();
  }

  Answer<ClaimResult> claim(const Claim& claim) { return begin(claim).get(); }

  /// Repeats a claim until the store answers it.
  ClaimResult insist(const Claim& claim) {
    Answer<ClaimResult> result = Failure{};
    (void)eventually([&] { return (result = this->claim(claim)).ok(); });
    return result.value();
  }

  void settle(const Claim& claim, Finding finding) {
    const auto tried = std::make_shared<std::promise<void>>();
    writer.settle({claim.key, claim.attempt, std::move(finding)}, [tried] { tried->set_value(); });
    tried->get_future().wait();
  }

  KeyBatchWriter writer;
};

class KeptKeys : public testing::TestWithParam<Engine> {
 protected:
  Folder folder;
  std::string url = fresh_url(GetParam(), folder);
  BlockingWriter writer{url};
};

INSTANTIATE_TEST_SUITE_P(, KeptKeys, testing::Values(Engine::sqlite, Engine::postgres),
                         [](const auto& test) { return std::string{to_string(test.param)}; });

TEST_P(KeptKeys, AResultThatComesAfterFinishWithinStillSettlesItsKey) {
  Claim first = claim_on("k");
  first.finish_within = 0s;
  ASSERT_EQ(writer.claim(first)->kind, Kind::claimed);
  EXPECT_EQ(writer.claim(claim_on("k"))->kind, Kind::unknown);
  writer.settle(first, Finding::happened("paid"));
  EXPECT_EQ(writer.claim(claim_on("k"))->result, "paid");
}

TEST_P(KeptKeys, ALateResultSettlesAKeyThatWasTakenOverButNotOneThatWasFreedAndClaimedAnew) {
  Claim first = claim_on("k");
  first.finish_within = 0s;
  Claim second = claim_on("k");
  second.reconciles = true;
  ASSERT_EQ(writer.claim(first)->kind, Kind::claimed);
  ASSERT_EQ(writer.claim(second)->kind, Kind::taken_over);
  writer.settle(first, Finding::happened("paid"));
  writer.settle(second, Finding::unknown());
  EXPECT_EQ(writer.claim(claim_on("k"))->result, "paid");

  const Claim freed = claim_on("other");
  ASSERT_EQ(writer.claim(freed)->kind, Kind::claimed);
  Application{url}.run("DELETE FROM seawall_keys");
  ASSERT_EQ(writer.claim(claim_on("other"))->kind, Kind::claimed);
  writer.settle(freed, Finding::happened("paid"));
  EXPECT_EQ(writer.claim(claim_on("other"))->kind, Kind::in_flight);
}

TEST_P(KeptKeys, EachClaimInALargeBatchGetsItsOwnAnswer) {
  Backend backend{{.url = url}};
  std::vector<KeyStep> steps;
  const auto result_of = [](int i) { return std::to_string(i) + std::string(20'000, '.'); };
  for (int i = 0; i < 100; ++i) {
    const Claim claim = claim_on(std::to_string(i));
    Claim other = claim_on(claim.key.id);
    other.fingerprint = "pay " + claim.key.id;
    steps.insert(steps.end(),
                 {claim, Settlement{claim.key, claim.attempt, Finding::happened(result_of(i))},
                  claim_on(claim.key.id), other});
  }
  std::vector<const KeyStep*> batch(steps.size());
  std::ranges::transform(steps, batch.begin(), [](const KeyStep& step) { return &step; });
  std::vector<ClaimResult> results;
  const auto take = [&](Sql& sql) {
    results = take_steps(sql, batch, deadline_in(30s)).value();
    return Answer<void>{};
  };
  backend.transact(key_schema, deadline_in(30s), take).value();
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(results.at(4 * i).kind, Kind::claimed);
    EXPECT_TRUE(results.at(4 * i + 2).result == result_of(i));
    EXPECT_EQ(results.at(4 * i + 3).kind, Kind::mismatch);
    EXPECT_EQ(results.at(4 * i + 3).fingerprint, "pay 5 EUR");
  }
}

TEST_P(KeptKeys, AClaimThatNobodyWaitsForNeverReachesTheStore) {
  std::promise<Kind> kind;
  writer.writer.claim(claim_on("k"), now(),
                      [&](const Answer<ClaimResult>& result) { kind.set_value(result->kind); });
  EXPECT_EQ(kind.get_future().get(), Kind::shed);
  EXPECT_EQ(writer.claim(claim_on("k"))->kind, Kind::claimed);
  EXPECT_THAT(writer.writer.stop(), testing::ElementsAre(KeyName{"k"}));
}

TEST(KeptKeysOnPostgres, AWithdrawalWaitsForAClaimThatIsStillBeingCommitted) {
  const std::string url = PostgresServer::shared().fresh_url();
  Backend backend{{.url = url}};
  const Claim claim = claim_on("k");
  const auto withdraw = [&] {
    const TimePoint deadline = deadline_in(30s);
    return backend.transact(key_schema, deadline,
                            [&](Sql& sql) { return withdraw_claim(sql, claim, deadline); });
  };
  std::future<Answer<void>> withdrawn;
  const auto claim_slowly = [&](Sql& sql) {
    EXPECT_EQ(claim_key(sql, claim, deadline_in(30s))->kind, Kind::claimed);
    withdrawn = std::async(std::launch::async, withdraw);
    EXPECT_TRUE(eventually([&] {
      return Application{url}.run("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1";
    }));
    return Answer<void>{};
  };
  backend.transact(key_schema, deadline_in(30s), claim_slowly).value();
  EXPECT_TRUE(withdrawn.get());
  EXPECT_EQ(Application{url}.run("SELECT count(*) FROM seawall_keys"), "0");
}

TEST(KeptKeysOnPostgres, BothTransactionsOfADeadlockCommit) {
  const std::string url = PostgresServer::shared().fresh_url();
  Backend backend{{.url = url, .connections = 2}};
  std::atomic<int> runs = 0;
  const auto claim_both = [&](const std::string& first, const std::string& second) {
    const TimePoint deadline = deadline_in(30s);
    return backend.transact(key_schema, deadline, [&](Sql& sql) {
      auto claimed = claim_key(sql, claim_on(first), deadline);
      ++runs;
      EXPECT_TRUE(eventually([&] { return runs >= 2; }));
      return claimed ? claim_key(sql, claim_on(second), deadline) : claimed;
    });
  };
  auto forwards = std::async(std::launch::async, claim_both, "a", "b");
  const Kind backwards = claim_both("b", "a").value().kind;
  EXPECT_THAT((std::array{forwards.get().value().kind, backwards}),
              testing::UnorderedElementsAre(Kind::claimed, Kind::in_flight));
  EXPECT_GE(runs, 3);
}

/// The parameter says whether PgBouncer stands in front of the server.
class StalledCommits : public testing::TestWithParam<bool> {
 protected:
  static PostgresServer& server() {
    static PostgresServer own;
    return own;
  }

  ~StalledCommits() override { server().resume_commits(); }

  [[nodiscard]] int backends(const std::string& condition = "true") const {
    return std::stoi(
        server().run("SELECT count(*) FROM pg_stat_activity WHERE backend_type = "
                     "'client backend' AND datname = '" +
                     database + "' AND " + condition));
  }
  [[nodiscard]] int stalled_backends() const { return backends("wait_event = 'SyncRep'"); }

  std::string database = server().fresh_database();
  PgBouncer pooler{server().port(), database};
  Link link{GetParam() ? pooler.port() : server().port()};
  std::string url = PostgresServer::url(link.port(), database);
};

INSTANTIATE_TEST_SUITE_P(, StalledCommits, testing::Bool(),
                         [](const auto& test) { return test.param ? "pooled" : "direct"; });

TEST_P(StalledCommits, LeaveNoKeyUnknownAndOnlyOneBackendWaiting) {
  BlockingWriter writer{url, 300ms};
  const Claim begun = claim_on("begun");
  ASSERT_EQ(writer.insist(begun).kind, Kind::claimed);
  server().stall_commits();
  for (const char* key : {"a", "b", "c"}) {
    EXPECT_EQ(writer.claim(claim_on(key)).error().cause, Cause::unavailable);
  }
  writer.settle(begun, Finding::happened("paid"));
  EXPECT_EQ(stalled_backends(), 1);
  EXPECT_FALSE(writer.writer.idle());

  server().resume_commits();
  EXPECT_TRUE(eventually([&] { return writer.writer.idle(); }));
  EXPECT_EQ(writer.insist(claim_on("begun")).result, "paid");
  for (const char* key : {"a", "b", "c"}) {
    EXPECT_EQ(writer.insist(claim_on(key)).kind, Kind::claimed) << key;
  }
}

TEST_P(StalledCommits, LeaveNoKeyOfTheLibraryUnknownOnceTheStoreIsUsedAgain) {
  const Store store{{.url = url, .timeout = 200ms}};
  int performed = 0;
  const auto pay = [&](const char* key) {
    const auto once = run_once(store, {.id = key}, {[&] {
                                 ++performed;
                                 return Finding::happened("paid");
                               }});
    return once.ok() && once->done();
  };
  ASSERT_TRUE(eventually([&] { return pay("first"); }));
  server().stall_commits();
  EXPECT_FALSE(pay("k"));
  server().resume_commits();
  EXPECT_TRUE(eventually([&] { return pay("k"); }));
  EXPECT_EQ(performed, 2);
}

TEST_P(StalledCommits, WhoseConnectionIsLostAreWithdrawnOnceTheyHaveEnded) {
  BlockingWriter writer{url, 500ms};
  ASSERT_EQ(writer.insist(claim_on("first")).kind, Kind::claimed);
  server().stall_commits();
  auto lost = writer.begin(claim_on("k"));
  ASSERT_TRUE(eventually([&] { return stalled_backends() == 1; }));
  link.cut();
  EXPECT_FALSE(lost.get());
  link.mend();
  EXPECT_FALSE(writer.claim(claim_on("meanwhile")));
  EXPECT_FALSE(writer.claim(claim_on("meanwhile")));
  EXPECT_EQ(stalled_backends(), 1);

  server().resume_commits();
  EXPECT_EQ(writer.insist(claim_on("k")).kind, Kind::claimed);
}

TEST_P(StalledCommits, OfManyThreadsHoldNoMoreBackendsThanTheStoreHasConnections) {
  Backend backend{{.url = url, .connections = 2}};
  const auto claim = [&](Duration timeout) {
    const TimePoint deadline = deadline_in(timeout);
    return backend.transact(key_schema, deadline, [&](Sql& sql) {
      const auto result = claim_key(sql, claim_on(std::to_string(random_id())), deadline);
      return result ? Answer<void>{} : result.error();
    });
  };
  claim(30s).value();
  server().stall_commits();
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread{[&] {
      for (int i = 0; i < 4; ++i) {
        EXPECT_FALSE(claim(200ms));
      }
    }};
  }
  callers.clear();
  EXPECT_LE(stalled_backends(), 2);
  server().resume_commits();
  EXPECT_TRUE(claim(30s));
}

/// Lets another connection write before each statement.
class InterleavedSql final : public Sql {
 public:
  InterleavedSql(Sql& sql, std::function<void()> write) : sql_(sql), write_(std::move(write)) {}

  [[nodiscard]] Engine engine() const noexcept override { return sql_.engine(); }
  [[nodiscard]] bool in_transaction() const noexcept override { return sql_.in_transaction(); }
  [[nodiscard]] bool usable() noexcept override { return sql_.usable(); }
  [[nodiscard]] std::string clock() const override { return sql_.clock(); }
  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline) override {
    write_();
    return sql_.execute(statement, parameters, deadline);
  }

 private:
  [[nodiscard]] std::string begin_statement(TimePoint /*deadline*/) const override {
    return "BEGIN";
  }

  Sql& sql_;
  std::function<void()> write_;
};

TEST(KeyListing, LetsWritersInWhileItReadsALargeSqliteFile) {
  const Folder folder;
  const std::string url = fresh_url(Engine::sqlite, folder);
  BlockingWriter writer{url};
  ASSERT_EQ(writer.claim(claim_on("first"))->kind, Kind::claimed);
  Application{url}.run(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000) "
      "INSERT INTO seawall_keys SELECT CAST(i AS BLOB), '', '', '', i, 1, i, 0, 0, 0, "
      "CASE WHEN i % 8000 > 0 THEN 'done' END FROM n");

  int writes = 0;
  std::vector<std::string> listed;
  const auto list = [&](Sql& sql) {
    InterleavedSql shared{
        sql, [&] { EXPECT_TRUE(writer.claim(claim_on('w' + std::to_string(++writes)))); }};
    const auto records = list_keys(shared, {.state = "unknown"}, deadline_in(30s));
    for (const KeyRecord& record : *records) {
      listed.push_back(record.key.id);
    }
    return Answer<void>{};
  };
  Backend{{.url = url}}.with_sql(key_schema, deadline_in(30s), list).value();
  EXPECT_THAT(listed, testing::ElementsAre("40000", "32000", "24000", "16000", "8000"));
  EXPECT_GE(writes, 5);
}

}  // namespace
}  // namespace seawall::store
