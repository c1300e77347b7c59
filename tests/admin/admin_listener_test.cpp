// The admin listener inside a program that uses the library.
#include <fstream>
#include <regex>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <seawall/admin_listener.hpp>

#include "support/folder.hpp"
#include "support/process.hpp"
#include "support/sockets.hpp"

namespace seawall::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class InAProgram : public testing::Test {
 protected:
  static constexpr const char* secret = "a-token-for-the-tests";

  static void unlogged(std::string_view /*line*/) {}

  static Message ask(const AdminListener& asked, const std::string& method, const std::string& path,
                     const std::string& body = "", const std::string& offered = secret) {
    const auto port = std::stoi(asked.url().substr(asked.url().rfind(':') + 1));
    return Wire{static_cast<std::uint16_t>(port)}.ask(
        method + " " + path + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + offered +
        "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
  }

  static std::set<std::string> names_in(const std::string& text) {
    const std::regex name{"seawall_[a-z_]+"};
    return {std::sregex_token_iterator{text.begin(), text.end(), name}, {}};
  }

  std::string file_with(const std::string& more) const {
    return folder.write("seawall.yaml",
                        "upstreams: {stock: {endpoints: 9001}}\n"
                        "listeners: {address: 0, routes: {upstream: stock}}\n" +
                            more);
  }

  Folder folder;
  const Registry registry{"orders"};
  const Guard stock = registry.add(Guard{{.name = "stock", .endpoints = {{"a:1"}, {"b:1"}}}});
  const AdminListener admin{registry, {.address = "0", .token = secret, .log = unlogged}};
};

TEST_F(InAProgram, TheMetricsPassPromtoolAndHaveAllThatTheAlertsAskOfAGuard) {
  const Guard odd = registry.add(Guard{{.name = "é \"\\\n\xff"}});
  EXPECT_TRUE(odd.call([] {}));
  EXPECT_TRUE(odd.operation({}).call([] {}));
  EXPECT_TRUE(odd.operation({.name = "(default)"}).call([] {}));
  const std::string text = ask(admin, "GET", "/metrics").body;
  EXPECT_EQ(text, registry.metrics());
  const Ending check =
      Process{{"sh", "-c", R"(promtool check metrics < "$0")", folder.write("metrics", text)}}
          .wait();
  EXPECT_EQ(check.status, 0) << check.out << check.err;

  std::ostringstream alerts;
  alerts << std::ifstream{SEAWALL_SOURCE_DIR "/deploy/alerts.yaml"}.rdbuf();
  auto wanted = names_in(alerts.str());
  EXPECT_TRUE(wanted.contains("seawall_requests_total"));
  for (const char* proxys_own : {"seawall_rejections_total", "seawall_bottleneck"}) {
    wanted.erase(proxys_own);
  }
  EXPECT_THAT(wanted, testing::IsSubsetOf(names_in(text)));
}

TEST_F(InAProgram, AControlActsOnTheProgramsGuard) {
  const std::string breaker = "/upstreams/stock/breaker";
  EXPECT_EQ(ask(admin, "PUT", breaker, "force: open", "not-the-token").status(), 401);
  EXPECT_TRUE(stock.call([] {}));
  EXPECT_EQ(ask(admin, "PUT", breaker, "force: open").status(), 200);
  EXPECT_EQ(stock.call([] {}).error().reason, Reason::breaker_open);

  const auto status = nlohmann::json::parse(ask(admin, "GET", "/status").body);
  EXPECT_EQ(status.at("name"), "orders");
  EXPECT_EQ(status.at("upstreams").at(0).at("routes").at(0).at("refusals").at("breaker_open"), 1);

  EXPECT_EQ(ask(admin, "DELETE", breaker).status(), 200);
  EXPECT_TRUE(stock.call([] {}));
  EXPECT_THAT(ask(admin, "PUT", "/upstreams/stok/breaker", "force: open").body,
              HasSubstr("did you mean"));
}

TEST_F(InAProgram, TheProgramSaysWhetherItIsReady) {
  EXPECT_EQ(ask(admin, "GET", "/readyz").status(), 200);
  admin.set_ready(false);
  EXPECT_EQ(ask(admin, "GET", "/readyz").status(), 503);
  EXPECT_EQ(ask(admin, "GET", "/healthz").status(), 200);
  EXPECT_THAT(ask(admin, "GET", "/metrics").body, HasSubstr("\nseawall_ready 0\n"));
}

TEST_F(InAProgram, TheFileGivesTheAddressAndAReloadChangesTheToken) {
  const Settings settings{file_with("admin: {address: 0, token: the-first-of-two-tokens}"),
                          {.log = unlogged}};
  const AdminListener own{settings, {.log = unlogged}};
  const Guard later = settings.guard("stock");
  EXPECT_EQ(ask(own, "DELETE", "/upstreams/stock/fault").status(), 401);
  file_with(std::string{"admin: {address: 0, token: "} + secret + "}");
  EXPECT_TRUE(settings.reload());
  EXPECT_EQ(ask(own, "DELETE", "/upstreams/stock/fault").status(), 200);

  EXPECT_EQ(AdminListener{Settings{file_with("")}}.url(), "");
}

TEST_F(InAProgram, AWrongOptionOrATakenPortIsNamed) {
  const auto start = [&](const AdminListenerOptions& options) {
    return [&, options] { const AdminListener another{registry, options}; };
  };
  EXPECT_THAT(start({}), ThrowsMessage<std::invalid_argument>(HasSubstr("set .address")));
  EXPECT_THAT(start({.address = "0", .token = "short"}),
              ThrowsMessage<std::invalid_argument>(HasSubstr("token must be 16")));
  EXPECT_THAT(start({.address = "localhost:port"}),
              ThrowsMessage<std::invalid_argument>(HasSubstr("address ")));
  EXPECT_THAT(start({.address = admin.url()}),
              ThrowsMessage<std::runtime_error>(HasSubstr("127.0.0.1")));
}

}  // namespace
}  // namespace seawall::test
