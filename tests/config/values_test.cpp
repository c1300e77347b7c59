#include <initializer_list>
#include <string>

#include <gtest/gtest.h>

#include "config/address.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

using namespace std::chrono_literals;

template <class Parse>
std::string complaint(Parse parse, std::string_view text) {
  try {
    static_cast<void>(parse(text));
  } catch (const BadValue& error) {
    return error.what();
  }
  return "";
}

template <class Parse>
void expect_refused(Parse parse, std::initializer_list<std::string_view> texts) {
  for (const auto text : texts) {
    EXPECT_NE(complaint(parse, text), "") << "accepted " << quote(text);
  }
}

TEST(Quantities, DurationsAreWrittenSoThatTheyReadBack) {
  EXPECT_EQ(format_duration(250ms), "250 ms");
  EXPECT_EQ(format_duration(1234567us), "1.23 s");
  EXPECT_EQ(format_duration(90min), "90 min");
  EXPECT_EQ(format_duration(24h), "24 h");
  EXPECT_EQ(format_duration(1ns), "0 ms");
  for (const Duration span : std::initializer_list<Duration>{40us, 3ms, 1500ms, 90s, 24h}) {
    EXPECT_EQ(parse_duration(format_duration(span)), span);
  }
}

TEST(Quantities, DurationsAreReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("0.29s"), 290ms);
  EXPECT_EQ(parse_duration(" 10 min "), 10min);
  EXPECT_EQ(parse_duration("10m"), 10min);
  EXPECT_EQ(parse_duration("2 seconds"), 2s);
  EXPECT_EQ(parse_duration("1h30m0.5s"), 90min + 500ms);
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Quantities, ADurationThatCouldBeMisreadIsRefused) {
  expect_refused(parse_duration, {"", "30", "s", "-1s", "1m-5s", "1m30", "1,5s", "1M", "1mss",
                                  "nans", "infs", "1e400s", "9999999d", "0x10s"});
}

TEST(Quantities, ARateNeedsAPeriod) {
  EXPECT_EQ(parse_rate("500/s"), (Rate{500, 1s}));
  EXPECT_EQ(parse_rate("0.5 / minute"), (Rate{0.5, 1min}));
  EXPECT_EQ(parse_rate("20/10s"), (Rate{20, 10s}));
  expect_refused(parse_rate, {"500", "/s", "500/", "500/10", "500/week", "5k/s", "1,000/s"});
}

TEST(Quantities, AShareNeedsAPercentSign) {
  EXPECT_EQ(parse_ratio("12.5 %"), 12.5_pct);
  EXPECT_EQ(complaint(parse_ratio, "0.1"), R"(needs a percent sign; did you mean "10%"?)");
  EXPECT_EQ(complaint(parse_ratio, "50"), R"(needs a percent sign; did you mean "50%"?)");
  expect_refused(parse_ratio, {"", "%", "nan%", "inf%", "5%%"});
}

TEST(Quantities, AWholeNumberIsDecimalAndHasNoFraction) {
  const auto parse = [](std::string_view text) { return parse_integer(text); };
  EXPECT_EQ(parse("010"), 10);
  EXPECT_EQ(parse("3.0"), 3);
  expect_refused(parse, {"", "2.5", "1,000", "0x10", "three", "nan"});
}

TEST(Addresses, EveryUsualFormIsUnderstoodAndAPortAloneIsOnLoopback) {
  const auto read = [](std::string_view text) { return to_string(parse_listen_address(text)); };
  EXPECT_EQ(read("8080"), "127.0.0.1:8080");
  EXPECT_EQ(read(":8080"), "127.0.0.1:8080");
  EXPECT_EQ(read("LocalHost:8080"), "localhost:8080");
  EXPECT_EQ(read("0.0.0.0:0"), "0.0.0.0:0");
  EXPECT_EQ(read("HTTP://my_app.internal:81/"), "my_app.internal:81");
  EXPECT_EQ(read("http://app"), "app:80");
  EXPECT_EQ(read("[0:0::1]:8080"), "[::1]:8080");
  EXPECT_EQ(read("http://[::1]"), "[::1]:80");
}

TEST(Addresses, WhatIsNotAHostAndAPortIsRefused) {
  expect_refused(parse_endpoint_address, {"",
                                          ":",
                                          "0",
                                          "app",
                                          "app:",
                                          "app:0",
                                          "app:65536",
                                          "app:-1",
                                          "app:http",
                                          "::1:8080",
                                          "[::1",
                                          "[::1]x:80",
                                          "256.0.0.1:80",
                                          "1.2.3:80",
                                          "a b:80",
                                          "*:80",
                                          "http://",
                                          "http://8080",
                                          "http://app/v1",
                                          "http://me:pw@app",
                                          "ftp://app:21",
                                          "/run/a.sock",
                                          "unix:",
                                          std::string_view{"1.2.3.4\0x:80", 12}});
}

TEST(Addresses, ANetworkIsNeverWiderThanWhatWasWritten) {
  EXPECT_EQ(parse_network("172.16.0.0/12"), "172.16.0.0/12");
  EXPECT_EQ(parse_network("::1"), "::1/128");
  EXPECT_EQ(parse_network("0.0.0.0/0"), "0.0.0.0/0");
  EXPECT_EQ(complaint(parse_network, "10.1.2.3/15"),
            R"(has bits set past its prefix; did you mean "10.0.0.0/15" or "10.1.2.3"?)");
  expect_refused(parse_network, {"", "localhost", "10.0.0/8", "10.0.0.0/", "::/129", "::/-1"});
}

TEST(Addresses, AWildcardListenerReceivesLoopbackButNotAnotherHost) {
  EXPECT_TRUE(receives({"0.0.0.0", 80}, {"localhost", 80}));
  EXPECT_FALSE(receives({"0.0.0.0", 80}, {"10.0.0.1", 80}));
  EXPECT_FALSE(receives({"127.0.0.1", 0}, {"127.0.0.1", 0}));
}

}  // namespace
}  // namespace seawall::config
