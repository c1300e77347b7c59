// What an admin listener shows and controls: a proxy, or a program's registry of guards.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/clock.hpp>

#include "admin/reply.hpp"
#include "admin/snapshot.hpp"
#include "guard/dependency.hpp"

namespace seawall::admin {

/// What the controls act on.
struct ControlledUpstream {
  std::string name{};
  std::shared_ptr<engine::Dependency> dependency{};
  Clock clock{};
};

enum class Severity : std::uint8_t { info, warning };

/// Only the listener's thread calls it. Nothing here may wait for a request.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  [[nodiscard]] virtual Snapshot snapshot(TimePoint now) const = 0;
  [[nodiscard]] virtual metrics::Readiness readiness() const = 0;
  /// Empty while the controls are off.
  [[nodiscard]] virtual std::string token() const = 0;
  [[nodiscard]] virtual std::vector<ControlledUpstream> upstreams() const = 0;
  virtual void log(Severity severity, std::string_view line) const = 0;

  /// Is shown each snapshot that goes into the history.
  virtual void on_sample(const Snapshot& /*snapshot*/) {}
  /// Answers a GET of a path that only this kind of subject has.
  [[nodiscard]] virtual std::optional<AdminReply> show(std::string_view /*path*/) const {
    return std::nullopt;
  }
};

}  // namespace seawall::admin
