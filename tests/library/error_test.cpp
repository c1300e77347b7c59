#include <memory>
#include <stdexcept>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>
#include <seawall/thread_pool.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

struct PlainReply {
  long status_code;
};
struct NoSuchRow : std::exception {};

Outcome by_http_status(int status) { return status < 400 ? Outcome::success : Outcome::permanent; }

TEST(ErrorMessage, NamesTheGuardTheOperationAndTheStatusAndOutlivesThem) {
  const Error error = Guard{{.name = "shop"}}
                          .operation({.name = "pay"})
                          .call([] { return 404; }, {}, by_http_status)
                          .error();
  EXPECT_EQ(error.message(),
            "guard \"shop\", operation \"pay\": failed (permanent) with status 404 after 1 "
            "attempt, may have run");
}

TEST(ErrorMessage, IsOneLineWhateverWasThrown) {
  const auto fail = [] { throw std::runtime_error{"ERROR: café\nDETAIL:\x1bnone\r\n"}; };
  EXPECT_EQ(Guard{}.call(fail).error().message(),
            "failed (transient) after 1 attempt, may have run: ERROR: café DETAIL: none");
}

TEST(ErrorMessage, NamesTheGuardThatRefusedAPermit) {
  const Guard guard{{.name = "shop"}};
  EXPECT_EQ(guard.try_acquire({.deadline = 0s}).error().message(),
            "guard \"shop\": expired, did not run");
}

TEST(ErrorMessage, AnOuterGuardPassesOnTheInnerStatus) {
  const auto fails = [](const PlainReply&) { return Outcome::permanent; };
  const auto inner = [&] { return Guard{}.call([] { return PlainReply{410}; }, {}, fails); };
  EXPECT_EQ(Guard{}.call(inner).error().status, 410);
}

TEST(GuardClassifiers, JudgeEveryCallOfTheirTypeOnTheGuardItsOperationsAndAPool) {
  const Guard shop = Guard{}.with_classifiers(
      by_http_status, catching<NoSuchRow>(Outcome::permanent),
      [](const std::error_code& code, const Verdict& usual) {
        return code == std::errc::connection_refused ? Verdict{.outcome = Outcome::ignored} : usual;
      });
  shop.reconfigure({.deadline = 1min});
  const auto not_found = [] { return 404; };
  const auto failing = [](std::errc code) { return [code] { return std::make_error_code(code); }; };
  ThreadPool pool{{.threads = 1}};
  EXPECT_FALSE(shop.call(not_found));
  EXPECT_FALSE(shop.operation({.name = "pay"}).call(not_found));
  EXPECT_FALSE(pool.call(shop, not_found));
  EXPECT_FALSE(pool.submit(shop, not_found).get());
  EXPECT_TRUE(shop.call([] { return 404.0; }));
  EXPECT_EQ(shop.call([] { throw NoSuchRow{}; }).error().outcome, Outcome::permanent);
  EXPECT_EQ(shop.call(failing(std::errc::connection_refused)).error().outcome, Outcome::ignored);
  EXPECT_EQ(shop.call(failing(std::errc::timed_out)).error().outcome, Outcome::timeout);
}

TEST(GuardClassifiers, YieldToThoseOfACall) {
  const Guard shop =
      Guard{}.with_classifiers(by_http_status, catching<NoSuchRow>(Outcome::permanent));
  EXPECT_TRUE(shop.call([] { return 404; }, {}, any_value));
  const auto thrown =
      shop.call([] { throw NoSuchRow{}; }, {}, catching<std::exception>(Outcome::ignored));
  EXPECT_EQ(thrown.error().outcome, Outcome::ignored);
}

TEST(ResultValueOr, ReplacesEveryFailureEvenOneThatWasReturned) {
  const Guard guard;
  EXPECT_EQ(guard.call([] { return 200; }, {}, by_http_status).value_or(0), 200);
  EXPECT_EQ(guard.call([] { return 404; }, {}, by_http_status).value_or(0), 0);
  EXPECT_EQ(guard.call([]() -> std::unique_ptr<int> { throw NoSuchRow{}; }).value_or({}), nullptr);
}

}  // namespace
}  // namespace seawall
