// Each case runs in a child, since it changes the working directory and the environment.
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include <gmock/gmock.h>

#include <seawall/store.hpp>

#include "store/lease/engine.hpp"
#include "support/child.hpp"
#include "support/folder.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;
using test::in_child;

class DefaultStore : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::children_can_start_threads) {
      GTEST_SKIP();
    }
  }

  Leases leases_in(const test::Folder& directory, StoreOptions options = {}) const {
    setenv("HOME", home.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no other thread reads it.
    std::filesystem::current_path(directory.path());
    options.timeout = 30s;
    return Leases{Store{options}, {.ttl = 60s}};
  }

  test::Folder first;
  test::Folder second;
  std::string home = first.path() + "/home";
};

TEST_F(DefaultStore, GivesALeaseToOneWorkingDirectoryAtATimeWithRisingTokens) {
  in_child([&] {
    const Leases here = leases_in(first);
    const Leases there = leases_in(second);
    Lease lease = here.acquire("job").value();
    EXPECT_EQ(there.acquire("job").error().cause, Cause::taken);
    EXPECT_EQ(there.holders()->size(), 1U);
    EXPECT_EQ(here.holders()->size(), 1U);
    EXPECT_EQ(*lease.release(), Release::released);
    EXPECT_EQ(there.acquire("job").value().token(), lease.token() + 1);
    EXPECT_EQ(here.acquire("job").value().token(), lease.token() + 2);
  });
}

TEST_F(DefaultStore, RespectsTheHoldersAndTokensOfTheFileInTheWorkingDirectory) {
  in_child([&] {
    const Leases file_only = leases_in(first, {.url = "sqlite:./seawall.db"});
    const Leases here = leases_in(first);
    for (int i = 0; i < 5; ++i) {
      (void)file_only.acquire("job").value();
    }
    Lease sixth = file_only.acquire("job").value();
    EXPECT_EQ(here.acquire("job").error().cause, Cause::taken);
    EXPECT_EQ(*sixth.release(), Release::released);

    Lease seventh = here.acquire("job").value();
    EXPECT_EQ(seventh.token(), 7);
    EXPECT_EQ(file_only.acquire("job").error().cause, Cause::taken);
    EXPECT_EQ(*seventh.release(), Release::released);
    EXPECT_EQ(leases_in(second).acquire("job").value().token(), 8);
  });
}

TEST_F(DefaultStore, ListsAJobOnceAndForgetsItInBothFiles) {
  in_child([&] {
    (void)leases_in(first);
    const auto engine = lease_engine(Store{});
    const TimePoint deadline = std::chrono::steady_clock::now() + 1min;
    engine->mark_done("job", "monday", deadline).value();
    EXPECT_THAT(*engine->done_jobs("job", deadline), testing::ElementsAre("monday"));
    EXPECT_TRUE(*engine->forget("job", "monday", deadline));
    EXPECT_FALSE(*engine->is_done("job", "monday", deadline));
  });
}

TEST_F(DefaultStore, AsksForAUrlWhereTheHomeDirectoryCannotBeWritten) {
  home = first.write("a-file", "");
  in_child([&] {
    EXPECT_THAT([&] { leases_in(first); }, testing::ThrowsMessage<std::invalid_argument>(
                                               testing::HasSubstr("give the store a URL")));
  });
}

}  // namespace
}  // namespace seawall::store
