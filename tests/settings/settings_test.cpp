// Guards from a file, and its reloads.
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include <seawall/settings.hpp>

#include "support/folder.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class FromFile : public testing::Test {
 protected:
  /// `stock` and `route` are more keys for that upstream and for the route "levels".
  std::string write(const std::string& stock = "", const std::string& route = "",
                    const std::string& rest = "") const {
    return folder.write(
        "seawall.yaml",
        "upstreams:\n  stock: {endpoints: 127.0.0.1:9001, " + stock + "}\n" +
            "  spare: {endpoints: 127.0.0.1:9002}\n" + "listeners:\n  address: 0\n  routes:\n" +
            "    - {prefix: /levels, name: levels, upstream: stock, " + route + "}\n" + rest);
  }

  Settings load(const std::string& file, bool watch = false) {
    const auto complete = [this](GuardOptions& options) { options.clock = clock; };
    const auto log = [this](std::string_view line) {
      const std::lock_guard lock{mutex_};
      (log_ += line) += '\n';
      logged_.notify_all();
    };
    return Settings{file, {.watch = watch, .complete = complete, .log = log}};
  }

  /// Takes the log so far, once it has `words`.
  std::string await(const std::string& words) {
    std::unique_lock lock{mutex_};
    EXPECT_TRUE(logged_.wait_for(lock, 60s, [&] { return log_.find(words) != std::string::npos; }))
        << log_;
    return std::exchange(log_, {});
  }

  static int timeout_ms(const Operation& operation) {
    return *operation.call([](const Attempt& attempt) { return attempt.timeout_ms(); });
  }

  static std::string endpoint(const Operation& operation) {
    return *operation.call([](const Attempt& attempt) { return std::string{attempt.endpoint()}; });
  }

  test::Folder folder;
  ManualClock clock;

 private:
  std::mutex mutex_;
  std::condition_variable logged_;
  std::string log_;
};

TEST_F(FromFile, AnUpstreamIsAGuardAndARouteIsOneOfItsOperations) {
  const Settings settings = load(write("deadline: 300ms", "deadline: 2s"));
  EXPECT_EQ(timeout_ms(settings.guard("stock")), 300);
  EXPECT_EQ(timeout_ms(settings.operation("levels")), 2000);
  EXPECT_EQ(endpoint(settings.operation("levels")), "127.0.0.1:9001");
  EXPECT_EQ(settings.guard("stock").stats().calls, 3U);
  EXPECT_EQ(settings.registry().guards().size(), 1U);
}

TEST_F(FromFile, AskingAgainGivesTheSameLimits) {
  const Settings settings = load(write("", "rate_limit: {rate: 1/h}"));
  EXPECT_TRUE(settings.operation("levels").call([] {}));
  EXPECT_EQ(settings.operation("levels").call([] {}).error().reason, Reason::rate_limited);
}

TEST_F(FromFile, AnAdmissionHasItsUpstreamsLimitsAndThoseOfItsRoute) {
  const Settings settings =
      load(write("rate_limit: {rate: 2/h, key_header: X-Tenant}", "concurrency: {limit: 1}"));
  const auto first = settings.admission("levels").try_admit({.key = "a"});
  const auto second = settings.admission("levels").try_admit({.key = "a"});
  const auto third = settings.admission("stock").try_admit({.key = "a"});
  const auto other = settings.admission("stock").try_admit({.key = "b"});
  EXPECT_TRUE(first);
  EXPECT_EQ(second.error().reason, Reason::bulkhead_full);
  EXPECT_EQ(third.error().reason, Reason::rate_limited);
  EXPECT_TRUE(other);
}

TEST_F(FromFile, ARouteWithoutAGuardKeepsOnlyItsDeadlineAndEndpoints) {
  const Settings settings = load(write("breaker: {force: open}", "guard: off, deadline: 1s"));
  const Operation levels = settings.operation("levels");
  EXPECT_EQ(endpoint(levels), "127.0.0.1:9001");
  write("breaker: {force: open}", "guard: off, deadline: 3s");
  EXPECT_TRUE(settings.reload());
  EXPECT_EQ(timeout_ms(levels), 3000);
}

