#include <chrono>
#include <stdexcept>
#include <utility>

#include <seawall/registry.hpp>

#include "guard/route.hpp"
#include "library/access.hpp"
#include "library/registry_state.hpp"
#include "metrics/prometheus.hpp"

namespace seawall {
namespace library {
namespace {

/// To Prometheus, a label that is empty is absent.
constexpr std::string_view unnamed_operation = "(default)";

engine::Dependency& dependency_of(const Guard& guard) {
  return detail::Access::route(guard)->dependency();
}

/// In a program, the routes are the operations.
metrics::UpstreamSnapshot snapshot_of(const std::string& name, const Guard& guard) {
  engine::Dependency& dependency = dependency_of(guard);
  auto snapshot = metrics::snapshot_of(dependency, detail::Access::clock(guard).now());
  snapshot.name = name;
  for (OperationStats& operation : snapshot.stats.operations) {
    if (operation.name.empty()) {
      operation.name = unnamed_operation;
    }
  }
  for (auto& [id, operation] : snapshot.operation_names) {
    if (operation.empty()) {
      operation = unnamed_operation;
    }
    dependency.read_traffic(id, snapshot.routes[{.route = operation}]);
  }
  return snapshot;
}

}  // namespace

RegistryState& RegistryState::of(const Registry& registry) {
  return *constructed(registry.state_, "Registry");
}

void RegistryState::add(const Guard& guard) {
  const std::string name = dependency_of(guard).options()->name;
  if (name.empty()) {
    throw std::invalid_argument{"seawall: a registry needs a name for each guard; set .name"};
  }
  const std::lock_guard lock{mutex_};
  if (const auto known = guards_.find(name); known != guards_.end()) {
    if (&dependency_of(known->second) != &dependency_of(guard)) {
      throw std::invalid_argument{"seawall: the registry has another guard named \"" + name +
                                  "\"; use that one, remove it first, or choose another name"};
    }
  } else if (guards_.size() == most_guards) {
    throw std::invalid_argument{"seawall: the registry has no room for \"" + name +
                                "\"; make one guard for each dependency, and give calls a key"};
  } else {
    guards_.emplace(name, guard);
  }
}

void RegistryState::remove(std::string_view name) {
  Guards::node_type removed;  // Its listener's captures are destroyed outside the lock.
  const std::lock_guard lock{mutex_};
  removed = guards_.extract(std::string{name});
}

std::optional<Guard> RegistryState::find(std::string_view name) const {
  const std::lock_guard lock{mutex_};
  const auto found = guards_.find(name);
  return found != guards_.end() ? std::optional{found->second} : std::nullopt;
}

RegistryState::Guards RegistryState::guards() const {
  const std::lock_guard lock{mutex_};
  return guards_;
}

void RegistryState::count_reload(bool succeeded) {
  const std::lock_guard lock{mutex_};
  ++(succeeded ? process_stats_.reloads : process_stats_.failed_reloads);
  process_stats_.last_reload_ok = succeeded;
}

metrics::Snapshot RegistryState::snapshot(TimePoint now) const {
  metrics::Snapshot snapshot{.at = now, .name = name_};
  for (const auto& [name, guard] : guards()) {
    snapshot.upstreams.push_back(snapshot_of(name, guard));
  }
  const std::lock_guard lock{mutex_};
  snapshot.process_stats = process_stats_;
  return snapshot;
}

}  // namespace library

using library::RegistryState;

Registry::Registry(std::string name) : state_(std::make_shared<RegistryState>(std::move(name))) {}

Guard Registry::add(Guard guard) const {
  RegistryState::of(*this).add(guard);
  return guard;
}

Admission Registry::add(Admission admission) const {
  RegistryState::of(*this).add(detail::Access::guard(admission));
  return admission;
}

void Registry::remove(std::string_view name) const { RegistryState::of(*this).remove(name); }

std::optional<Guard> Registry::find(std::string_view name) const {
  return RegistryState::of(*this).find(name);
}

std::vector<Guard> Registry::guards() const {
  std::vector<Guard> guards;
  for (auto& [name, guard] : RegistryState::of(*this).guards()) {
    guards.push_back(std::move(guard));
  }
  return guards;
}

std::string Registry::metrics() const {
  const auto pieces =
      metrics::prometheus_text(RegistryState::of(*this).snapshot(std::chrono::steady_clock::now()));
  std::string text;
  while (const auto piece = pieces()) {
    text += *piece;
  }
  return text;
}

}  // namespace seawall
