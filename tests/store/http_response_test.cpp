#include <stdexcept>
#include <string>
#include <utility>

#include <gmock/gmock.h>

#include <seawall/guard.hpp>
#include <seawall/store.hpp>

namespace seawall::store {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

class KeyedResponse : public testing::Test {
 protected:
  HttpResponse respond(const IdempotencyKey& key, std::function<Finding()> perform = pay) const {
    return http_response_to(run_once(store, key, {.perform = std::move(perform)}));
  }

  static Finding pay() { return Finding::happened("paid"); }

  static void expect_problem(const HttpResponse& response, int status, const std::string& reason) {
    EXPECT_EQ(response.status, status);
    EXPECT_THAT(response.body, HasSubstr(R"("reason":")" + reason + '"'));
    EXPECT_THAT(response.headers, Contains(Pair("Seawall-Outcome", "unknown")));
  }

  MemoryStore store;
};

TEST_F(KeyedResponse, ARepeatGetsTheResultMarkedAsAReplay) {
  const HttpResponse first = respond({.id = "a"});
  EXPECT_EQ(first.status, 200);
  EXPECT_EQ(first.body, "paid");
  EXPECT_TRUE(first.headers.empty());
  const HttpResponse repeat = respond({.id = "a"});
  EXPECT_EQ(repeat.body, "paid");
  EXPECT_THAT(repeat.headers, Contains(Pair("Idempotent-Replayed", "true")));
}

TEST_F(KeyedResponse, AKeyThatIsBadBusyOrUsedIsTheClientsMistake) {
  expect_problem(respond({}), 400, "idempotency_key_invalid");
  expect_problem(respond({.id = std::string(256, 'a')}), 400, "idempotency_key_invalid");
  respond({.id = "a"}, [&] {
    expect_problem(respond({.id = "a"}), 409, "idempotency_key_in_flight");
    return pay();
  });
  expect_problem(respond({.id = "a", .fingerprint = "other"}), 422, "idempotency_key_reused");
}

TEST_F(KeyedResponse, AFailedCallIsToldAsItselfAndItsRepeatAsUnknown) {
  const Guard bank;
  const auto charge = [&] { return bank.call([] { throw std::runtime_error{"lost"}; }); };
  expect_problem(respond({.id = "a"}, charge), 502, "failed");
  expect_problem(respond({.id = "a"}), 409, "idempotency_outcome_unknown");
  expect_problem(respond({.id = "b"}, Finding::did_not_happen), 503, "failed");
}

TEST_F(KeyedResponse, AStoresFailureIsTheServersAndKeepsItsMessageFromTheClient) {
  const HttpResponse down = http_response_to(Failure{Cause::unknown, "db.internal"});
  expect_problem(down, 503, "store_unavailable");
  EXPECT_THAT(down.body, testing::Not(HasSubstr("db.internal")));
  expect_problem(respond({.id = "a"}, nullptr), 500, "store_refused");
}

}  // namespace
}  // namespace seawall::store
