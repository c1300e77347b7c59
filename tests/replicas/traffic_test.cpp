// Properties over random service shapes. `--gtest_repeat=N --gtest_shuffle` tries further shapes.
#include "replicas/traffic.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

std::vector<Shape> some_shapes() {
  const auto seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  std::vector<Shape> shapes(6);
  for (std::uint64_t i = 0; i < shapes.size(); ++i) {
    shapes[i] = Shape::drawn(100 * seed + i);
  }
  return shapes;
}

TEST(Traffic, ASlowReplicaAndADeadOneCostLittleMoreThanTheCallsCaughtAtTheOnset) {
  for (const auto& shape : some_shapes()) {
    Workload traffic{shape};
    traffic.run(0.3, 50 * shape.service);
    traffic.servers[3].slowdown = 250;
    traffic.run(0.3, 100 * shape.service);
    EXPECT_LE(traffic.lost, shape.workers + 10) << shape;
    traffic.lost = 0;
    traffic.servers[0].down = true;
    traffic.run(0.3, 300 * shape.service);
    EXPECT_LE(traffic.lost, 10) << shape;
  }
}

TEST(Traffic, TrafficIsFullyBackWithinThreeSecondsOfAGeneralOutage) {
  for (auto shape : some_shapes()) {
    shape.service = shape.workers * 5ms;
    Workload traffic{shape};
    traffic.patience = 1min;
    traffic.run(0.4, 2s);
    for (auto& server : traffic.servers) {
      server.failing = true;
    }
    traffic.run(0.4, 40s);
    for (auto& server : traffic.servers) {
      server.failing = false;
    }
    traffic.run(0.4, 3s);
    traffic.calls = traffic.lost = 0;
    for (auto& server : traffic.servers) {
      server.attempts = 0;
    }
    traffic.run(0.4, 2s);
    EXPECT_EQ(traffic.lost, 0) << shape;
    for (const auto& server : traffic.servers) {
      EXPECT_GT(server.attempts, 0.7 * traffic.calls / shape.replicas) << shape;
    }
  }
}

TEST(Traffic, OverloadThatSlowsAllAlikeEjectsNobody) {
  for (const auto& shape : some_shapes()) {
    for (const double load : {1.3, 4.0}) {
      Workload traffic{shape};
      traffic.run(0.5, 20 * shape.service);
      traffic.run(load, scaled(shape.service, 40 / (load - 1)));
      traffic.run(0.3, 150 * shape.service);
      EXPECT_GT(traffic.lost, 0) << shape;
      EXPECT_TRUE(traffic.heard.empty()) << shape << " at load " << load;
    }
  }
}

TEST(Traffic, QuickAndLongCallsSideBySideEjectNobody) {
  for (const auto& shape : some_shapes()) {
    for (const bool long_route : {false, true}) {
      for (const Duration patience : {5s, 30s}) {
        Workload traffic{{shape.replicas, 1, 5ms, shape.sigma, shape.seed}};
        traffic.long_share = 0.02 + 0.6 * traffic.random.fraction();
        traffic.long_route = long_route;
        traffic.patience = patience;
        traffic.run(0.002 * shape.workers, 60s);
        EXPECT_TRUE(traffic.heard.empty()) << shape << ", long " << traffic.long_share << ", route "
                                           << long_route << ", patience " << in_seconds(patience);
      }
    }
  }
}

}  // namespace
}  // namespace seawall::engine
