// The last two minutes, so that the page has something to show the moment it is opened.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "admin/snapshot.hpp"
#include "admin/upstream_history.hpp"

namespace seawall::admin {

/// Everything but `add` needs a snapshot to have been added.
class History {
 public:
  static constexpr Duration interval = std::chrono::seconds{1};

  using RejectionCounts = decltype(Snapshot::rejections);

  /// The requests that were answered before any guard, over the shortest window.
  struct RecentRejections {
    Duration span{};
    RejectionCounts counts{};
  };

  void add(Snapshot snapshot);

  /// When the first snapshot was taken.
  [[nodiscard]] TimePoint started() const { return started_; }
  [[nodiscard]] const Snapshot& latest() const { return latest_; }
  /// Of an upstream in the latest snapshot.
  [[nodiscard]] const UpstreamHistory& of(const std::string& upstream) const {
    return upstreams_.at(upstream);
  }
  [[nodiscard]] RecentRejections rejections() const;

 private:
  TimePoint started_{};
  Snapshot latest_;
  std::map<std::string, UpstreamHistory> upstreams_;
  /// The totals at each of the last snapshots.
  std::deque<std::pair<TimePoint, RejectionCounts>> rejections_;
};

}  // namespace seawall::admin
