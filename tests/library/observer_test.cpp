#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include <seawall/fan_out.hpp>
#include <seawall/guard.hpp>
#include <seawall/thread_pool.hpp>

#include "support/tracer.hpp"

namespace seawall {
namespace {

class OnCall : public testing::Test {
 protected:
  OnCall() { test::current_trace = 'a'; }

  static std::string traceparent_of_retry(const Attempt& attempt) {
    if (attempt.number() == 1) {
      throw std::runtime_error{"once more"};
    }
    return std::string{attempt.traceparent()};
  }

  ManualClock clock;
  Guard guard{{.clock = clock, .on_call = test::Tracer::on_call}};
  CallOptions read{.repeatable = true};
  std::string second_span = test::traceparent_of('a', 2);
};

TEST_F(OnCall, ABlockingCallAndAPermitGetTheirObserversTraceparent) {
  EXPECT_EQ(*guard.call(traceparent_of_retry, read), second_span);
  EXPECT_EQ(*guard.operation({.name = "list"}).call(traceparent_of_retry, read), second_span);
  const auto permit = guard.acquire();
  EXPECT_EQ(permit->attempt().traceparent(), test::traceparent_of('a', 1));
}

TEST_F(OnCall, CallsOnAPoolAreInTheTraceOfTheThreadThatBeganThem) {
  ThreadPool pool{{.threads = 2, .clock = clock}};
  EXPECT_EQ(*pool.call(guard, traceparent_of_retry, read), second_span);
  EXPECT_EQ(*pool.submit(guard, traceparent_of_retry, read).get(), second_span);

  FanOut fan{pool};
  const auto branch = fan.required(guard, traceparent_of_retry, read);
  test::current_trace = 'b';
  ASSERT_TRUE(fan.wait());
  EXPECT_EQ(*branch, second_span);
}

TEST_F(OnCall, ACallWithoutAnObserverHasNoTraceparent) {
  guard.reconfigure({.on_call = [] { return nullptr; }});
  EXPECT_EQ(*guard.call(traceparent_of_retry, read), "");
}

}  // namespace
}  // namespace seawall
