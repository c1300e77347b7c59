// A program's guards by name, and their metrics.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/admission.hpp>
#include <seawall/guard.hpp>

namespace seawall {

namespace library {
class RegistryState;
}

/// Keeps guards and admissions, so that they can be found and watched together. It only reads what
/// they count anyway, so it adds nothing to a call. A handle: copies share one state, and all are
/// thread-safe.
class Registry {
 public:
  /// The `Content-Type` of `metrics`.
  static constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";

  /// `name` is the program's, for the live page and the status.
  explicit Registry(std::string name = "seawall");

  /// Keeps the guard, with all of its operations, under the name that it has now, and returns it.
  /// Throws `std::invalid_argument` if it has no name, if another has the same, or if the registry
  /// has 4,096 already.
  Guard add(Guard guard) const;
  Admission add(Admission admission) const;

  /// Does nothing if there is none of that name. The guard goes on working.
  void remove(std::string_view name) const;

  /// An admission is found as the guard that it is made of.
  [[nodiscard]] std::optional<Guard> find(std::string_view name) const;
  /// In the order of their names.
  [[nodiscard]] std::vector<Guard> guards() const;

  /// In Prometheus's text format, under the proxy's names: each guard is an `upstream`, and each of
  /// its operations a `route`.
  [[nodiscard]] std::string metrics() const;

 private:
  friend class library::RegistryState;

  std::shared_ptr<library::RegistryState> state_;
};

}  // namespace seawall
