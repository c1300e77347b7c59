// seawall lease, as a user runs it.
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <seawall/store/fence.hpp>

#include "store/lease/rig/site.hpp"
#include "store/url.hpp"
#include "support/folder.hpp"
#include "support/process.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;
using test::Process;
using Words = std::vector<std::string>;

/// Ignores SIGTERM, starts a daemon that does too, and names the watchdog, itself and the daemon.
constexpr auto stubborn = R"(trap '' TERM
  daemon=$(setsid sleep 200 >/dev/null 2>&1 & echo $!)
  echo $PPID $$ $daemon >&2
  exec sleep 200)";

/// The first line on standard error, once the wrapper has stopped waiting.
std::string first_words(const Process& wrapper) {
  const std::string line = wrapper.next_error_line();
  return line.ends_with("waiting\n") ? wrapper.next_error_line() : line;
}

struct Family {
  explicit Family(const Process& wrapper) {
    const std::string line = first_words(wrapper);
    if (!(std::istringstream{line} >> watchdog >> command >> daemon)) {
      throw std::runtime_error{line};
    }
  }

  /// A script that succeeds only if none of it runs. A zombie has no command line.
  [[nodiscard]] std::string is_gone() const {
    return "! grep -qs sleep /proc/" + std::to_string(command) + "/cmdline /proc/" +
           std::to_string(daemon) + "/cmdline";
  }

  pid_t watchdog = 0;
  pid_t command = 0;
  pid_t daemon = 0;
};

Process lease(Words words) {
  words.insert(words.begin(), {SEAWALL_PROGRAM, "lease"});
  return Process{std::move(words)};
}

Process script(const std::string& url, const std::string& text, Words flags = {}) {
  flags.insert(flags.begin(), {"run", "job", "--store", url});
  flags.insert(flags.end(), {"--", "sh", "-c", text});
  return lease(std::move(flags));
}

class LeaseRun : public testing::Test {
 protected:
  Site site{Engine::sqlite};
  std::string url = site.url();
};

TEST_F(LeaseRun, PassesOnTheTokenTheArgumentsAndTheExitStatus) {
  const auto first = script(url, "echo $SEAWALL_FENCING_TOKEN; exit 7").wait();
  EXPECT_EQ(first.out + first.err, "1\n");
  EXPECT_EQ(first.status, 7);
  EXPECT_EQ(script(url, "echo $SEAWALL_FENCING_TOKEN").wait().out, "2\n");
  EXPECT_EQ(script(url, "kill -9 $$").wait().status, 128 + SIGKILL);
  const Words odd{"run", "job", "--store", url, "--", "printf", "<%s>", "[a,b]", "", "--", "--ttl"};
  EXPECT_EQ(lease(odd).wait().out, "<[a,b]><><--><--ttl>");
  EXPECT_EQ(lease({"run", "job", "--store", url, "--", "no-such-command"}).wait().status, 127);
}

TEST_F(LeaseRun, LeavesTheCommandTheSignalsAndLimitsThatItWouldHaveHad) {
  const Words look{"grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status",
                   "/proc/self/limits"};
  Words wrapped{"run", "job", "--store", url, "--"};
  wrapped.insert(wrapped.end(), look.begin(), look.end());
  EXPECT_EQ(lease(wrapped).wait().out, Process{look}.wait().out);
}

TEST_F(LeaseRun, KeepsOthersOutShowsTheHolderAndHandsOverToAStandby) {
  auto holder = script(url, "trap 'exit 5' TERM; echo up >&2; sleep 200 & wait", {"--owner", "me"});
  ASSERT_EQ(holder.next_error_line(), "up\n");
  const auto refused = script(url, "echo ran").wait();
  EXPECT_EQ(refused.status, 1);
  EXPECT_EQ(refused.out + refused.err, "seawall: the lease \"job\" is held by me\n");
  const auto shown = lease({"show", "--store", url}).wait().out;
  EXPECT_TRUE(shown.find("\njob ") != std::string::npos && shown.ends_with("  me\n")) << shown;

  auto standby = script(url, "echo ran", {"--wait", "--ttl", "3s"});
  auto quitter = script(url, "echo ran", {"--wait"});
  ASSERT_TRUE(standby.next_error_line().ends_with("waiting\n"));
  ASSERT_TRUE(quitter.next_error_line().ends_with("waiting\n"));
  quitter.signal(SIGTERM);
  EXPECT_EQ(quitter.wait().status, 128 + SIGTERM);
  holder.signal(SIGTERM);
  EXPECT_EQ(holder.wait().status, 5);
  EXPECT_EQ(standby.wait().out, "ran\n");
}

