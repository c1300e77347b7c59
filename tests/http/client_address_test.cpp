#include "http/client_address.hpp"

#include <gtest/gtest.h>

namespace seawall::http {
namespace {

/// The peer is 127.0.0.1, and 127.0.0.0/24 are the trusted proxies.
std::string client_of(const std::vector<Field>& fields,
                      std::vector<std::string> headers = {"X-Forwarded-For", "Forwarded"},
                      Trust trust = Trust::full) {
  const FrontProxies proxies{{net::Network{"127.0.0.0/24"}}, std::move(headers)};
  return net::ip_text(client_address(fields, {.address = net::parse_ip("127.0.0.1").value(),
                                              .trust = trust,
                                              .proxies = std::make_shared<FrontProxies>(proxies)}));
}

std::string listed_client(std::string_view list) { return client_of({{"x-forwarded-for", list}}); }
std::string forwarded_client(std::string_view list) { return client_of({{"Forwarded", list}}); }

TEST(ClientAddress, IsTheLastThatIsNoTrustedProxy) {
  EXPECT_EQ(listed_client("127.9.9.9, 127.1.1.1"), "127.1.1.1");
  EXPECT_EQ(listed_client("127.9.9.9,127.1.1.1 ,\t127.0.0.2, ::ffff:127.0.0.3"), "127.1.1.1");
  EXPECT_EQ(listed_client("127.0.0.3, 127.0.0.2"), "127.0.0.3");
  EXPECT_EQ(client_of({}), "127.0.0.1");
}

TEST(ClientAddress, SeveralLinesAreOneList) {
  EXPECT_EQ(client_of({{"X-Forwarded-For", "127.9.9.9"},
                       {"X-Forwarded-For", "127.8.8.8, 127.1.1.1"},
                       {"Accept", "127.7.7.7"},
                       {"X-Forwarded-For", "127.0.0.2"}}),
            "127.1.1.1");
}

TEST(ClientAddress, OnlyATrustedPeerIsBelieved) {
  for (const Trust trust : {Trust::none, Trust::scheme}) {
    EXPECT_EQ(client_of({{"X-Real-IP", "127.1.1.1"}}, {"X-Real-IP"}, trust), "127.0.0.1");
  }
}

TEST(ClientAddress, AHeaderThatTheProxyDoesNotSetIsNotRead) {
  const std::vector<Field> both{{"Forwarded", "for=127.1.1.1"}, {"X-Forwarded-For", "127.2.2.2"}};
  EXPECT_EQ(client_of(both), "127.2.2.2");
  EXPECT_EQ(client_of(both, {"Forwarded"}), "127.1.1.1");
  EXPECT_EQ(client_of(both, {"X-Real-IP"}), "127.0.0.1");
  EXPECT_EQ(client_of(both, {}), "127.0.0.1");
  EXPECT_EQ(client_of({both[0], {"X-Forwarded-For", "unknown"}}), "127.0.0.1");
}

TEST(ClientAddress, PortsBracketsAndSpellingMakeNoOtherClient) {
  EXPECT_EQ(listed_client("127.1.1.1:4711"), "127.1.1.1");
  EXPECT_EQ(listed_client("[0::1]:4711"), "::1");
  EXPECT_EQ(listed_client("0:0::0001"), "::1");
  EXPECT_EQ(forwarded_client(R"(proto=https;For="[::1]:_port";by=127.0.0.9)"), "::1");
}

TEST(ClientAddress, NothingIsReadPastAnEntryThatIsNoAddress) {
  EXPECT_EQ(listed_client("127.9.9.9, unknown, 127.0.0.2"), "127.0.0.2");
  for (const char* last : {"for=_hidden", "proto=https", "for=127.8.8.8;for=127.1.1.1"}) {
    EXPECT_EQ(forwarded_client(std::string{"for=127.9.9.9, "} + last), "127.0.0.1") << last;
  }
}

TEST(ClientAddress, AClientsQuotesCannotHideOrReplaceWhatTheProxyAdded) {
  EXPECT_EQ(forwarded_client(R"(for=127.9.9.9;a=", for=127.1.1.1;host="b")"), "127.1.1.1");
  EXPECT_EQ(forwarded_client(R"(for=127.1.1.1;host="a\",for=127.9.9.9;b=\\")"), "127.1.1.1");
  EXPECT_EQ(listed_client(R"(127.9.9.9", 127.1.1.1)"), "127.1.1.1");
}

}  // namespace
}  // namespace seawall::http
