#include "rehearsal/what_if/what_if.hpp"

#include <string>

#include <gmock/gmock.h>

#include "rehearsal/scenario/load.hpp"

namespace seawall::rehearsal {
namespace {

/// Items keep 2 workers busy, and reports 2.
WhatIf ask_of_shop(int workers) {
  const Scenario scenario = steady_state(parse_scenario(R"(
duration: 10s
services:
  shop:
    workers: )" + std::to_string(workers) + R"(
    operations:
      items: {path: "/items/{id}", work: 25ms, errors: 10%}
      reports: {path: "/reports/{id}", work: 100ms}
load:
  - {name: items, to: shop, operation: items, rate: 80/s, timeout: 2s}
  - {name: reports, to: shop, operation: reports, rate: 20/s, timeout: 2s}
  - {name: late, to: shop, operation: reports, rate: 900/s, from: 5s}
hypothesis: {success: 99%}
variants: {deployed: {seawall: {upstream: shop}}})",
                                                        "shop.yaml"));
  return what_if(scenario, {.operations = {"reports"}}, [](const std::string&) {});
}

TEST(WhatIf, TheLoadCanGrowUntilTheWorkersAreBusyAndTheGuardSparesTheRest) {
  const WhatIf answer = ask_of_shop(12);
  ASSERT_EQ(answer.headroom.size(), 2);
  EXPECT_NEAR(answer.headroom[0].factor, 3, 0.25);
  EXPECT_EQ(answer.headroom[1].load, "reports");
  EXPECT_NEAR(answer.headroom[1].factor, 5, 0.6);

  ASSERT_EQ(answer.spillover.size(), 3);
  const Spillover& slow = answer.spillover[0];
  EXPECT_LT(slow.own.success(), 0.6);
  EXPECT_GT(slow.rest.success(), 0.95);
  EXPECT_LT(slow.rest_unguarded.success(), 0.3);
  EXPECT_EQ(answer.spillover[1].own.succeeded, 0);
  EXPECT_LT(answer.spillover[1].rest_unguarded.success(), 0.1);
  EXPECT_EQ(answer.spillover[2].own.succeeded, 0);
  EXPECT_EQ(answer.spillover[2].rest.success(), 1);
}

TEST(WhatIf, ALoadThatIsTooMuchAlreadyHasAFactorBelowOne) {
  EXPECT_NEAR(ask_of_shop(2).headroom[0].factor, 0.5, 0.06);
}

}  // namespace
}  // namespace seawall::rehearsal
