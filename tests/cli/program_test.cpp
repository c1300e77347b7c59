#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "proxy/certificates.hpp"
#include "support/process.hpp"
#include "support/sockets.hpp"

namespace seawall::cli {
namespace {

namespace fs = std::filesystem;
using test::Ending;
using test::Process;
using Words = std::vector<std::string>;

constexpr auto example = SEAWALL_SOURCE_DIR "/examples/seawall.yaml";

Process start(Words arguments) {
  arguments.insert(arguments.begin(), SEAWALL_PROGRAM);
  return Process{std::move(arguments)};
}

Ending run(Words arguments) { return start(std::move(arguments)).wait(); }

testing::AssertionResult has(const std::string& text, const std::string& part) {
  return testing::AssertionResult{text.find(part) != std::string::npos} << text;
}

/// Waits until the proxy is listening, and returns where.
std::string address_of(const Process& proxy) {
  const std::string announcement = "seawall: listening on ";
  for (auto line = proxy.next_error_line(); !line.empty(); line = proxy.next_error_line()) {
    if (line.starts_with(announcement)) {
      line.pop_back();
      return line.substr(announcement.size());
    }
  }
  throw std::runtime_error{"the proxy ended without listening"};
}

/// The body, then the status.
std::string get(const std::string& url) {
  return Process{{"curl", "-qs", "--noproxy", "*", "--write-out", "%{http_code}", url}}.wait().out;
}

class Program : public testing::Test {
 protected:
  ~Program() override { fs::remove(file_); }

  const std::string& file_with(const std::string& contents) {
    std::ofstream{file_} << contents;
    return file_;
  }

 private:
  std::string file_ = testing::TempDir() + "seawall " + std::to_string(getpid()) + ".yaml";
};

TEST_F(Program, HelpShowsExamplesAndVersionShowsTheVersion) {
  for (const auto& arguments : {Words{"--help"}, Words{"proxy", "--help"}, Words{"check", "-h"}}) {
    const auto help = run(arguments);
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(has(help.out, "Example"));
  }
  EXPECT_EQ(run({"--version"}).out, "seawall " SEAWALL_VERSION "\n");
}

TEST_F(Program, BadUsageExitsTwoAndSaysWhy) {
  const auto proxy_with = [](const std::string& flag, const std::string& value) {
    return Words{"proxy", "--listen", "0", "--upstream", "9000", flag, value};
  };
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "Usage"},
      {{"prxy"}, R"(did you mean "proxy"?)"},
      {{"check"}, "FILE is required"},
      {{"help"}, R"(did you mean "--help"?)"},
      {{"check", "--config", "seawall.yaml"}, "give the file by itself"},
      {{"drill"}, "SCENARIO is required"},
      {{"demo", "now"}, R"(unexpected argument "now")"},
      {{"proxy"}, "needs --listen and --upstream"},
      {{"proxy", "seawall.yaml"}, "put --config before it"},
      {{"proxy", "--listen", "9000", "--upstream", "localhost:9000"}, "the proxy's own address"},
      {{"proxy", "--listen", "localhost", "--upstream", "9000"}, "--listen needs a port"},
      {proxy_with("--deadlin", "1s"), R"(did you mean "--deadline"?)"},
      {proxy_with("--deadline", "30"), "--deadline needs a unit"},
      {proxy_with("--deadline", "0s"), "--deadline must be longer than 0"},
      {proxy_with("--threads", "0"), "--threads must be from 1"},
      {proxy_with("--upstream", ":9000"), "--upstream must not repeat"},
      {{"proxy", "--listen", "https://:0", "--upstream", "9000"}, "needs a certificate"},
      {proxy_with("--admin", "localhost"), "--admin needs a port"},
      {proxy_with("--config", example), "--config replaces"},
  };
  for (const auto& [arguments, cause] : cases) {
    const auto ending = run(arguments);
    EXPECT_EQ(ending.status, 2) << cause;
    EXPECT_TRUE(has(ending.err, cause));
    EXPECT_EQ(ending.out, "");
  }
}

TEST_F(Program, CheckGoesThroughEveryFileAndExitsTwoIfAnyIsBad) {
  const auto& bad = file_with("listeners: []\n");
  const auto ending = run({"check", bad, "absent.yaml", SEAWALL_SOURCE_DIR, "/dev/zero", example});
  EXPECT_EQ(ending.status, 2);
  EXPECT_TRUE(has(ending.err, bad + ":1:1: "));
  EXPECT_TRUE(has(ending.err, "absent.yaml: cannot be read: No such file"));
  EXPECT_TRUE(has(ending.err, "cannot be read: Is a directory"));
  EXPECT_TRUE(has(ending.err, "larger than 1 MiB"));
  EXPECT_EQ(ending.out, std::string{example} + ": ok (1 listener, 5 routes, 2 upstreams)\n");
  EXPECT_EQ(run({"proxy", "--config", bad}).status, 2);
}

