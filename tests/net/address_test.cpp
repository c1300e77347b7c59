#include "net/address.hpp"

#include <gtest/gtest.h>

namespace seawall::net {
namespace {

TEST(ClientNetwork, OnlyPublicIpv6AddressesAreGrouped) {
  const auto network_of = [](const char* ip) { return client_network_text(parse_ip(ip).value()); };
  EXPECT_EQ(network_of("2001:DB8:0:1:a:b:c:d"), "2001:db8:0:1::/64");
  EXPECT_EQ(network_of("::ffff:127.0.0.2"), "127.0.0.2");
  EXPECT_EQ(network_of("fd00::2"), "fd00::2");
  EXPECT_EQ(network_of("64:ff9b::7f00:2"), "64:ff9b::7f00:2");
}

}  // namespace
}  // namespace seawall::net
