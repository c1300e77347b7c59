#include "proxy/upstream/kubernetes/kubernetes_discovery.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "config/address.hpp"
#include "proxy/telemetry/repeat_filter.hpp"
#include "proxy/upstream/kubernetes/slice_watch.hpp"

namespace seawall::proxy {
namespace {

struct WantedService {
  kubernetes::ApiServer server;
  config::ServicePort service;
  std::vector<std::shared_ptr<Cluster>> clusters{};
};

/// By `discovery_name`.
using WantedServices = std::map<std::string, WantedService>;

/// An outbound proxy does not count: a dependency that is missing must not make its pod unready.
bool serves_only_services(const config::Config& config) {
  const auto is_service = [](const config::Address& address) {
    return address.service.has_value();
  };
  const auto has_only_services = [&](const config::Upstream& upstream) {
    return std::ranges::all_of(upstream.addresses, is_service);
  };
  return std::ranges::all_of(config.upstreams, has_only_services) &&
         !std::ranges::all_of(config.listeners, &config::Listener::outbound);
}

std::string list_replicas(const Location& location) {
  std::vector<std::string> addresses;
  addresses.reserve(location.size());
  for (const Discovered& each : location) {
    addresses.push_back(to_string(config::Address{each.ip, each.port}));
  }
  return list_of(addresses);
}

}  // namespace

/// Passes what a watch finds to the clusters and to the log.
class KubernetesDiscovery::Service final : private kubernetes::SliceWatch::Listener {
 public:
  Service(std::string name, EventLog& log, std::function<void()> on_listed)
      : name_(std::move(name)), log_(log), on_listed_(std::move(on_listed)) {}

  void follow(const WantedService& wanted, net::Loop& loop, const std::stop_token& stop) {
    clusters_ = wanted.clusters;
    port_ = wanted.service.port;
    if (!watch_ || watch_->server() != wanted.server) {
      Listener& listener = *this;
      watch_.emplace(loop, wanted.server, wanted.service, listener, stop);
    }
    if (listed() || !trouble_.empty()) {
      tell_clusters();
    }
  }

  [[nodiscard]] bool listed() const { return selection_.has_value(); }
  [[nodiscard]] bool found() const { return selection_ && !selection_->misnamed; }

 private:
  void on_slices(const kubernetes::EndpointSlices& slices) override {
    kubernetes::Selection fresh = slices.select(port_);
    if (selection_ && selection_->location == fresh.location &&
        selection_->remark == fresh.remark) {
      return;
    }
    const auto& [location, remark, misnamed] = selection_.emplace(std::move(fresh));
    tell_clusters();
    on_listed_();
    if (remark.empty()) {
      log_.info(fmt::format("{} is at {}", name_, list_replicas(location)));
    } else {
      log_.warn(fmt::format("{} {}{}", name_, remark,
                            location.empty() ? "" : "; using " + list_replicas(location)));
    }
  }

  void on_watching() override {
    if (!std::exchange(trouble_, {}).empty()) {
      log_.info(name_ + " is being watched again");
    }
  }

  void on_trouble(const std::string& cause) override {
    if (std::exchange(trouble_, cause) == cause) {
      return;
    }
    tell_clusters();  // Requests that wait for the first list wait no longer.
    const bool keeps = selection_ && !selection_->location.empty();
    log_.warn(fmt::format("{} cannot be watched ({}){}", name_, cause,
                          keeps ? "; keeping " + list_replicas(selection_->location) : ""));
  }

  void tell_clusters() const {
    for (const auto& cluster : clusters_) {
      cluster->locate(name_, selection_ ? selection_->location : Location{},
                      std::chrono::steady_clock::now());
    }
  }

  const std::string name_;
  EventLog& log_;
  const std::function<void()> on_listed_;
  std::vector<std::shared_ptr<Cluster>> clusters_;
  std::string port_;
  /// Unset until the first list.
  std::optional<kubernetes::Selection> selection_;
  /// What the log last said was wrong. Empty while all is well.
  std::string trouble_;
  std::optional<kubernetes::SliceWatch> watch_;
};

/// The thread, and all that belongs to it.
class KubernetesDiscovery::Watches {
 public:
  Watches(EventLog& log, std::atomic<bool>& ready) : log_(log), ready_(ready) {}

  /// From any thread. With `needs_one`, the proxy is not ready until some Service is found.
  void follow(WantedServices wanted, bool needs_one) {
    loop_.inbox()->post([this, wanted = std::move(wanted), needs_one] {
      needs_one_ = needs_one;
      adopt(wanted);
    });
  }

 private:
  void run(const std::stop_token& stop) {
    stop_ = stop;
    const std::stop_callback stopping{stop, [this] { loop_.stop(); }};
    loop_.on_warning([this](std::string_view line) {
      if (repeats_.admits(line, loop_.now())) {
        log_.warn(line);
      }
    });
    loop_.run();
  }

  void adopt(const WantedServices& wanted) {
    std::erase_if(services_, [&](const auto& each) { return !wanted.contains(each.first); });
    for (const auto& [name, each] : wanted) {
      const auto place = services_.try_emplace(name, name, log_, [this] { review_readiness(); });
      place.first->second.follow(each, loop_, stop_);
    }
    review_readiness();
  }

  void review_readiness() {
    const auto listed = [](const auto& each) { return each.second.listed(); };
    const auto found = [](const auto& each) { return each.second.found(); };
    if (std::ranges::all_of(services_, listed) &&
        (!needs_one_ || std::ranges::any_of(services_, found))) {
      ready_ = true;
    }
  }

  EventLog& log_;
  std::atomic<bool>& ready_;
  net::Loop loop_;
  RepeatFilter repeats_;
  std::stop_token stop_;
  std::map<std::string, Service> services_;
  bool needs_one_ = false;
  /// Last, so that it runs only while the rest is there.
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

KubernetesDiscovery::KubernetesDiscovery(EventLog& log) : log_(log) {}

KubernetesDiscovery::~KubernetesDiscovery() = default;

void KubernetesDiscovery::check(const config::Config& config) const {
  for (const config::Upstream& upstream : config.upstreams) {
    for (const config::Address& address : upstream.addresses) {
      try {
        if (address.service) {
          kubernetes::ApiServer{config}.check(*address.service);
        }
      } catch (const std::runtime_error& error) {
        throw std::runtime_error{
            fmt::format("{} cannot be watched: {}", to_string(address), error.what())};
      }
    }
  }
}

void KubernetesDiscovery::follow(const Topology& topology) {
  WantedServices wanted;
  for (const Upstream& upstream : topology.upstreams) {
    for (const config::Address& address : upstream.config.addresses) {
      if (address.service) {
        const WantedService service{kubernetes::ApiServer{topology.config}, *address.service};
        const auto place = wanted.try_emplace(discovery_name(address), service);
        place.first->second.clusters.push_back(upstream.cluster);
      }
    }
  }
  if (!watches_ && wanted.empty()) {
    ready_ = true;
    return;
  }
  if (!watches_) {
    watches_ = std::make_unique<Watches>(log_, ready_);
  }
  watches_->follow(std::move(wanted), serves_only_services(topology.config));
}

}  // namespace seawall::proxy
