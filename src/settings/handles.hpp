// The guards and operations that a program has taken from a configuration.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/registry.hpp>

#include "config/config.hpp"
#include "library/log.hpp"

namespace seawall::settings {

/// Not thread-safe. Each `config` must be the one that was last followed, or else the first.
class Handles {
 public:
  using Complete = std::function<void(GuardOptions&)>;

  Handles(Registry registry, Complete complete, library::Log log)
      : registry_(std::move(registry)), complete_(std::move(complete)), log_(std::move(log)) {}

  /// These three throw `config::BadValue` if the name is not that of exactly one thing.
  [[nodiscard]] Guard guard(const config::Config& config, std::string_view name);
  [[nodiscard]] Operation operation(const config::Config& config, std::string_view name);
  [[nodiscard]] Admission admission(const config::Config& config, std::string_view name);

  /// Puts every handle under `config`, or throws and changes none.
  void follow(const config::Config& config);

 private:
  struct TakenRoute {
    std::string upstream;
    bool guarded;
    /// The upstream's or, with `guard: off`, one of its own that only keeps the deadline.
    Guard guard;
    Operation operation;
  };

  [[nodiscard]] const TakenRoute& route(const config::Config& config, std::string_view name);
  [[nodiscard]] GuardOptions completed(GuardOptions options) const;

  Registry registry_;
  Complete complete_;
  library::Log log_;
  std::map<std::string, Guard, std::less<>> guards_;
  std::map<std::string, TakenRoute, std::less<>> routes_;
};

}  // namespace seawall::settings