TEST_F(LeaseRun, TellsATakenLeaseAndAStoreThatFailsFromTheJobsOwnFailure) {
  const auto status = [](const std::string& store, Words flags = {}) {
    flags.insert(flags.end(), {"--taken-status=75", "--store-status=69"});
    return script(store, "exit 1", std::move(flags)).wait().status;
  };
  const std::string away = PostgresServer::url(free_port());
  EXPECT_EQ(status(url, {"--max-wait=1m"}), 1);
  EXPECT_EQ(status(away), 69);
  EXPECT_EQ(status(away, {"--max-wait=200ms", "--once=k"}), 69);
  EXPECT_EQ(status(url + "/no/such/folder"), 69);
  const auto held = Leases{Store{{.url = url}}, {.ttl = 1h}}.acquire("job", {.wait = 1min});
  EXPECT_EQ(status(url), 75);
  EXPECT_EQ(status(url, {"--wait", "--max-wait=200ms"}), 75);
}

TEST_F(LeaseRun, ABoundedWaitTakesALeaseThatComesFree) {
  Lease held = Leases{Store{{.url = url}}, {.ttl = 1h}}.acquire("job", {.wait = 1min}).value();
  auto standby = script(url, "echo ran", {"--max-wait=5m", "--ttl=3s"});
  ASSERT_TRUE(standby.next_error_line().ends_with("waiting\n"));
  EXPECT_TRUE(eventually([&] { return held.release().ok(); }));
  EXPECT_EQ(standby.wait().out, "ran\n");
}

TEST_F(LeaseRun, AJobThatOutlastsItsLimitIsStoppedAndNotRecordedThoughItExitsCleanly) {
  const auto late =
      script(url, "trap 'exit 0' TERM; sleep 200 & wait", {"--once=k", "--max-run=300ms"}).wait();
  EXPECT_EQ(late.err, "seawall: the command outlasted --max-run, so it was stopped\n");
  EXPECT_EQ(late.status, 124);
  const auto next = script(url, "echo ran", {"--once=k", "--max-run=5m"}).wait();
  EXPECT_EQ(next.out, "ran\n");
  EXPECT_EQ(next.status, 0);
}

TEST_F(LeaseRun, ShowPrintsJson) {
  const Leases leases{Store{{.url = url}}, {.ttl = 1h, .owner = "\"me\""}};
  const auto held = leases.acquire("job", {.wait = 1min});
  const auto shown = nlohmann::json::parse(lease({"show", "--store", url, "--json"}).wait().out);
  EXPECT_EQ(shown.at(0).at("name"), "job");
  EXPECT_EQ(shown.at(0).at("owner"), "\"me\"");
  EXPECT_EQ(shown.at(0).at("token"), 1);
  EXPECT_NEAR(shown.at(0).at("expires_in_seconds").get<double>(), 3600, 600);
  EXPECT_EQ(lease({"show", "other", "--store", url, "--json"}).wait().out, "[]\n");
}

TEST(OnceKeys, AreListedNewestFirstAndRunAgainOnceForgotten) {
  for (const Engine engine : {Engine::sqlite, Engine::postgres, Engine::etcd}) {
    const Site site{engine};
    const auto run = [&](const std::string& key) {
      return script(site.url(), "echo ran", {"--wait", "--once=" + key}).wait().out;
    };
    const auto forget = [&](const char* name) {
      return lease({"forget", name, "--store", site.url(), "--once=-b"}).wait().status;
    };
    EXPECT_EQ(run("-b"), "ran\n");
    EXPECT_EQ(run("a"), "ran\n");
    EXPECT_EQ(lease({"keys", "job", "--store", site.url()}).wait().out, "a\n-b\n");
    EXPECT_EQ(lease({"keys", "jo", "--store", site.url(), "--json"}).wait().out, "[]\n");
    EXPECT_EQ(forget("other"), 1);
    EXPECT_EQ(forget("job"), 0);
    EXPECT_EQ(run("a"), "");
    EXPECT_EQ(run("-b"), "ran\n");
  }
}

