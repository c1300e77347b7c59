#include "net/proxy_protocol.hpp"

#include <string>

#include <gtest/gtest.h>

namespace seawall::net {
namespace {

using namespace std::string_literals;

std::string said_by(std::string_view bytes) {
  const ProxyHeader header = parse_proxy_header(bytes);
  if (header.state != ProxyHeader::State::valid) {
    return header.state == ProxyHeader::State::malformed ? "malformed" : "incomplete";
  }
  const auto& source = header.source;
  return (source ? ip_text(source->ip) + " " + std::to_string(source->port) : "nobody") + " in " +
         std::to_string(header.size);
}

std::string binary(char command, char family, const std::string& rest) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command + family + static_cast<char>(rest.size() / 256) +
         static_cast<char>(rest.size() % 256) + rest;
}

std::string ipv4_addresses() { return "\x7f\0\0\x02\x7f\0\0\x01\xff\x01\0\x50"s; }

TEST(ProxyProtocol, Version1NamesTheSource) {
  EXPECT_EQ(said_by("PROXY TCP4 127.0.0.2 127.0.0.1 65535 80\r\nGET"), "127.0.0.2 65535 in 41");
  EXPECT_EQ(said_by("PROXY TCP6 0::1 ::1 0 80\r\n"), "::1 0 in 26");
  EXPECT_EQ(said_by("PROXY UNKNOWN\r\n"), "nobody in 15");
  EXPECT_EQ(said_by("PROXY UNKNOWN " + std::string(91, 'f') + "\r\n"), "nobody in 107");
}

TEST(ProxyProtocol, Version1IsReadStrictly) {
  for (const std::string& line :
       {"TCP4 127.0.0.2 127.0.0.1 1"s, "TCP4 127.0.0.2 127.0.0.1 1 2 "s,
        "TCP4  127.0.0.2 127.0.0.1 1"s, "TCP4 127.0.0.02 127.0.0.1 1 2"s,
        "TCP4 127.0.0.2 127.0.0.1 01 2"s, "TCP4 127.0.0.2 127.0.0.1 1 65536"s,
        "TCP4 127.0.0.2\0 127.0.0.1 1 2"s, "TCP4 ::1 ::1 1 2"s, "TCP6 ::1 127.0.0.1 1 2"s,
        "UDP4 127.0.0.2 127.0.0.1 1 2"s, "UNKNOWNS"s, ""s, "UNKNOWN " + std::string(92, 'f')}) {
    EXPECT_EQ(said_by("PROXY " + line + "\r\n"), "malformed") << line;
  }
}

TEST(ProxyProtocol, Version2NamesTheSourceAndCountsItsExtensions) {
  const std::string loopback = std::string(15, '\0') + '\1';
  EXPECT_EQ(said_by(binary(0x21, 0x11, ipv4_addresses())), "127.0.0.2 65281 in 28");
  EXPECT_EQ(said_by(binary(0x21, 0x21, loopback + loopback + "\0\7\0\x50"s)), "::1 7 in 52");
  EXPECT_EQ(said_by(binary(0x21, 0x11, ipv4_addresses() + std::string(500, 'x')).substr(0, 28)),
            "127.0.0.2 65281 in 528");
}

TEST(ProxyProtocol, Version2NamesNobodyForAHealthCheckOrAnotherTransport) {
  EXPECT_EQ(said_by(binary(0x20, 0x11, ipv4_addresses())), "nobody in 28");
  EXPECT_EQ(said_by(binary(0x21, 0x00, "")), "nobody in 16");
  EXPECT_EQ(said_by(binary(0x21, 0x31, std::string(216, 'x'))), "nobody in 232");
}

TEST(ProxyProtocol, Version2IsReadStrictly) {
  for (const std::string& bytes :
       {binary(0x11, 0x11, ipv4_addresses()), binary(0x22, 0x11, ipv4_addresses()),
        binary(0x21, 0x41, ipv4_addresses()), binary(0x21, 0x13, ipv4_addresses()),
        binary(0x21, 0x21, ipv4_addresses()) + std::string(50, 'x')}) {
    EXPECT_EQ(said_by(bytes), "malformed");
  }
}

TEST(ProxyProtocol, EveryBeginningOfAHeaderIsIncomplete) {
  for (const auto& whole : {"PROXY TCP6 ::1 ::1 1 2\r\n"s, binary(0x21, 0x11, ipv4_addresses())}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_EQ(said_by(whole.substr(0, size)), "incomplete") << size;
    }
  }
}

TEST(ProxyProtocol, AnotherProtocolIsMalformedAtOnce) {
  for (const char* start : {"G", "PO", "PRI", "\x16", "\r\nG"}) {
    EXPECT_EQ(said_by(start), "malformed") << start;
  }
}

}  // namespace
}  // namespace seawall::net
