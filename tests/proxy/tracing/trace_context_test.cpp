#include "proxy/tracing/trace_context.hpp"

#include <array>

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace seawall::proxy {
namespace {

const std::string valid_parent = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";

std::optional<TraceContext> read_parent(const std::string& text) {
  return read_traceparent(std::array{http::Field{"TraceParent", text}});
}

TEST(Traceparent, IsWrittenAsItWasRead) {
  EXPECT_EQ(to_traceparent(read_parent(valid_parent).value()), valid_parent);
  const std::string unsampled = valid_parent.substr(0, 54) + "0";
  EXPECT_EQ(to_traceparent(read_parent(unsampled).value()), unsampled);
}

TEST(Traceparent, ALaterVersionMayHaveMoreFields) {
  EXPECT_TRUE(read_parent("01" + valid_parent.substr(2) + "-more"));
  EXPECT_FALSE(read_parent("01" + valid_parent.substr(2) + "more"));
  EXPECT_FALSE(read_parent(valid_parent + "-more"));
}

TEST(Traceparent, OneThatIsMalformedZeroOrRepeatedIsNone) {
  for (std::size_t size = 0; size < valid_parent.size(); ++size) {
    EXPECT_FALSE(read_parent(valid_parent.substr(0, size))) << size;
    EXPECT_FALSE(read_parent(std::string{valid_parent}.replace(size, 1, "A"))) << size;
  }
  EXPECT_FALSE(read_parent("ff" + valid_parent.substr(2)));
  EXPECT_FALSE(read_parent(std::string{valid_parent}.replace(3, 32, 32, '0')));
  EXPECT_FALSE(read_parent(std::string{valid_parent}.replace(36, 16, 16, '0')));
  const http::Field field{"traceparent", valid_parent};
  EXPECT_FALSE(read_traceparent(std::array{field, field}));
}

TEST(Sampler, TakesItsShareUnlessItFollowsAParent) {
  engine::Random random{1};
  const Sampler tenth{.ratio = 0.1};
  int sampled = 0;
  for (int trace = 0; trace < 10'000; ++trace) {
    sampled += tenth.samples({1, random.next()}, std::nullopt) ? 1 : 0;
  }
  EXPECT_NEAR(sampled, 1000, 100);
  EXPECT_TRUE((Sampler{true, 0}.samples({}, TraceContext{.sampled = true})));
  EXPECT_FALSE((Sampler{true, 1}.samples({}, TraceContext{.sampled = false})));
  EXPECT_FALSE((Sampler{false, 0}.samples({}, TraceContext{.sampled = true})));
}

}  // namespace
}  // namespace seawall::proxy
