#include "config/listeners.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/consistency_checks.hpp"
#include "files.hpp"

namespace seawall::config {
namespace {

using testing::HasSubstr;

/// A listener with those keys, each with a comma after it, and a route for each set of keys.
std::string listener_file(const std::string& keys, const std::vector<std::string>& routes) {
  std::string text = "- {address: 1, " + keys + " routes: [\n";
  for (const std::string& route : routes) {
    text += "    {upstream: shop, " + route + "},\n";
  }
  return with_listeners(text + "  ]}");
}

/// The mistakes, or else the warnings.
std::string said_of(const std::string& keys, const std::vector<std::string>& routes) {
  try {
    std::string said;
    for (const std::string& warning : warnings_on(read(listener_file(keys, routes)))) {
      said += "warning: " + warning;
    }
    return said;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

constexpr const char* by_address = "rate_limit: {rate: 5/s, key: client_address}";

TEST(RouteConditions, AreInTheDefaultNameButASecretIsNot) {
  const auto file = listener_file(
      "", {R"(prefix: /a/*/, method: [put, POST], header: {name: X-Key, value: "${KEY}"})"});
  const Route route = read(file, {{"KEY", "secret"}}).listeners.at(0).routes.at(0);
  EXPECT_EQ(route.operation.name, "PUT,POST /a/* x-key=${KEY}");
  EXPECT_EQ(route.header, (HeaderMatch{"x-key", "secret"}));
}

TEST(RouteConditions, TellRoutesOfOnePrefixApart) {
  EXPECT_EQ(said_of("", {"prefix: /", "method: GET", "method: HEAD", "header: {name: A}",
                         "header: {name: A, value: b}", "prefix: /*", "prefix: /%2A"}),
            "");
}

TEST(RouteConditions, ARouteThatAnotherLeavesNothingIsAMistake) {
  EXPECT_THAT(said_of("", {"method: [GET, PUT]", "method: put"}),
              HasSubstr("can never match PUT: it has the same host, prefix, method and header as "
                        "the route on line 4"));
  EXPECT_THAT(said_of("", {"prefix: /a/*", "prefix: /%61/*/"}), HasSubstr("can never match"));
  EXPECT_THAT(said_of("", {"header: {name: A}", "header: {name: a}"}), HasSubstr("never match"));
}

TEST(RouteConditions, OneThatNoRequestCanMeetIsAMistake) {
  for (const char* route : {"method: CONNECT", "method: []", "header: {name: Host}",
                            "header: {name: Upgrade}", "prefix: /a%2fb", "prefix: /a;b"}) {
    EXPECT_THAT(said_of("", {route}), HasSubstr("can never match")) << route;
  }
  EXPECT_THAT(said_of("", {"prefix: /a/%2e%2e"}), HasSubstr(R"(".." segment)"));
  EXPECT_THAT(said_of("", {"prefix: /a/**"}), HasSubstr("whole segment"));
  EXPECT_THAT(said_of("", {"method: '*'"}), HasSubstr("leave it out"));
  EXPECT_THAT(said_of("", {"method: any"}), HasSubstr("leave it out"));
  EXPECT_THAT(said_of("", {"prefix: /a/*, strip_prefix: true"}), HasSubstr("wildcard matched"));
}

TEST(RoutePrefix, AParameterInAFrameworksSpellingDrawsAWarning) {
  for (const char* route : {"prefix: '/users/{id}/export'", "prefix: '/users/:id'"}) {
    EXPECT_THAT(said_of("", {route}), HasSubstr("matches only itself")) << route;
  }
  EXPECT_EQ(said_of("", {"prefix: '/v1/users:search'"}), "");
}

TEST(FrontProxies, AreNotBelievedUnlessTheyAreListed) {
  for (const char* keys : {"proxy_protocol: on,", "client_address_header: Forwarded,"}) {
    EXPECT_THAT(said_of(keys, {""}), HasSubstr(R"(only from "trusted_peers")")) << keys;
  }
}

TEST(FrontProxies, ALimitByAddressNeedsToKnowWhereTheyPutIt) {
  const std::string trusting = "trusted_peers: 127.0.0.1, ";
  EXPECT_THAT(said_of(trusting, {by_address}), HasSubstr("must say which header"));
  for (const char* source : {"client_address_header: Forwarded,", "client_address_header: off,",
                             "proxy_protocol: on,"}) {
    EXPECT_EQ(said_of(trusting + source, {by_address}), "") << source;
  }
}

TEST(FrontProxies, AKeyThatClientsCanChooseOrMustShareDrawsAWarning) {
  EXPECT_THAT(said_of("", {"concurrency: {per_key: 1, key_header: x-forwarded-for}"}),
              HasSubstr(R"(warning: route "/" to "shop": "key_header: X-Forwarded-For" gives)"));
  EXPECT_THAT(said_of("trusted_peers: 0.0.0.0/0, client_address_header: Forwarded,", {by_address}),
              HasSubstr("any client can choose"));
  EXPECT_THAT(said_of("", {by_address}), HasSubstr("share one"));
}

TEST(LimitKey, WhatCouldHaveNoEffectIsAMistake) {
  const auto with = [](const std::string& keys) {
    return said_of("", {"rate_limit: {rate: 5/s, " + keys + "}"});
  };
  EXPECT_THAT(with("key: X-Tenant"), HasSubstr(R"(name a header with "key_header")"));
  EXPECT_THAT(with("key: client_address, key_header: A"), HasSubstr("keep one"));
  EXPECT_THAT(with("key: client_address, missing_key: refuse"), HasSubstr("no effect"));
  EXPECT_THAT(with("key: client_address, overrides: {127.0.0.0/8: 9/s}"),
              HasSubstr("one client's address"));
}

}  // namespace
}  // namespace seawall::config
