#include <string>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/address.hpp"
#include "files.hpp"

namespace seawall::config {
namespace {

TEST(KubernetesSettings, AnEndpointNamesAServiceItsNamespaceAndAPort) {
  const auto service = [](const char* text) { return parse_endpoint_address(text).service; };
  EXPECT_EQ(service("kubernetes://orders"), (ServicePort{"orders", "", ""}));
  EXPECT_EQ(service("Kubernetes://orders:08080/"), (ServicePort{"orders", "", "8080"}));
  EXPECT_EQ(service("kubernetes://orders.shop:http"), (ServicePort{"orders", "shop", "http"}));
  EXPECT_EQ(service("kubernetes://a.b.svc.cluster.local.:c"), (ServicePort{"a", "b", "c"}));
  EXPECT_EQ(service("kubernetes:443"), std::nullopt);
  EXPECT_EQ(parse_endpoint_address("h2c+kubernetes://orders:rpc").scheme, Scheme::h2c);
  const Address secure = parse_endpoint_address("https+kubernetes://orders.shop.svc:web");
  EXPECT_EQ(secure.scheme, Scheme::https);
  EXPECT_EQ(authority_of(secure), "orders.shop.svc");
  EXPECT_EQ(to_string(secure), "kubernetes://orders.shop.svc:web");
}

TEST(KubernetesSettings, AFileCanBeCheckedOutsideItsPod) {
  const Config config = read(with_endpoints("kubernetes://orders:http") +
                             "\nkubernetes: {ca: /absent, namespace: shop}");
  EXPECT_EQ(config.kubernetes.ca, "/absent");
  EXPECT_EQ(config.kubernetes.namespace_name, "shop");
}

TEST(KubernetesSettings, MistakesAreExplained) {
  for (const auto& [file, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {with_endpoints("kubernetes://shop/orders:http"), "SERVICE.NAMESPACE:PORT"},
           {with_endpoints("kubernetes://a.example.com:80"), "SERVICE.NAMESPACE:PORT"},
           {with_endpoints("kubernetes://:80"), "SERVICE.NAMESPACE:PORT"},
           {with_endpoints("kubernetes://my_app:80"), "lower-case letters"},
           {with_endpoints("kubernetes://app:a=b"), "lower-case letters"},
           {with_endpoints("kubernetes://app:0"), "from 1 to 65535"},
           {with_endpoints("k8s://app:80"), "kubernetes://orders:http"},
           {with_listeners("  address: kubernetes://app:80\n  routes: {upstream: shop}"),
            "an upstream's endpoint"},
           {on_top("kubernetes: {server: http://10.0.0.1:8001}"), "must begin with https://"},
           {on_top("kubernetes: {token: abc}"), "token_file"},
           {on_upstream("health: {path: /up, grpc: on}"), "one or the other"}}) {
    EXPECT_THAT([&file = file] { read(file); },
                testing::ThrowsMessage<BadFile>(testing::HasSubstr(words)));
  }
}

}  // namespace
}  // namespace seawall::config