TEST_F(FromFile, AWrongNameIsToldTheRightOnes) {
  const Settings settings =
      load(write("", "", "    - {prefix: /twin, name: levels, upstream: spare}\n"));
  EXPECT_THAT([&] { (void)settings.guard("stok"); },
              ThrowsMessage<std::invalid_argument>(
                  AllOf(HasSubstr("seawall.yaml: "), HasSubstr(R"(did you mean "stock"?)"))));
  EXPECT_THAT([&] { (void)settings.operation("level"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr(R"(did you mean "levels"?)")));
  EXPECT_THAT([&] { (void)settings.operation("levels"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("there are 2")));
}

TEST_F(FromFile, ABadOrMissingFileIsRefusedWithItsPlace) {
  EXPECT_THAT([&] { load(write("retries: 2")); },
              ThrowsMessage<std::runtime_error>(HasSubstr("seawall.yaml:2:38: unknown key")));
  EXPECT_THAT([&] { load(folder.path() + "/absent.yaml"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("absent.yaml: cannot be read")));
  EXPECT_THAT([&] { load(write("rate_limit: {rate: 1/s, store: 'redis://127.0.0.1'}")); },
              ThrowsMessage<std::runtime_error>(HasSubstr("seawall::redis")));
}

TEST_F(FromFile, AReloadReachesEveryHandleAndKeepsWhatItHasCounted) {
  const Settings settings = load(write("deadline: 300ms", "rate_limit: {rate: 1/h}"));
  const Guard stock = settings.guard("stock");
  const Operation levels = settings.operation("levels");
  EXPECT_TRUE(levels.call([] {}));

  write("deadline: 700ms", "rate_limit: {rate: 1/h}");
  EXPECT_TRUE(settings.reload());
  EXPECT_EQ(timeout_ms(stock), 700);
  EXPECT_EQ(levels.call([] {}).error().reason, Reason::rate_limited);

  write("deadline: 700ms", "deadline: 5s");
  EXPECT_TRUE(settings.reload());
  EXPECT_EQ(timeout_ms(levels), 5000);
  EXPECT_THAT(settings.registry().metrics(), HasSubstr(R"(reloads_total{outcome="success"} 2)"));
}

TEST_F(FromFile, AFileThatCannotBeFollowedChangesNothingAndSaysWhy) {
  const Settings settings = load(write("deadline: 300ms"));
  const Guard stock = settings.guard("stock");
  const Operation levels = settings.operation("levels");
  const auto refused = [&](const std::string& words) {
    const Reload reload = settings.reload();
    EXPECT_FALSE(reload);
    EXPECT_THAT(reload.problem, HasSubstr(words));
    EXPECT_THAT(await("previous settings stay"), HasSubstr(words));
    EXPECT_EQ(timeout_ms(stock), 300) << words;
    EXPECT_THAT(settings.registry().metrics(), HasSubstr("\nseawall_last_reload_successful 0"));
  };
  const std::string upstreams =
      "upstreams: {stock: {endpoints: 9001, deadline: 9s}, spare: {endpoints: 9002}}\n";

  write("deadline: 9s", "deadline: 300");
  refused("needs a unit");
  write("deadline: 9s", "guard: off");
  refused("only at a restart");
  folder.write("seawall.yaml",
               upstreams + "listeners: {address: 0, routes: {name: levels, upstream: spare}}");
  refused("only at a restart");
  folder.write("seawall.yaml", upstreams + "listeners: {address: 0, routes: {upstream: stock}}");
  refused(R"(the route "levels", and there is none)");
  std::filesystem::remove(folder.path() + "/seawall.yaml");
  refused("cannot be read");
}

TEST_F(FromFile, OptionsThatTheProgramSpoilsChangeNoGuard) {
  bool spoiled = false;
  const auto complete = [&](GuardOptions& options) {
    options.retry.attempts = spoiled && options.name == "stock" ? -1 : 2;
  };
  const Settings settings{write(), {.complete = complete, .log = [](std::string_view) {}}};
  const Guard spare = settings.guard("spare");
  const Guard stock = settings.guard("stock");
  spoiled = true;
  write("", "", "zone: east\n");
  EXPECT_THAT(settings.reload().problem, HasSubstr("retry.attempts"));
  EXPECT_EQ(spare.options().zone, "");
}

TEST_F(FromFile, AWatchedFileIsFollowedThroughABadVersion) {
  const Settings settings = load(write("deadline: 300ms"), true);
  const Guard stock = settings.guard("stock");
  write("deadline: soon");
  await("reload failed");
  write("deadline: 4s");
  await("reloaded");
  EXPECT_EQ(timeout_ms(stock), 4000);
}

TEST_F(FromFile, AFileForAProgramAloneNeedsNoListener) {
  const Settings settings = load(folder.write(
      "own.yaml", "listeners: off\nupstreams: {stock: {endpoints: 9001, deadline: 1s}}"));
  EXPECT_EQ(timeout_ms(settings.guard("stock")), 1000);
  EXPECT_THAT([&] { (void)settings.operation("levels"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr(R"("listeners" is off)")));
}

TEST_F(FromFile, AnEndpointThatOnlyTheProxyCanFindIsRefused) {
  const Settings settings = load(folder.write(
      "own.yaml", "listeners: off\nupstreams: {stock: {endpoints: 'kubernetes://stock'}}"));
  EXPECT_THAT([&] { (void)settings.guard("stock"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("only the proxy can follow")));
}

TEST_F(FromFile, LimitsThatDifferInTheirKeysAreSaidToShareOne) {
  const Settings settings = load(write("rate_limit: {rate: 9/s, key_header: X-Tenant}",
                                       "rate_limit: {rate: 1/s, key_header: X-User}"));
  (void)settings.operation("levels");
  EXPECT_THAT(await("one key"), HasSubstr(R"(route "levels": its limits differ)"));
}

TEST_F(FromFile, WhatIsNotAppliedIsSaid) {
  const Settings settings = load(write("set_headers: {A: b}", "fallback: {status: 204}"));
  (void)settings.operation("levels");
  EXPECT_THAT(await("fallback"),
              AllOf(HasSubstr(R"(upstream "stock": only the proxy applies "set_headers")"),
                    HasSubstr(R"(route "levels": only the proxy applies "fallback")")));
  write("", "", "store: sqlite:other.db\n");
  EXPECT_TRUE(settings.reload());
  EXPECT_THAT(await("reloaded"), HasSubstr(R"("store" has changed)"));
}

}  // namespace
}  // namespace seawall