TEST(OnceKeys, OfTheDefaultStoreAreListedInAnyDirectory) {
  const test::Folder folder;
  Process shell{{"sh", "-ec",
                 R"(export HOME="$1"; mkdir "$1/a" "$1/b"
                    cd "$1/a"; "$0" lease run job --store sqlite:seawall.db --once day -- true
                    cd "$1/b"; "$0" lease keys job --store sqlite:seawall.db)",
                 SEAWALL_PROGRAM, folder.path()}};
  EXPECT_EQ(shell.wait().out, "day\n");
}

TEST_F(LeaseRun, OnceRecordsOnlySuccess) {
  EXPECT_EQ(script(url, "exit 9", {"--once", "monday"}).wait().status, 9);
  EXPECT_EQ(script(url, "echo ran", {"--once", "monday"}).wait().out, "ran\n");
  const auto repeat = script(url, "echo ran", {"--once", "monday"}).wait();
  EXPECT_EQ(repeat.out, "");
  EXPECT_EQ(repeat.status, 0);
  EXPECT_EQ(script(url, "echo ran", {"--once", "tuesday"}).wait().out, "ran\n");
}

TEST_F(LeaseRun, OnceDoesNotRecordAnInterruptedJobThatExitsCleanly) {
  const Words flags{"--once=k", "--wait", "--ttl=30s"};
  auto holder = script(url, "trap 'exit 0' TERM; echo up >&2; sleep 200 & wait", flags);
  ASSERT_EQ(first_words(holder), "up\n");
  holder.signal(SIGTERM);
  EXPECT_EQ(holder.wait().status, 3);
  EXPECT_EQ(script(url, "echo ran", flags).wait().out, "ran\n");
}

TEST_F(LeaseRun, TheWatchdogHasACommandLineOfItsOwn) {
  EXPECT_EQ(script(url, R"(tr -d '\0' </proc/$PPID/cmdline)", {"--wait"}).wait().out,
            "lease-watchdog");
}

TEST_F(LeaseRun, SaysSoWhenItIsTheWatchdogThatDied) {
  const auto ending = script(url, "kill -9 $PPID; exec sleep 200", {"--wait"}).wait();
  EXPECT_TRUE(ending.err.ends_with("the watchdog died, so the command was stopped\n"))
      << ending.err;
  EXPECT_EQ(ending.status, 3);
}

TEST_F(LeaseRun, ShowRefusesAMissingFileAndDoesNotCreateIt) {
  const std::string typo = url + ".typo";
  const auto ending = lease({"show", "--store", typo}).wait();
  EXPECT_EQ(ending.status, 1);
  EXPECT_TRUE(ending.err.ends_with("there is no such file\n")) << ending.err;
  EXPECT_FALSE(std::filesystem::exists(parse_url(typo).path));
}

TEST_F(LeaseRun, OnceRunsOnOneOfManyHostsThatStartTogether) {
  const auto host = [&] { return script(url, "echo ran", {"--once=k", "--wait", "--ttl=3s"}); };
  std::string output;
  for (std::array hosts{host(), host(), host(), host()}; Process & one : hosts) {
    output += one.wait().out;
  }
  EXPECT_EQ(output, "ran\n");
}

TEST_F(LeaseRun, ExplainsBadUsageAndRunsNothing) {
  for (const Words& flags :
       {Words{"--ttl", "10"}, Words{"--ttl", "1ms"}, Words{"--once", ""}, Words{"--soft-lock", url},
        Words{"--wiat"}, Words{"--wait=1s"}, Words{"--max-wait=1"}, Words{"--max-run=0s"},
        Words{"--taken-status=256"}}) {
    const auto ending = script(url, "echo ran", flags).wait();
    EXPECT_EQ(ending.status, 2) << flags.front() << ending.err;
    EXPECT_EQ(ending.out, "");
  }
  EXPECT_EQ(script("redis://127.0.0.1", "echo ran").wait().status, 2);
  EXPECT_EQ(lease({"run", "job", "--store", url, "echo"}).wait().status, 2);
  EXPECT_EQ(script(url + "/no/such/folder", "echo ran", {"--wait"}).wait().status, 1);
}

