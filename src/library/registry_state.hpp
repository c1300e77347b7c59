// What the copies of a `Registry` share.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/registry.hpp>

#include "metrics/snapshot.hpp"

namespace seawall::library {

/// Thread-safe.
class RegistryState {
 public:
  using Guards = std::map<std::string, Guard, std::less<>>;

  /// Each has some fifty series, so a guard for each user would swamp the monitoring.
  static constexpr std::size_t most_guards = 4096;

  [[nodiscard]] static RegistryState& of(const Registry& registry);

  explicit RegistryState(std::string name) : name_(std::move(name)) {}

  void add(const Guard& guard);
  void remove(std::string_view name);
  [[nodiscard]] std::optional<Guard> find(std::string_view name) const;
  [[nodiscard]] Guards guards() const;

  void count_reload(bool succeeded);

  /// Each guard is read by its own clock, whatever `now` is.
  [[nodiscard]] metrics::Snapshot snapshot(TimePoint now) const;

 private:
  const std::string name_;
  mutable std::mutex mutex_;
  Guards guards_;
  /// Only the reloads are filled in.
  metrics::ProcessStats process_stats_;
};

}  // namespace seawall::library
