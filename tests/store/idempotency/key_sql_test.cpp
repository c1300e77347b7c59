// Many steps in one batch.
#include "store/idempotency/key_sql.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include "store/backend.hpp"
#include "store/servers/application.hpp"
#include "store/servers/databases.hpp"
#include "store/servers/link.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Kind = ClaimResult::Kind;

Claim batch_claim(std::string key, Duration keep = 1h) {
  return {.key = {std::move(key)}, .keep = keep, .finish_within = 1h, .reconciles = true};
}

Settlement ending(const Claim& claim, Finding finding) {
  return {claim.key, claim.attempt, std::move(finding), claim.fingerprint};
}

std::vector<ClaimResult> commit_steps(Backend& backend, const std::vector<KeyStep>& steps) {
  std::vector<const KeyStep*> batch(steps.size());
  std::ranges::transform(steps, batch.begin(), [](const KeyStep& step) { return &step; });
  const TimePoint deadline = deadline_in(30s);
  const auto take = [&](Sql& sql) { return take_steps(sql, batch, deadline); };
  return backend.transact(key_schema, deadline, take).value();
}

/// What became of each claim among `steps`.
std::vector<Kind> claim_kinds(Backend& backend, const std::vector<KeyStep>& steps) {
  const auto results = commit_steps(backend, steps);
  std::vector<Kind> kinds;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (std::holds_alternative<Claim>(steps[i])) {
      kinds.push_back(results[i].kind);
    }
  }
  return kinds;
}

class KeyBatches : public testing::TestWithParam<Engine> {
 protected:
  Folder folder;
  Backend backend{{.url = fresh_url(GetParam(), folder)}};
};

INSTANTIATE_TEST_SUITE_P(, KeyBatches, testing::Values(Engine::sqlite, Engine::postgres),
                         [](const auto& test) { return std::string{to_string(test.param)}; });

TEST_P(KeyBatches, OneOfSeveralClaimsGetsAKeyThatIsNewFreedExpiredWithdrawnOrUnknown) {
  const Claim freed = batch_claim("freed");
  const Claim expired = batch_claim("expired", 0s);
  const Claim withdrawn = batch_claim("withdrawn");
  const Claim lost = batch_claim("lost");
  commit_steps(backend, {freed, expired, withdrawn, lost});
  const std::vector<std::pair<KeyStep, Kind>> cases{
      {Withdrawal{batch_claim("new")}, Kind::claimed},
      {ending(freed, Finding::did_not_happen()), Kind::claimed},
      {ending(expired, Finding::happened("old")), Kind::claimed},
      {Withdrawal{withdrawn}, Kind::claimed},
      {ending(lost, Finding::unknown()), Kind::taken_over}};
  for (const auto& [first, winner] : cases) {
    const std::string& key = key_of(first).id;
    EXPECT_THAT(claim_kinds(backend, {first, batch_claim(key), batch_claim(key), batch_claim(key)}),
                UnorderedElementsAre(winner, Kind::in_flight, Kind::in_flight))
        << key;
  }
}

TEST_P(KeyBatches, AClaimThatIsRepeatedBesideItsOwnWithdrawalHoldsItsKey) {
  const Claim claim = batch_claim("k");
  EXPECT_THAT(claim_kinds(backend, {Withdrawal{claim}, claim}), ElementsAre(Kind::claimed));
  EXPECT_THAT(claim_kinds(backend, {batch_claim("k")}), ElementsAre(Kind::in_flight));
}

TEST_P(KeyBatches, ALateResultIsKeptThoughItsSuccessorFreesTheKeyInTheSameBatch) {
  const Claim first = batch_claim("k");
  const Claim second = batch_claim("k");
  commit_steps(backend, {first});
  const ClaimResult taken =
      commit_steps(backend, {ending(first, Finding::unknown()), second}).back();
  EXPECT_EQ(taken.kind, Kind::taken_over);
  EXPECT_TRUE(taken.may_still_run);
  EXPECT_EQ(commit_steps(backend, {ending(second, Finding::did_not_happen()),
                                   ending(first, Finding::happened("paid")), batch_claim("k")})
                .back()
                .result,
            "paid");
}

TEST_P(KeyBatches, KeysScopesAndResultsAreAnyBytes) {
  const std::string awkward{"\0\xff'\"{,}\\$1/*", 12};
  Claim one = batch_claim(awkward);
  Claim other = batch_claim(awkward);
  other.key.scope = awkward;
  EXPECT_THAT(claim_kinds(backend, {one, other}), Each(Kind::claimed));
  commit_steps(backend,
               {ending(one, Finding::happened("")), ending(other, Finding::happened(awkward))});
  const auto repeats = commit_steps(backend, {one, other});
  EXPECT_EQ(repeats[0].kind, Kind::done);
  EXPECT_EQ(repeats[0].result, "");
  EXPECT_EQ(repeats[1].result, awkward);
}

TEST(KeyBatchesOnPostgres, TakeAFixedNumberOfRoundTripsHoweverLargeTheyAre) {
  Link link{PostgresServer::shared().port()};
  Backend backend{{.url = PostgresServer::shared().fresh_url(link.port())}};
  commit_steps(backend, {});
  // The server ends each of its turns with ReadyForQuery.
  const auto round_trips = [&](const std::vector<KeyStep>& steps) {
    link.count_in_replies(std::string{"Z\0\0\0\5", 5});
    commit_steps(backend, steps);
    return link.counted();
  };
  std::vector<KeyStep> claims;
  std::vector<KeyStep> mixed;
  for (int i = 0; i < 60; ++i) {
    const Claim claim = batch_claim(std::to_string(i), i % 2 == 0 ? 0s : 1h);
    const std::array findings{Finding::happened("paid"), Finding::unknown(),
                              Finding::did_not_happen()};
    claims.emplace_back(claim);
    mixed.insert(mixed.end(), {ending(claim, findings.at(i % 3)), batch_claim(claim.key.id),
                               Withdrawal{batch_claim("other " + claim.key.id)}});
  }
  EXPECT_EQ(round_trips(claims), 3);
  EXPECT_EQ(round_trips(mixed), 5);
}

TEST(KeyBatchesOnPostgres, WritersThatClaimTheSameKeysInAnyOrderGetEachOnce) {
  const std::string url = PostgresServer::shared().fresh_url();
  constexpr int rounds = 10;
  constexpr int keys = 50;
  std::atomic<int> claimed = 0;
  const auto write = [&](bool backwards) {
    Backend backend{{.url = url}};
    std::vector<KeyStep> steps;
    for (int round = 0; round < rounds; ++round) {
      for (int key = 0; key < keys; ++key) {
        steps.emplace_back(
            batch_claim(std::to_string(round * keys + (backwards ? keys - 1 - key : key))));
      }
      const auto results = commit_steps(backend, steps);
      std::vector<KeyStep> settlements;
      for (std::size_t i = 0; i < steps.size(); ++i) {
        if (results[i].kind == Kind::claimed) {
          ++claimed;
          settlements.emplace_back(ending(std::get<Claim>(steps[i]), Finding::happened("paid")));
        }
      }
      steps = std::move(settlements);
    }
  };
  {
    const std::jthread one{write, false};
    const std::jthread other{write, true};
  }
  EXPECT_EQ(claimed, rounds * keys);
}

}  // namespace
}  // namespace seawall::store
