// seawall schema, for a role that may not create tables.
#include <gmock/gmock.h>

#include <seawall/store.hpp>

#include "store/idempotency/key_batch_writer.hpp"
#include "store/servers/application.hpp"
#include "store/servers/databases.hpp"
#include "support/process.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

auto seawall_with(std::vector<std::string> words) {
  words.insert(words.begin(), SEAWALL_PROGRAM);
  return test::Process{std::move(words)}.wait();
}

class LimitedRole : public testing::Test {
 protected:
  LimitedRole() {
    admin.run("CREATE USER \"it's \"\"$$\\%I;" + schema + "\" PASSWORD '" + test_password + "'");
  }

  /// Takes every kind of step that there is with a key, a lease and a fence.
  void use_everything() const {
    const Store store{{.url = url, .timeout = 30s}};
    try_writing_keys(store).value();
    const auto once = run_once(store, {"k"}, {[] { return Finding::happened("paid"); }});
    EXPECT_EQ(once->status, KeyStatus::ran);

    const auto job =
        seawall_with({"lease", "run", "job", "--store", url, "--once=k", "--", "true"});
    EXPECT_EQ(job.status, 0) << job.err;
    EXPECT_EQ(seawall_with({"lease", "forget", "job", "--store", url, "--once=k"}).status, 0);

    Application application{url};
    const Fence fence{"stock", {.log_size = 1}};
    EXPECT_EQ(*fence.accept_next(application.begin(), {1, 1, "a"}), Write::applied);
    EXPECT_EQ(*fence.accept_next(application.wrap(), {1, 2, "b"}), Write::applied);
    application.commit();
    EXPECT_ANY_THROW(application.run("CREATE TABLE mine (id INTEGER)"));
  }

  std::string owner = PostgresServer::shared().fresh_url();
  Application admin{owner};
  std::string schema = admin.run("SELECT current_schema");
  std::string role = "it's \"$$\\%I;" + schema;
  std::string url = owner + "&user=it%27s%20%22%24%24%5C%25I%3B" + schema;
};

TEST_F(LimitedRole, IsToldTheCommandUntilTheOwnerHasAppliedTheSchemaForIt) {
  const auto expect_advice = [&] {
    const auto ending = seawall_with({"lease", "run", "job", "--store", url, "--", "true"});
    EXPECT_THAT(ending.err, HasSubstr("seawall schema apply"));
    EXPECT_THAT(try_writing_keys(Store{{.url = url, .timeout = 30s}}).error().message,
                HasSubstr("seawall schema apply"));
  };
  expect_advice();
  admin.run("GRANT USAGE ON SCHEMA " + schema + " TO PUBLIC");
  expect_advice();
  EXPECT_EQ(seawall_with({"schema", "apply", "--store", url}).status, 1);
  EXPECT_EQ(seawall_with({"schema", "apply", "--store", owner}).status, 0);
  expect_advice();
  EXPECT_EQ(seawall_with({"schema", "apply", "--store", owner, "--grant", role}).status, 0);
  use_everything();
}

TEST_F(LimitedRole, WorksOnceThePrintedScriptHasRun) {
  admin.run(seawall_with({"schema", "print", "--grant", role}).out);
  use_everything();
}

TEST(SchemaCommand, PrintsOnlyWhatADatabaseLacksAndKeepsWhatItHolds) {
  for (const Engine engine : {Engine::sqlite, Engine::postgres}) {
    const Folder folder;
    const std::string url = fresh_url(engine, folder);
    const Store store{{.url = url, .timeout = 30s}};
    const Effect pays{[] { return Finding::happened("paid"); }};
    const auto lacking = [&] { return seawall_with({"schema", "print", "--store", url}).out; };
    EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::ran);
    EXPECT_THAT(lacking(), Not(HasSubstr("seawall_keys")));
    Application{url}.run(lacking());
    EXPECT_EQ(Application{url}.run("SELECT count(*) FROM seawall_schema"), "3");
    EXPECT_EQ(lacking(), "-- Seawall's tables are up to date.\n");
    EXPECT_EQ(seawall_with({"schema", "apply", "--store", url}).status, 0);
    EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::replayed);
  }
}

TEST(SchemaCommand, ChangesNothingIfARoleIsMissingAndExplainsBadUsage) {
  const std::string url = PostgresServer::shared().fresh_url();
  EXPECT_THAT(seawall_with({"schema", "apply", "--store", url, "--grant", "nobody"}).err,
              HasSubstr("\"nobody\" does not exist"));
  EXPECT_THAT(seawall_with({"schema", "print", "--store", url}).out,
              HasSubstr("CREATE TABLE seawall_schema"));
  const Folder folder;
  const std::string file = fresh_url(Engine::sqlite, folder);
  EXPECT_EQ(seawall_with({"schema", "apply", "--store", file, "--grant", "shop"}).status, 2);
  EXPECT_EQ(seawall_with({"schema", "apply", "--store", "etcd://127.0.0.1"}).status, 2);
  EXPECT_EQ(seawall_with({"schema", "print", "--grant", "two\nlines"}).status, 2);
  EXPECT_EQ(seawall_with({"schema", "print", "--store", file}).status, 1);
}

}  // namespace
}  // namespace seawall::store
