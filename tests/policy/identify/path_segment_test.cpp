#include "policy/identify/path_segment.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

TEST(PathSegment, NumbersHashesTokensAndEncodedTextAreParameters) {
  for (const char* segment :
       {"7", "123456", "2024-01-31", "3f9a1c7", "app.3f9a1c77e2.js", "order-20391",
        "123e4567-e89b-12d3-a456-426614174000", "01ARZ3NDEKTSV4RRFFQ69G5FAV", "cus_N4f8x2Lq",
        "xKqPzLmWnBvCrTyU", "kQzRtw-XbnPaLm_yTcVdHs", "qwertzuiopasdfghjklyxcvbnm",
        "ann@example.test", "a%20b", "*"}) {
    EXPECT_TRUE(looks_like_parameter(segment)) << segment;
  }
}

TEST(PathSegment, WordsAreNotEvenWithAVersionInThem) {
  for (const char* segment :
       {"a", "api", "v1", "v1beta1", "oauth2", "sha256", "feed", "facade", "index.html",
        "reset-password", "items:batchGet", ".well-known", "describeReservedInstancesOfferings"}) {
    EXPECT_FALSE(looks_like_parameter(segment)) << segment;
  }
}

}  // namespace
}  // namespace seawall::engine
