#include "policy/identify/path_templates.hpp"

#include <set>
#include <string>

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace seawall::engine {
namespace {

/// A different word for each number.
std::string word_for(std::uint32_t number) {
  std::string word = "w";
  for (; number > 0; number /= 20) {
    word += static_cast<char>('g' + number % 20);
  }
  return word;
}

class Templates : public testing::Test {
 protected:
  using Names = std::set<std::string>;

  OperationId ask(const std::string& target, std::string_view method = "GET", bool grpc = false) {
    const OperationId id = templates.recognize({method, target, grpc}, now += 1ms).operation;
    table[id].count(0, OperationRecord::Calls::begun);
    table[id].count(0, OperationRecord::Calls::succeeded);
    return id;
  }

  OperationId ask_often(const std::string& target) {
    for (int i = 0; i < 30; ++i) {
      ask(target);
    }
    return ask(target);
  }

  std::string name_of(OperationId id) { return *table[id].name(); }
  std::string any_word(std::uint32_t among = 1'000'000) { return word_for(random.below(among)); }

  Names names() {
    Names all;
    for (const OperationId id : table.listed()) {
      all.insert(name_of(id));
    }
    return all;
  }

  TimePoint now{1h};
  Random random{1};
  std::vector<OperationId> assigned;
  OperationTable table{[this](OperationId id) { assigned.push_back(id); }};
  PathTemplates templates{table};
};

TEST_F(Templates, AnOperationKeepsOneIdFromItsFirstRequest) {
  const OperationId first = ask("/api/items/1?q=x");
  EXPECT_NE(ask("/api/search"), first);
  EXPECT_NE(ask("/api/items/1", "PUT"), first);
  EXPECT_EQ(ask_often("/api/items/22/;session=abc"), first);
  EXPECT_EQ(name_of(first), "GET /api/items/{}");
  EXPECT_EQ(name_of(ask("/")), "GET /");
}

TEST_F(Templates, EveryThreadGetsTheSameAnswerHoweverOftenItHasAsked) {
  const Recognized first = templates.recognize({"GET", "/items/7/reviews"}, now, 0);
  for (unsigned i = 0; i < 1'000; ++i) {
    const Recognized same = templates.recognize({"GET", "/items/7/reviews"}, now += 1ms, i % 3);
    EXPECT_EQ(same.operation, first.operation);
    EXPECT_EQ(same.resource, first.resource);
    EXPECT_NE(templates.recognize({"GET", "/items/8/reviews"}, now, i % 3).resource,
              first.resource);
    EXPECT_NE(templates.recognize({"GET", "/items/reviews/7"}, now, i % 3).operation,
              first.operation);
  }
}

TEST_F(Templates, APathThatHasLeftTheTreeIsNotRemembered) {
  const OperationId own = ask_often("/users/" + word_for(0));
  for (std::uint32_t i = 1; i < 80; ++i) {
    ask_often("/users/" + word_for(i));
    now -= 31ms;
  }
  const OperationId shared = ask("/users/" + word_for(0));
  EXPECT_NE(shared, own);
  EXPECT_EQ(name_of(shared), "GET /users/{}");
}

TEST_F(Templates, TheResourceIsTheFirstParameterOrElseTheQuery) {
  const auto resource = [this](std::string_view target) {
    return templates.recognize({"GET", target}, now).resource;
  };
  EXPECT_EQ(resource("/tenants/1/orders/7"), resource("/tenants/1/orders/8?page=2"));
  EXPECT_NE(resource("/tenants/1/orders/7"), resource("/tenants/2/orders/7"));
  EXPECT_NE(resource("/orders?tenant=a"), resource("/orders?tenant=b"));
}

TEST_F(Templates, ASegmentThatWasSeenOnlyAFewTimesShowsInNoName) {
  ask_often("/reset");
  ask("/reset/secret");
  EXPECT_EQ(name_of(ask("/reset/secret")), "GET /reset/{}");
  EXPECT_EQ(names(), Names{"GET /reset"});
}

TEST_F(Templates, NamesBecomeOneParameterWithinTwoDozenRequests) {
  for (int i = 0; i < 24; ++i) {
    ask("/users/" + any_word() + "/orders/7");
  }
  const OperationId orders = ask("/users/alice/orders/8");
  for (int i = 0; i < 5000; ++i) {
    ASSERT_EQ(ask("/users/" + any_word(3000) + "/orders/7"), orders);
  }
  EXPECT_EQ(names(), Names{"GET /users/{}/orders/{}"});
}

TEST_F(Templates, AHundredNamesThatAllRecurBecomeOneParameter) {
  for (int i = 0; i < 30'000; ++i) {
    ask("/users/" + any_word(100));
  }
  EXPECT_TRUE(names().contains("GET /users/{}"));
  for (const std::string& name : names()) {
    EXPECT_TRUE(name.starts_with("GET /users/{")) << name;
  }
}

TEST_F(Templates, NamesThatAreEachBusyForAWhileBecomeOneParameter) {
  for (std::uint32_t user = 0; user < 100; ++user) {
    for (int i = 0; i < 10; ++i) {
      ask("/users/" + word_for(user));
    }
  }
  EXPECT_EQ(names(), Names{"GET /users/{}"});
}

TEST_F(Templates, OneBusyNameAmongManyIsKeptApartButNotShown) {
  for (int i = 0; i < 200; ++i) {
    ask("/users/" + any_word());
  }
  EXPECT_EQ(name_of(ask_often("/users/alice")), "GET /users/{frequent}");
}

TEST_F(Templates, TwoHundredOperationsStayApartThroughACrawl) {
  const auto real = [](std::uint32_t i) { return "/" + word_for(i / 40) + "/" + word_for(i % 40); };
  std::vector<OperationId> ids(200);
  for (std::uint32_t i = 0; i < 2000; ++i) {
    ids[i % 200] = ask(real(i % 200));
  }
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 200);
  for (std::uint32_t i = 0; i < 6000; ++i) {
    ask("/x" + any_word() + "/" + any_word(30) + "/" + any_word(30),
        i % 2 == 0 ? "GET" : any_word());
    ask("/list" + word_for(i % 100));
    ask("/w/x" + any_word());
    ASSERT_EQ(ask(real(i % 200)), ids[i % 200]);
  }
  EXPECT_EQ(name_of(ids[0]), "GET /w/w");
}

TEST_F(Templates, OperationsAreLearnedAtTheRootDuringACrawl) {
  for (int i = 0; i < 3000; ++i) {
    ask(i % 20 == 0 ? "/health" : "/" + any_word());
  }
  EXPECT_EQ(names(), (Names{"GET /health", "GET /{}"}));
}

TEST_F(Templates, AGrpcPathIsItsOperationHoweverItIsSpelledAndHoweverManyThereAre) {
  for (int i = 0; i < 10'000; ++i) {
    ask("/shop.v20240101.Cart/Get" + std::to_string(random.below(80)), "POST", true);
  }
  for (int i = 0; i < 80; ++i) {
    EXPECT_TRUE(names().contains("/shop.v20240101.Cart/Get" + std::to_string(i)));
  }
}

TEST_F(Templates, AFullTableOverflowsUntilAnOperationIsIdleAndThenForgetsThatOne) {
  const OperationId polling = ask("/poll");
  table[polling].count(0, OperationRecord::Calls::begun);
  for (std::uint32_t i = 0; i < most_operations - 2; ++i) {
    const OperationId id = ask_often("/" + word_for(i / 16) + "/" + word_for(i % 16));
    table[id].latency().record(1s, now);
  }
  EXPECT_EQ(ask("/new"), overflow_operation);
  now += OperationTable::idle_after;
  const OperationId reused = ask("/new");
  EXPECT_NE(reused, overflow_operation);
  EXPECT_NE(reused, polling);
  EXPECT_EQ(assigned.back(), reused);
  EXPECT_EQ(table[reused].stats().calls, 1);
  EXPECT_EQ(table[reused].latency().typical(), 0s);
}

}  // namespace
}  // namespace seawall::engine