std::vector<std::string> yaml_blocks(const fs::path& page) {
  std::vector<std::string> blocks;
  std::ifstream lines{page};
  bool inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("```") != std::string::npos) {
      inside = line.ends_with("```yaml");
      blocks.resize(blocks.size() + (inside ? 1 : 0));
    } else if (inside) {
      blocks.back().append(line).append("\n");
    }
  }
  return blocks;
}

TEST_F(Program, CheckAcceptsEveryYamlBlockInTheDocs) {
  std::vector<fs::path> pages{SEAWALL_SOURCE_DIR "/README.md"};
  for (const auto& entry : fs::recursive_directory_iterator{SEAWALL_SOURCE_DIR "/docs"}) {
    if (entry.path().extension() == ".md") {
      pages.push_back(entry.path());
    }
  }
  const test::Authority ca;
  ca.issue("shop");
  ca.issue("api");
  const std::string least =
      "listeners: {address: 8080, routes: {upstream: inventory}}\n"
      "upstreams: {inventory: {endpoints: [9000]}}\n";
  // The file that a scenario names.
  ca.folder.write("seawall.yaml", least);
  int checked = 0;
  for (const auto& page : pages) {
    for (const auto& block : yaml_blocks(page)) {
      if (block.starts_with("apiVersion:")) {
        continue;  // It is for Kubernetes.
      }
      const bool whole = has(block, "listeners:") || has(block, "services:");
      const auto file = ca.folder.write("block.yaml", whole ? block : block + least);
      const auto ending = Process{
          {"env", "ADMIN_TOKEN=a-token-for-the-tests", SEAWALL_PROGRAM, "check",
           file}}.wait();
      EXPECT_EQ(ending.status, 0) << page << "\n" << block << ending.err;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

TEST_F(Program, ProxyServesFromFlagsUntilItIsToldToStop) {
  const test::Origin service{test::response(200, "hello\n")};
  for (const int stop : {SIGINT, SIGTERM}) {
    auto proxy = start({"proxy", "--listen", ":0", "--upstream",
                        "http://localhost:" + std::to_string(service.port()) + "/"});
    const auto address = address_of(proxy);
    EXPECT_TRUE(address.starts_with("127.0.0.1:")) << address;
    proxy.signal(SIGPIPE);
    EXPECT_EQ(get(address), "hello\n200");
    proxy.signal(stop);
    EXPECT_EQ(proxy.wait().status, 0);
  }
}

TEST_F(Program, ProxyObeysItsDeadlineFlag) {
  const test::Origin service{
      [](test::Wire& wire, const test::Message& /*request*/) { wire.ends(); }};
  const auto proxy = start({"proxy", "--listen=0", "--upstream", std::to_string(service.port()),
                            "--deadline", "50ms", "--threads", "1"});
  const auto url = address_of(proxy);
  // The default deadline would outlast curl's patience.
  const auto answer = Process{{"curl", "-qsi", "--noproxy", "*", "--max-time", "20", url}}.wait();
  EXPECT_TRUE(has(answer.out, "HTTP/1.1 504"));
}

TEST_F(Program, ProxyServesFromAFileThatNamesAnEnvironmentVariable) {
  const test::Origin service{test::response(200, "hello\n")};
  const auto& file = file_with(R"(
listeners:
  - address: 0
    routes: [{prefix: /, upstream: app, rate_limit: {rate: 1/h}}]
upstreams:
  app: {endpoints: ["localhost:${APP_PORT}"]}
)");
  const Process proxy{{"env", "APP_PORT=" + std::to_string(service.port()), SEAWALL_PROGRAM,
                       "proxy", "--config", file}};
  const auto address = address_of(proxy);
  EXPECT_EQ(get(address), "hello\n200");
  EXPECT_TRUE(get(address).ends_with("429"));
}

TEST_F(Program, ProxyExitsOneIfItsPortIsTaken) {
  const auto first = start({"proxy", "--listen", "0", "--upstream", "9000"});
  const auto address = address_of(first);
  const auto second = run({"proxy", "--listen", address, "--upstream", "9000"});
  EXPECT_EQ(second.status, 1);
  EXPECT_TRUE(has(second.err, address));
}

}  // namespace
}  // namespace seawall::cli
