#include "proxy/upstream/kubernetes/endpoint_slices.hpp"

#include <stdexcept>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace seawall::proxy::kubernetes {
namespace {

using Kind = EndpointSlices::Event::Kind;

std::string slice_json(const std::string& name, const std::string& endpoints,
                       const std::string& ports = R"({"name": "http", "port": 80})") {
  return R"({"metadata": {"name": ")" + name + R"(", "resourceVersion": "8"}, "ports": [)" + ports +
         R"(], "endpoints": [)" + endpoints + "]}";
}

std::string endpoint_json(const std::string& address, const std::string& more = R"("x": 0)") {
  return R"({"addresses": [")" + address + R"("], )" + more + "}";
}

std::string event_json(const std::string& type, const std::string& object) {
  return R"({"type": ")" + type + R"(", "object": )" + object + "}";
}

EndpointSlices listing(const std::string& items) {
  EndpointSlices slices;
  slices.take_list(R"({"metadata": {"resourceVersion": "7"}, "items": [)" + items + "]}");
  return slices;
}

TEST(EndpointSlices, AServiceIsTheUnionOfItsSlicesAndEachHasItsOwnNumberForThePort) {
  const auto slices =
      listing(slice_json("a", endpoint_json("10.0.0.2", R"("zone": "east")")) + "," +
              slice_json("b", endpoint_json("10.0.0.2", R"("conditions": {"ready": false})")) +
              "," + slice_json("c", endpoint_json("10.0.0.2")) + "," +
              slice_json("d", R"({"addresses": ["10.0.0.1", "10.0.0.9"]})",
                         R"({"name": "http", "port": 81, "appProtocol": "kubernetes.io/h2c"})"));
  EXPECT_EQ(slices.select("http").location,
            (Location{{.ip = "10.0.0.1", .port = 81, .h2c = true},
                      {.ip = "10.0.0.2", .port = 80, .zone = "east"}}));
  EXPECT_EQ(slices.select("").location, slices.select("http").location);
  EXPECT_EQ(slices.select("81").location.size(), 1);
}

TEST(EndpointSlices, TerminatingPodsThatStillServeAreTheLastResort) {
  const std::string others =
      endpoint_json("10.0.0.1", R"("conditions": {"ready": false, "serving": false})") + "," +
      endpoint_json("10.0.0.2",
                    R"("conditions": {"ready": false, "serving": false, "terminating": true})");
  const std::string leaving =
      endpoint_json("10.0.0.3", R"("conditions": {"ready": false, "terminating": true})");
  const auto select = [](const std::string& endpoints) {
    return listing(slice_json("a", endpoints)).select("http");
  };
  EXPECT_EQ(select(others + "," + leaving + "," + endpoint_json("10.0.0.4")).location,
            (Location{{"10.0.0.4", 80}}));
  EXPECT_EQ(select(others + "," + leaving).location, (Location{{"10.0.0.3", 80}}));
  EXPECT_EQ(select(others).location, Location{});
  EXPECT_EQ(select(others).remark, "has no pod that is ready");
}

TEST(EndpointSlices, APodWithBothKindsOfAddressIsOneReplica) {
  const std::string pod = R"("targetRef": {"name": "one"})";
  const auto slices =
      listing(slice_json("a", endpoint_json("fd00::1", pod) + "," +
                                  endpoint_json("fd00::2", R"("targetRef": {"name": "two"})")) +
              "," + slice_json("b", endpoint_json("10.0.0.1", pod)));
  EXPECT_EQ(slices.select("http").location,
            (Location{{"10.0.0.1", 80, "fd00::1"}, {"fd00::2", 80}}));
}

TEST(EndpointSlices, AServiceThatGivesNoReplicaSaysWhy) {
  const auto several =
      listing(slice_json("a", endpoint_json("10.0.0.1"),
                         R"({"name": "web", "port": 80}, {"name": "rpc", "port": 90},
                                             {"name": "dns", "port": 53, "protocol": "UDP"})"));
  const std::string cure = "; give a port's name, or its number on the pods: rpc (90), web (80)";
  EXPECT_EQ(several.select("dns").remark, "has no such port" + cure);
  EXPECT_EQ(several.select("").remark, "has several ports" + cure);
  EXPECT_THAT(listing("").select("").remark, testing::StartsWith("has no EndpointSlice"));
  EXPECT_THAT(listing(slice_json("a", endpoint_json("a.test"))).select("").remark,
              testing::StartsWith("has only DNS names"));
  EXPECT_EQ(
      listing(R"({"metadata": {"name": "a"}, "ports": null, "endpoints": null})").select("").remark,
      "has no pod");
}

TEST(EndpointSlices, EventsReplaceWholeSlicesAndAdvanceTheVersion) {
  auto slices = listing(slice_json("a", endpoint_json("10.0.0.1")));
  EXPECT_EQ(slices.version(), "7");
  slices.take_event(event_json("ADDED", slice_json("b", endpoint_json("10.0.0.2"))));
  slices.take_event(event_json("MODIFIED", slice_json("b", endpoint_json("10.0.0.3"))));
  slices.take_event(event_json("DELETED", slice_json("a", endpoint_json("10.0.0.1"))));
  EXPECT_EQ(slices.version(), "8");
  EXPECT_EQ(
      slices.take_event(event_json("BOOKMARK", R"({"metadata": {"resourceVersion": "x9"}})")).kind,
      Kind::bookmark);
  EXPECT_EQ(slices.take_event(event_json("ERROR", R"({"code": 410})")).status.code, 410);
  EXPECT_EQ(slices.version(), "x9");
  EXPECT_EQ(slices.select("http").location, (Location{{"10.0.0.3", 80}}));
}

TEST(EndpointSlices, ADocumentThatCannotBeUsedChangesNothing) {
  auto slices = listing(slice_json("a", endpoint_json("10.0.0.1")));
  std::string too_many = R"({"metadata": {"resourceVersion": "9"}, "items": [)";
  for (std::size_t i = 0; i < EndpointSlices::most_slices; ++i) {
    too_many += slice_json(std::to_string(i), "") + ",";
  }
  too_many += slice_json("last", "") + "]}";
  for (const std::string& document : {std::string{"<html>"}, std::string{"[]"}, too_many,
                                      std::string(50'000, '[') + std::string(50'000, ']')}) {
    EXPECT_THROW(slices.take_list(document), std::runtime_error);
    EXPECT_THROW(slices.take_event(document), std::runtime_error);
  }
  EXPECT_EQ(slices.version(), "7");
  EXPECT_EQ(slices.select("http").location, (Location{{"10.0.0.1", 80}}));
}

}  // namespace
}  // namespace seawall::proxy::kubernetes
