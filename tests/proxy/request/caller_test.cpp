#include "proxy/request/caller.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace seawall::proxy {
namespace {

engine::CallerId caller_with(const std::vector<http::Field>& fields, std::string_view key = "") {
  return named_caller({.key = key}, fields, {1, 2});
}

TEST(Caller, CredentialsAndTenantHeadersTellCallersApart) {
  for (const char* name : {"authorization", "X-API-Key", "apikey", "X-Auth-Token", "X-Tenant"}) {
    EXPECT_NE(caller_with({{name, "a"}}), caller_with({{name, "b"}})) << name;
    EXPECT_EQ(caller_with({{name, "a"}}), caller_with({{"X-Request-Id", "1"}, {name, "a"}}));
  }
  EXPECT_NE(caller_with({{"Authorization", "gateway"}, {"X-Tenant-Id", "a"}}),
            caller_with({{"Authorization", "gateway"}, {"X-Tenant-Id", "b"}}));
}

TEST(Caller, AConfiguredKeyOutranksACredential) {
  EXPECT_EQ(caller_with({{"Authorization", "a"}}, "k"), caller_with({{"Authorization", "b"}}, "k"));
}

TEST(Caller, WhatChangesWithEachRequestMakesNoNewCaller) {
  EXPECT_EQ(caller_with({{"Authorization", "AWS4-HMAC-SHA256 Credential=a/s3, Signature=1"}}),
            caller_with({{"Authorization", "AWS4-HMAC-SHA256 Credential=a/s3, Signature=2"}}));
  EXPECT_EQ(caller_with({{"Cookie", "_ga=1; ai_session=1; csrftoken=1; JSESSIONID=a"}}),
            caller_with({{"Cookie", "_ga=2"}, {"Cookie", "JSESSIONID=a"}}));
  EXPECT_NE(caller_with({{"Cookie", "sid=a"}}), caller_with({{"Cookie", "sid=b"}}));
  EXPECT_EQ(caller_with({{"Cookie", "_ga=1"}, {"Sec-Fetch-User", "?1"}}), engine::anonymous_caller);
}

TEST(Caller, AnIdDependsOnTheHashKey) {
  EXPECT_NE(named_caller({.key = "k"}, {}, {1, 2}), named_caller({.key = "k"}, {}, {1, 3}));
}

}  // namespace
}  // namespace seawall::proxy
