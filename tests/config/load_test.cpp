#include "config/load.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "config/files.hpp"

namespace seawall::config {
namespace {

using namespace std::chrono_literals;

std::string mistakes_in(const std::string& yaml, const Environment& environment = {}) {
  try {
    read(yaml, environment);
  } catch (const BadFile& error) {
    return error.what();
  }
  return "accepted";
}

struct Mistake {
  std::string yaml;
  /// "line:column".
  std::string where;
  std::string says;
};

void expect_one_each(const std::vector<Mistake>& mistakes) {
  for (const auto& [yaml, where, says] : mistakes) {
    const auto message = mistakes_in(yaml);
    SCOPED_TRACE(yaml.substr(0, 400).append("\ngave: ").append(message));
    EXPECT_TRUE(message.starts_with("f:" + where + ": ")) << "expected at " << where;
    EXPECT_NE(message.find(says), std::string::npos) << "expected: " << says;
    EXPECT_EQ(message.find('\n'), std::string::npos);
  }
}

TEST(ConfigVariables, CannotAddAHeaderAndAreNotShownWhenTheyTry) {
  const auto message =
      mistakes_in(on_upstream(R"(set_headers: {A: "${T}"})"), {{"T", "secret\r\nB: c"}});
  EXPECT_NE(message.find("must be one line"), std::string::npos) << message;
  EXPECT_EQ(message.find("secret"), std::string::npos) << message;
}

TEST(ConfigVariables, CannotExpandWithoutBound) {
  std::string body;
  for (int i = 0; i < 200; ++i) {
    body += "${BIG}";
  }
  const auto message = mistakes_in(on_route("fallback: {body: '" + body + "'}"),
                                   {{"BIG", std::string(100'000, 'x')}});
  EXPECT_NE(message.find("past 16 MiB"), std::string::npos) << message;
}

TEST(ConfigMistakes, AMessageNamesThePlaceTheCauseAndTheCure) {
  EXPECT_EQ(mistakes_in(on_upstream("retries: {attempts: 2}")),
            R"(f:9:5: unknown key "retries" in upstream "shop"; did you mean "retry"?)");
  EXPECT_EQ(mistakes_in(on_upstream("retry: {base: 25}")),
            R"(f:9:19: "retry.base" of upstream "shop" needs a unit; )"
            R"(did you mean "25ms" or "25s"?)");
}

TEST(ConfigMistakes, AllAreReportedAtOnceInTheFilesOrder) {
  EXPECT_EQ(mistakes_in(file_with("prefix: api", "retry: {attempts: 0, budget_floor: -1}")),
            R"(f:5:17: "prefix" of route "api" must start with a slash; did you mean "/api"?
f:9:23: "retry.attempts" of upstream "shop" must be from 1 to 100
f:9:40: "retry.budget_floor" of upstream "shop" must be from 0 to 1000000)");
}

TEST(ConfigMistakes, AChoiceThatTheFileNamesStaysText) {
  EXPECT_TRUE(mistakes_in("listeners: {address: 1, routes: {upstream: zzz}}\n"
                          R"(upstreams: {"a\e[2J\n": {endpoints: 2}, b: {endpoints: 3}})")
                  .find(R"(the choices are "a\x1b[2J\n", b)") != std::string::npos);
}

TEST(ConfigMistakes, AFloodOfThemIsCutShort) {
  std::string keys;
  for (int i = 0; i < 500; ++i) {
    keys += "key" + std::to_string(i) + ": 1\n";
  }
  EXPECT_TRUE(mistakes_in(on_top(keys)).ends_with("\nf: stopped after 20 mistakes"));
}

TEST(ConfigMistakes, KeysThatAreUnknownRepeatedOrMissingAreFound) {
  expect_one_each({
      {on_upstream("circuit_breaker: off"), "9:5", R"(did you mean "breaker"?)"},
      {on_upstream("Retry: off"), "9:5", R"(did you mean "retry"?)"},
      {on_upstream("throttle: {zzz: 1}"), "9:16", "the choices are k, window"},
      {on_upstream("\"a\\nb\": 1"), "9:5", R"(unknown key "a\nb")"},
      {on_upstream("retry: off\n    retry: on"), "10:5",
       R"(repeated key "retry", first on line 9)"},
      {on_upstream("retry:"), "9:5", "has no value"},
      {on_upstream("retry: 3"), "9:12", R"(must be a map; did you mean {attempts: "3"}?)"},
      {on_upstream("rate_limit: 100/s"), "9:17", R"({rate: "100/s"})"},
      {on_upstream("concurrency: 10"), "9:18", R"({limit: "10"})"},
      {on_upstream("health: /ready"), "9:13", R"({path: "/ready"})"},
      {on_upstream("throttle: 3"), "9:15", "must be a map of"},
      {on_upstream("timeout: 1s"), "9:14", R"(is called "deadline")"},
      {on_route("timeout: 1s"), "5:18", R"(is called "deadline")"},
      {on_upstream("deadline: [1s]"), "9:5", "must be a single value"},
      {on_upstream("rate_limit: {burst: 1}"), "9:5", R"(needs the key "rate")"},
      {on_route("breaker: off"), "5:18", "belongs to an upstream"},
      {with_listeners("- {adress: 1, routes: {upstream: shop}}"), "3:4", R"(mean "address"?)"},
      {with_listeners("- {address: 1, routes: [{prefix: /}]}"), "3:25", R"(key "upstream")"},
      {with_listeners("- {address: 1, routes: []}"), "3:16", "at least one route"},
      {with_listeners("  []"), "2:1", "at least one listener"},
      {with_endpoints("[]"), "4:5", "at least one address"},
      {"listeners: {address: 1, routes: {upstream: a}}", "1:1", R"(needs the key "upstreams")"},
  });
}

TEST(ConfigMistakes, ARangeProblemIsTracedToItsValue) {
  expect_one_each({
      {on_upstream("deadline: 0s"), "9:15", "must be longer than 0"},
      {on_upstream("min_remaining: 1min"), "9:20", "shorter than the deadline"},
      {on_upstream("breaker: {failure_rate: 150%}"), "9:29", "at most 100%"},
      {on_upstream("retry: {attempts: 99999999999999999999}"), "9:23", "from 1 to 100"},
      {on_route("hedge: {after: p10}"), "5:24", "from 50 to 99.9"},
      {on_route("rate_limit: {rate: 0/s}"), "5:28", "must be above 0"},
      {on_route("rate_limit: {rate: fast}"), "5:28", "must be a rate such as"},
      {on_route("rate_limit: [{rate: 1/s}, {rate: 1/s, burst: 0}]"), "5:54", "from 1 to"},
      {on_route("rate_limit: {rate: 1/s, key_header: K, overrides: {a.b: 0/s}}"), "5:65",
       "above 0"},
      {file_with("retry: {attempts: 2}", "retry: {base: 9d}"), "9:19", "24 hours"},
      {file_with("deadline: 5ms", "deadline_margin: 5ms"), "5:19", "must exceed"},
      {with_endpoints("[9000, '127.0.0.1:9000']"), "4:23", "repeat an earlier address"},
      {on_top("threads: 0"), "10:10", "from 1 to 256"},
      {on_top("limits: {head_size: 1GiB}"), "10:21", "from 1KiB to 1MiB"},
      {on_top("limits: {idle_timeout: 0s}"), "10:24", "from 1 ms to 24 h"},
  });
}

TEST(ConfigMistakes, HabitsFromElsewhereGetTheirCure) {
  expect_one_each({
      {with_endpoints("a:9000,b:9000"), "4:16", "several addresses go in a list"},
      {with_endpoints("[[::1]:9000]"), "4:17", "put quotes round an IPv6 address"},
      {with_endpoints("[grpc://app:9000]"), "4:17", "h2c:// for gRPC"},
      {on_top("dns: {servers: [localhost]}"), "10:17", "must be an IP address"},
  });
  for (const char* lines : {"deadline:2s", "deadline:2s\n    retry: off"}) {
    const auto message = mistakes_in(on_upstream(lines));
    EXPECT_TRUE(message.ends_with("line 9 needs a space after its colon")) << message;
  }
}

TEST(ConfigMistakes, SettingsForOperationAreChecked) {
  expect_one_each({
      {on_top("admin: on"), "10:8", "must be an address"},
      {on_top("admin: https://127.0.0.1:9901"), "10:8", "has no TLS"},
      {on_top("admin: {address: 9901, token: short}"), "10:31", "must be 16 to 1024"},
      {on_top("drain: {delay: 2d}"), "10:16", "from 0 ms to 24 h"},
      {on_top("dns: {refresh: 0s}"), "10:16", "from 10 ms to 24 h"},
      {on_top("access_log: stderr"), "10:13", "must be \"stdout\""},
      {on_top("limits: {connections: 0}"), "10:23", "from 1 to"},
      {on_top("limits: {memory: 512}"), "10:18", "must be from"},
  });
}

TEST(ConfigMistakes, WhatWouldHaveNoEffectIsRefused) {
  expect_one_each({
      {on_route("retry: {budget: 5%}"), "5:25", "set it there"},
      {on_upstream("concurrency: {min_limit: 2, limit: 4}"), "9:30", "beside a fixed limit"},
      {on_upstream("concurrency: {min_limit: -1}"), "9:30", "min_limit"},
      {on_upstream("concurrency: {algorithm: vegas}"), "9:30", "library only"},
      {on_upstream("hedge: {attempts: 3}"), "9:5", R"(needs the key "after")"},
      {on_upstream("fault: {share: 5%}"), "9:5", R"(needs a "delay" or an "error")"},
      {on_route("concurrency: {per_key: 3}"), "5:9", "together"},
      {on_route("concurrency: {queue: 3}"), "5:9", R"(needs a "limit")"},
      {on_route("rate_limit: {rate: 1/s, overrides: {a: 2/s}}"), "5:33", R"(without "key_header")"},
      {on_route("fallback: {}"), "5:9", R"(needs "stale")"},
      {on_route("guard: off\n        rate_limit: {rate: 1/s}"), "6:9", R"(with "guard: off")"},
      {file_with("concurrency: {per_key: 1, key_header: A}",
                 "concurrency: {per_key: 2, key_header: B}"),
       "5:47", "same as the upstream's"},
  });
}

TEST(ConfigMistakes, RoutesAndListenersMustFitTogether) {
  const std::string routes = ", routes: {upstream: shop}}\n";
  expect_one_each({
      {with_listeners("- {address: 1, routes: {upstream: shops}}"), "3:35", R"(mean "shop"?)"},
      {on_route("prefix: /a\n      - {prefix: /a/, upstream: shop}"), "6:9", "route on line 4"},
      {with_listeners("- {address: 1" + routes + "- {address: 'localhost:1'" + routes), "4:13",
       "taken by the earlier listener"},
      {with_listeners("- {address: 9000" + routes), "3:19", "leads back to its own listener"},
      {with_listeners("- {address: 1, trusted_peers: [10.0.0.0/33]" + routes), "3:32", "0 to 32"},
      {on_route("criticality: critcal"), "5:22", R"(did you mean "critical"?)"},
      {on_route("prefix: /api*"), "5:17", "whole segment"},
      {on_route("prefix: /a/../b"), "5:17", "segment"},
      {on_route("host: a.example:80"), "5:15", "no scheme, port or path"},
  });
}

TEST(ConfigMistakes, TextThatWouldBreakHttpIsRefused) {
  expect_one_each({
      {on_upstream("set_headers: {content-LENGTH: 5}"), "9:35", "framing"},
      {on_upstream("set_headers: {Transfer-Encoding: a}"), "9:38", "framing"},
      {on_upstream("set_headers: {Host: a}"), "9:25", R"(use the upstream's "host")"},
      {on_upstream("set_headers: {Seawall-Attempt: 1}"), "9:36", "the proxy writes"},
      {on_upstream("set_headers: {a b: c}"), "9:24", "one word"},
      {on_upstream("set_headers: {A: b, a: c}"), "9:28", "repeats a header"},
      {on_upstream(R"(set_headers: {A: "b\r\nC: d"})"), "9:22", "one line"},
      {on_upstream(R"(set_headers: {A: "${NOPE}"})"), "9:22", R"("NOPE", which is not set)"},
      {on_upstream(R"(set_headers: {A: "${B:=c}"})"), "9:22", "not of the form ${NAME}"},
      {on_upstream(R"(host: "a\r\nb")"), "9:11", "no host name"},
      {on_upstream("health: {path: /a b}"), "9:20", "percent-encoded"},
      {on_upstream("outcomes: {success: 500, transient: 500}"), "9:41", R"(under "success")"},
      {on_route("fallback: {status: 100}"), "5:28", "from 200 to 599"},
      {on_route("fallback: {status: 204, body: a}"), "5:9", "status 204 forbids"},
      {on_route("fallback: {body: caf\xe9 noir}"), "5:26", "not valid UTF-8"},
      {on_route(R"(name: "a\nb")"), "5:15", "one line"},
      {on_top("name: a, b"), "10:7", "one word"},
  });
}

std::string replaced(std::string text, char letter, const std::string& with) {
  for (auto at = text.find(letter); at != std::string::npos;
       at = text.find(letter, at + with.size())) {
    text.replace(at, 1, with);
  }
  return text;
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : ascii) {
    wide += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  }
  return wide;
}

TEST(ConfigFiles, MeanTheSameHoweverTheyWereSaved) {
  const auto clean = on_top("name:\tedge  \nx-note: |\n  text\n");
  const auto windows = replaced(clean, '\n', "\r\n");
  for (const auto& saved : {clean, windows, "\xef\xbb\xbf" + windows, as_utf16(windows, false),
                            as_utf16(clean, true), "# caf\xe9\n---\n" + clean + "...\n",
                            clean + "---\n", clean.substr(0, clean.size() - 1), clean + "\n\n  "}) {
    const auto config = read(saved);
    EXPECT_EQ(config.name, "edge");
    EXPECT_EQ(config.upstreams.at(0).guard.endpoints.at(0).address, "127.0.0.1:9000");
  }
}

TEST(ConfigFiles, WithAnUnclosedQuoteAreRefusedHoweverTheyWereSaved) {
  for (const char* end : {"zone: \"east\nthreads: 2\n", "zone: 'east\n\n  ", "zone: \"east"}) {
    const auto plain = on_top(end);
    const auto windows = replaced(plain, '\n', "\r\n");
    for (const auto& saved :
         {plain, "\xef\xbb\xbf" + windows, as_utf16(plain, false), as_utf16(windows, false),
          as_utf16(plain, true), as_utf16(windows, true)}) {
      EXPECT_NE(mistakes_in(saved).find("a quote is never closed"), npos) << end;
    }
  }
}

TEST(ConfigFiles, InUtf16KeepALetterThatHasTheByteOfACarriageReturn) {
  const std::string line =
      "{listeners: {address: 1, routes: {upstream: a}}, upstreams: {a: {endpoints: 2}}, zone: Z}";
  auto saved = as_utf16(line, false);
  saved.replace(saved.find('Z'), 2, "\x0d\x01");
  EXPECT_EQ(read(saved).upstreams.at(0).guard.zone, "\u010d");
}

TEST(ConfigFiles, WithCarriageReturnsAloneAreToldSo) {
  for (const std::string start : {"", "# A comment\n", "threads: 1  # A comment\n"}) {
    try {
      (void)read(replaced(start + on_top("name: edge\n"), '\n', "\r"));
      ADD_FAILURE() << start;
    } catch (const BadFile& error) {
      EXPECT_NE(std::string_view{error.what()}.find("carriage return alone"), npos) << error.what();
    }
  }
}

TEST(ConfigFiles, MayBeJson) {
  const auto config = read(
      "{\n\t\"listeners\": [{\"address\": 81, \"routes\": [{\"upstream\": \"a\"}]}],\n"
      "\t\"upstreams\": {\"a\": {\"endpoints\": [\"b:82\"], \"retry\": false}}\n}\n");
  EXPECT_FALSE(config.upstreams.at(0).guard.retry.enabled);
}

TEST(ConfigFiles, AnOwnKeyBeatsAMergedOneAndAnEarlierMergeBeatsALater) {
  const auto guard = read(
                         "x-a: &a {deadline: 1s, slow_start: 1s}\n"
                         "x-b: &b {slow_start: 2s, attempt_timeout: 2s}\n" +
                         on_upstream("<<: [*a, *b]\n    deadline: 3s"))
                         .upstreams.at(0)
                         .guard;
  EXPECT_EQ((std::vector<Duration>{guard.slow_start, guard.attempt_timeout, guard.deadline}),
            (std::vector<Duration>{1s, 2s, 3s}));
}

TEST(ConfigFiles, ThatAreNotOneDocumentSayWhy) {
  expect_one_each({
      {"", "1:1", "is empty"},
      {"# nothing yet\n", "1:1", "is empty"},
      {"- a\n", "1:1", "must be a map"},
      {"```yaml\nname: a\n```\n", "1:1", "Markdown fence"},
      {"name:\u00a0a\nzone: b\n", "2:5", "line 1 has a no-break space"},
      {",", "1:1", "not valid YAML"},
      {on_top("---\nname: b\n"), "10:1", "a second document"},
      {"listeners:\n\t- address: 1\n", "2:2", "spaces, not tabs"},
      {on_top("zone: \"east\nthreads: 2\n"), "12:1", "a quote is never closed"},
      {with_endpoints("[${A}:80]"), "4:18", "quotes round a value that has ${NAME}"},
      {on_route("host: *.example"), "5:15", "starts with *"},
      {on_top("zone: !env ZONE"), "10:7", "is not supported"},
      {on_top("x-a: &a [*a]"), "10:10", "inside its own anchor"},
      {on_upstream("<<: text"), "9:5", "only a map can be merged"},
  });
}

TEST(ConfigFiles, AreBoundedInSizeDepthAndExpansion) {
  std::string aliases = "x-0: &0 [a, a, a, a, a, a, a, a, a, a]\n";
  for (char level = '1'; level <= '9'; ++level) {
    aliases +=
        replaced(replaced("x-N: &N [*P, *P, *P, *P, *P, *P, *P, *P, *P, *P]\n", 'N', {level}), 'P',
                 {static_cast<char>(level - 1)});
  }
  expect_one_each({
      {on_top("#" + std::string(1U << 20, ' ')), "1:1", "larger than 1 MiB"},
      {std::string(5000, '[') + std::string(5000, ']'), "1:33", "more than 32 levels"},
      {aliases, "6:38", "more than 16 MiB"},
  });
}

}  // namespace
}  // namespace seawall::config
