#include "proxy/upstream/grpc_health.hpp"

#include <array>
#include <string>

#include <gtest/gtest.h>

namespace seawall::proxy::grpc_health {
namespace {

using namespace std::string_literals;

constexpr std::array<http::Field, 1> status_ok{{{"grpc-status", "0"}}};

TEST(GrpcHealth, ARequestNamesItsService) {
  EXPECT_EQ(request_for(""), "\0\0\0\0\0"s);
  EXPECT_EQ(request_for("up"), "\0\0\0\0\4\x0a\2up"s);
  const std::string name(300, 'x');
  EXPECT_EQ(request_for(name), "\0\0\0\1\x2f\x0a\xac\2"s + name);
}

TEST(GrpcHealth, OnlyServingWithStatusZeroPasses) {
  const std::string serving = "\0\0\0\0\2\x08\1"s;
  EXPECT_EQ(fault_in(serving, status_ok), "");
  EXPECT_EQ(fault_in(serving, {}), "the answer is not gRPC");
  EXPECT_EQ(fault_in(serving, std::array{http::Field{"grpc-status", "14"}}), "grpc-status 14");
  EXPECT_EQ(fault_in("\0\0\0\0\2\x08\2"s, status_ok), "NOT_SERVING");
  EXPECT_EQ(fault_in("\0\0\0\0\0"s, status_ok), "UNKNOWN");
}

TEST(GrpcHealth, FieldsOfALaterVersionAreSkipped) {
  EXPECT_EQ(fault_in("\0\0\0\0\x0e\x12\2\x08\2\x08\1\x18\x80\1\x25wxyz"s, status_ok), "");
}

TEST(GrpcHealth, AMalformedAnswerFails) {
  for (const std::string& body :
       {""s, "\0\0\0\0\3\x08\1"s, "\1\0\0\0\2\x08\1"s, "\0\0\0\0\2\x08\x81"s,
        "\0\0\0\0\4\x08\1\x12\x7f"s, "\0\0\0\0\3\x08\1\x17"s}) {
    EXPECT_EQ(fault_in(body, status_ok), "the answer is no HealthCheckResponse");
  }
}

}  // namespace
}  // namespace seawall::proxy::grpc_health
