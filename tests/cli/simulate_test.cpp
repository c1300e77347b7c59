#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <unistd.h>

#include "support/process.hpp"

namespace seawall::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

test::Ending simulate(std::vector<std::string> flags, const std::string& scenario = "retry-storm") {
  flags.insert(flags.begin(), {SEAWALL_PROGRAM, "simulate",
                               SEAWALL_SOURCE_DIR "/scenarios/" + scenario + ".yaml"});
  return test::Process{std::move(flags)}.wait();
}

TEST(Simulate, PrintsTheVariantsSideBySide) {
  const test::Ending ending = simulate({});
  EXPECT_EQ(ending.status, 0);
  EXPECT_THAT(ending.out, testing::ContainsRegex("recovered +no: metastable +(after|at once)"));
}

TEST(Simulate, ASeedFixesEveryByteFromOneProcessToTheNext) {
  const std::string first = simulate({"--json", "--seed", "9"}).out;
  EXPECT_THAT(first, HasSubstr(R"("result": "passed")"));
  EXPECT_TRUE(first == simulate({"--json", "--seed", "9"}).out);
}

TEST(Simulate, SearchesOneVariantForItsHighestLoad) {
  const std::string out = simulate({"--variant", "unguarded", "--highest-load"}).out;
  // Plain runs recover at 450/s, and stay down at 550/s.
  EXPECT_THAT(out, testing::ContainsRegex("highest load that recovers +(4[5-9]|5[0-4])[0-9]/s\n"));
  EXPECT_THAT(out, Not(HasSubstr(" guarded")));
}

TEST(Simulate, TooLittleLoadIsInconclusive) {
  const test::Ending ending = simulate({"--scale", "0.001"});
  EXPECT_EQ(ending.status, 3);
  EXPECT_THAT(ending.out, HasSubstr("too few"));
}

TEST(Simulate, BadFlagsAndFilesSayWhatIsWrong) {
  const auto refusal = [](const test::Ending& ending) {
    return ending.status == 2 ? ending.err : "";
  };
  EXPECT_THAT(refusal(simulate({"--seed", "1.5"})), HasSubstr("--seed must be a whole number"));
  EXPECT_THAT(refusal(simulate({"--scale", "0"})), HasSubstr("--scale must be from"));
  EXPECT_THAT(refusal(simulate({"--variant", "gaurded"})), HasSubstr(R"(did you mean "guarded"?)"));
  EXPECT_THAT(refusal(simulate({}, "none")), HasSubstr("cannot be read"));
  EXPECT_THAT(refusal(simulate({"--report", "--json"})), HasSubstr("needs a file's name"));
}

TEST(Simulate, AFileOfTheWrongKindGetsOneLineThatNamesItsCommand) {
  const auto expect_advice = [](const test::Ending& ending, const std::string& advice) {
    EXPECT_EQ(ending.status, 2);
    EXPECT_THAT(ending.err, HasSubstr(advice));
    EXPECT_EQ(ending.err.find('\n') + 1, ending.err.size()) << ending.err;
  };
  expect_advice(simulate({}, "config/checkout"), "not a scenario; give it to `seawall proxy");
  const std::string scenario = SEAWALL_SOURCE_DIR "/scenarios/overload.yaml";
  expect_advice(test::Process{{SEAWALL_PROGRAM, "proxy", "--config", scenario}}.wait(),
                "not a configuration; give it to `seawall simulate`");
}

TEST(Simulate, AReportReplacesAnEarlierOneButNoOtherFile) {
  const std::string path = testing::TempDir() + "seawall-report-" + std::to_string(getpid());
  const std::string work = "duration: 1s\n";
  std::ofstream{path} << work;
  EXPECT_EQ(simulate({"--report", path}).status, 2);
  EXPECT_EQ(std::filesystem::file_size(path), work.size());
  std::filesystem::remove(path);
  EXPECT_EQ(simulate({"--report", path}).status, 0);
  EXPECT_EQ(simulate({"--report", path}).status, 0);
  std::filesystem::remove(path);
}

test::Ending check_from_a_pipe(const std::string& yaml) {
  return test::Process{
      {"sh", "-c", R"(printf %s "$1" | "$0" check /dev/stdin)", SEAWALL_PROGRAM, yaml}}
      .wait();
}

TEST(Check, AcceptsAScenarioAndWarnsOfItsArithmetic) {
  const test::Ending ending =
      test::Process{{SEAWALL_PROGRAM, "check", SEAWALL_SOURCE_DIR "/scenarios/amplification.yaml"}}
          .wait();
  EXPECT_EQ(ending.status, 0);
  EXPECT_THAT(ending.out, HasSubstr(": ok (4 services, 1 fault, 2 variants)\n"));
  EXPECT_THAT(ending.out, HasSubstr(R"(: warning: variant "unguarded": retries multiply to 64 )"));
  EXPECT_THAT(ending.out, Not(HasSubstr(R"(variant "guarded")")));
}

TEST(Check, TellsAScenarioFromAConfigurationEvenIfItIsUnsoundOrPiped) {
  const test::Ending scenario = check_from_a_pipe("duraton: 1s\nservices: {db: {work: 1ms}}");
  EXPECT_EQ(scenario.status, 2);
  EXPECT_THAT(scenario.err, HasSubstr(R"(did you mean "duration"?)"));
  EXPECT_EQ(check_from_a_pipe("listeners: {address: 8080, routes: {upstream: db}}\n"
                              "upstreams: {db: {endpoints: [9000]}}")
                .out,
            "/dev/stdin: ok (1 listener, 1 route, 1 upstream)\n");
}

}  // namespace
}  // namespace seawall::cli
