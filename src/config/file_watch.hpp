// Tells when files have changed.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace seawall::config {

/// Polls each path with `stat`, rather than subscribing to a file. So it also sees a file that
/// is renamed into place, or a link that is swapped anywhere along the path.
class FileWatch {
 public:
  /// Of a path that was being watched already, a change since it was last reported still counts.
  void follow(const std::vector<std::string>& paths);

  /// True once for each change, when the files have been left alone since the look before, so that
  /// none is read half written.
  [[nodiscard]] bool poll();
  /// Whether the last look left no change to report.
  [[nodiscard]] bool quiet() const { return last_seen_ == reported_; }

 private:
  /// All zero for a file that is missing.
  using Stamp = std::array<std::int64_t, 5>;
  using Stamps = std::map<std::string, Stamp>;

  [[nodiscard]] static Stamp stamp_of(const std::string& path);

  Stamps reported_;
  Stamps last_seen_;
};

}  // namespace seawall::config
