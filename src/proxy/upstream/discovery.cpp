#include "proxy/upstream/discovery.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "proxy/upstream/dns_discovery.hpp"
#include "proxy/upstream/kubernetes/kubernetes_discovery.hpp"

namespace seawall::proxy {
namespace {

/// Keeps a line of the log readable.
constexpr std::size_t most_listed = 8;

class EveryDiscovery final : public Discovery {
 public:
  explicit EveryDiscovery(EventLog& log)
      : kinds_{std::make_unique<DnsDiscovery>(log), std::make_unique<KubernetesDiscovery>(log)} {}

  void check(const config::Config& config) const override {
    for (const auto& kind : kinds_) {
      kind->check(config);
    }
  }

  void follow(const Topology& topology) override {
    for (const auto& kind : kinds_) {
      kind->follow(topology);
    }
  }

  [[nodiscard]] bool ready() const override {
    return std::ranges::all_of(kinds_, [](const auto& kind) { return kind->ready(); });
  }

  [[nodiscard]] bool informed() const override {
    return std::ranges::all_of(kinds_, [](const auto& kind) { return kind->informed(); });
  }

 private:
  std::array<std::unique_ptr<Discovery>, 2> kinds_;
};

}  // namespace

std::unique_ptr<Discovery> make_discovery(EventLog& log) {
  return std::make_unique<EveryDiscovery>(log);
}

std::string list_of(std::span<const std::string> addresses) {
  const auto listed = addresses.first(std::min(addresses.size(), most_listed));
  const std::size_t more = addresses.size() - listed.size();
  return fmt::format("{}{}", fmt::join(listed, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace seawall::proxy
