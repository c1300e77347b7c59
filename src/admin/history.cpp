#include "admin/history.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace seawall::admin {
namespace {

const UpstreamSnapshot& upstream_in(const Snapshot& snapshot, const std::string& name) {
  static const UpstreamSnapshot none;
  const auto found = std::ranges::find(snapshot.upstreams, name, &UpstreamSnapshot::name);
  return found != snapshot.upstreams.end() ? *found : none;
}

}  // namespace

void History::add(Snapshot snapshot) {
  const bool first = rejections_.empty();
  if (first) {
    started_ = snapshot.at;
  }
  auto known = std::exchange(upstreams_, {});
  for (const UpstreamSnapshot& upstream : snapshot.upstreams) {
    UpstreamHistory& history = upstreams_[upstream.name] = std::move(known[upstream.name]);
    if (!first) {
      const UpstreamSnapshot& before = upstream_in(latest_, upstream.name);
      history.add(interval_between(before, latest_.at, upstream, snapshot.at), upstream,
                  snapshot.at);
    }
  }
  rejections_.emplace_back(snapshot.at, snapshot.rejections);
  if (rejections_.size() > UpstreamHistory::shortest_window + 1) {
    rejections_.pop_front();
  }
  latest_ = std::move(snapshot);
}

History::RecentRejections History::rejections() const {
  SEAWALL_CHECK(!rejections_.empty());
  const auto& [then, before] = rejections_.front();
  RecentRejections recent{.span = latest_.at - then};
  std::ranges::transform(before, latest_.rejections, recent.counts.begin(), growth);
  return recent;
}

}  // namespace seawall::admin