TEST(Clocks, AHostThatIsMinutesAheadDoesNotTakeALiveLease) {
  for (const Engine engine : {Engine::sqlite, Engine::postgres, Engine::etcd}) {
    const Site site{engine};
    const auto held = Leases{Store{{.url = site.url()}}, {.ttl = 2min, .owner = "me"}}.acquire(
        "job", {.wait = 1min});
    // A sanitizer would object to the library that faketime preloads.
    Process ahead{{"env", "ASAN_OPTIONS=verify_asan_link_order=0", "faketime", "-m",
                   "--exclude-monotonic", "-f", "+3m", SEAWALL_PROGRAM, "lease", "run", "job",
                   "--store", site.url(), "--", "true"}};
    EXPECT_EQ(ahead.wait().err, "seawall: the lease \"job\" is held by me\n");
  }
}

/// The four share one wait for expiry.
TEST(Watchdog, StopsEverythingBeforeASuccessorStartsWhateverFails) {
  std::array sites{Site{Engine::postgres}, Site{Engine::postgres}, Site{Engine::postgres},
                   Site{Engine::etcd}};
  const Words flags{"--ttl", "3s", "--wait"};
  const auto holder = [&](int i) { return script(sites.at(i).remote_url(), stubborn, flags); };
  std::array holders{holder(0), holder(1), holder(2), holder(3)};
  const std::array families{Family{holders[0]}, Family{holders[1]}, Family{holders[2]},
                            Family{holders[3]}};
  holders[0].signal(SIGKILL);
  holders[1].signal(SIGSTOP);
  kill(families[2].watchdog, SIGKILL);
  kill(families[3].watchdog, SIGSTOP);
  sites[3].cut();

  const auto successor = [&](int i) {
    return script(sites.at(i).url(), families.at(i).is_gone(), flags);
  };
  std::array successors{successor(0), successor(1), successor(2), successor(3)};
  for (std::size_t i = 0; i < successors.size(); ++i) {
    EXPECT_EQ(successors.at(i).wait().status, 0) << "case " << i;
  }
  holders[1].signal(SIGCONT);
  for (std::size_t i = 1; i < holders.size(); ++i) {
    EXPECT_EQ(holders.at(i).wait().status, 3) << "case " << i;
  }
}

TEST(Watchdog, AsksACommandThatIsCutOffToStopAndRecordsNoSuccess) {
  Site site{Engine::postgres};
  auto holder =
      script(site.remote_url(), "trap 'echo asked; exit 0' TERM; echo >&2; sleep 200 & wait",
             {"--ttl=5s", "--once=k", "--wait"});
  ASSERT_EQ(first_words(holder), "\n");
  site.cut();
  EXPECT_TRUE(holder.next_error_line().starts_with("seawall: the lease was in doubt"));
  site.mend();
  const auto ending = holder.wait();
  EXPECT_EQ(ending.out, "asked\n");
  EXPECT_EQ(ending.status, 3);
  EXPECT_EQ(script(site.url(), "echo ran", {"--once=k", "--wait"}).wait().out, "ran\n");
}

TEST_F(LeaseRun, TheFencingSqlInTheManualWorksOnBothDatabasesBesideTheLibrary) {
  std::ostringstream text;
  text << std::ifstream{SEAWALL_SOURCE_DIR "/docs/leases.md"}.rdbuf();
  std::string page = text.str();
  const auto next_block = [&] {
    page.erase(0, page.find("```sql\n") + 7);
    return page.substr(0, page.find("```"));
  };
  const std::string table = next_block();
  const std::string raise = next_block();
  for (const Engine engine : {Engine::sqlite, Engine::postgres}) {
    const Site data{engine};
    Application job{data.url()};
    const auto admits = [&](const std::string& token) {
      return !job.run(std::string{raise}.replace(raise.find(":token"), 6, token)).empty();
    };
    job.run(table);
    EXPECT_TRUE(admits("5"));
    EXPECT_TRUE(admits("5"));
    EXPECT_FALSE(admits("4"));
    const Fence fence{"stock"};
    EXPECT_EQ(fence.raise(job.begin(), 4).value(), Write::stale);
    EXPECT_EQ(fence.accept_next(job.wrap(), {5, 1, "a"}).value(), Write::applied);
    EXPECT_TRUE(admits("6"));
    EXPECT_EQ(fence.accept_next(job.wrap(), {6, 1, "b"}).value(), Write::applied);
  }
}

}  // namespace
}  // namespace seawall::store
