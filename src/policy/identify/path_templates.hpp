// Learns which operation a request is, from its method and path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/sharded.hpp"
#include "policy/identify/operation_table.hpp"
#include "policy/identify/recent_paths.hpp"

namespace seawall::engine {

/// What decides a request's operation.
struct RequestLine {
  std::string_view method{};
  /// A path, with or without a query.
  std::string_view target{};
  /// The path names a method of a service, so it has no parameters.
  bool grpc = false;
};

struct Recognized {
  OperationId operation = overflow_operation;
  /// A hash of the path's first parameter, or else of the query. Zero if there is neither.
  std::uint64_t resource = 0;
};

/// A tree of the paths of one route. Each node is a position in a path. A value that recurs there
/// is a fixed segment and has a child of its own. All other values share one child, "{}".
///
/// The first few values at a position get a child at once, on trial, so that an operation is
/// measured from its first call. No value shows in a name until it has recurred.
///
/// Thread-safe. It allocates only when the tree changes. A request that has nothing to teach it
/// seldom takes the tree's lock.
class PathTemplates {
 public:
  /// `table` must outlive it. `route` is the route's name.
  explicit PathTemplates(OperationTable& table, std::string route = {});
  PathTemplates(const PathTemplates&) = delete;
  PathTemplates& operator=(const PathTemplates&) = delete;
  ~PathTemplates();

  /// Threads that pass different values for `shard` write to different cache lines.
  [[nodiscard]] Recognized recognize(const RequestLine& request, TimePoint now, unsigned shard = 0);

 private:
  struct Node;
  struct Segment;
  struct Path;

  /// Counts `requests` requests for `path`, and tells `recent` if its operation is settled.
  [[nodiscard]] Recognized learn(const Path& path, std::uint64_t requests, RecentPaths& recent,
                                 TimePoint now);
  /// These three return null if the tree is full.
  [[nodiscard]] Node* child_for(Node& parent, const Segment& segment, TimePoint now);
  [[nodiscard]] Node* parameter_child(Node& parent);
  [[nodiscard]] Node* add_child(Node& parent, const Segment& segment);
  void thin_out(Node& parent, TimePoint now);
  void prune_idle(Node& parent, TimePoint now);
  void remove_children(Node& parent, const auto& unwanted);
  void discard(Node& node) noexcept;
  [[nodiscard]] std::optional<OperationTable::Lease> operation_at(std::span<Node* const> path,
                                                                  std::string_view method,
                                                                  TimePoint now);

  OperationTable& table_;
  std::string route_;
  Sharded<RecentPaths> recent_;
  std::mutex mutex_;
  std::unique_ptr<Node> http_root_;
  std::unique_ptr<Node> grpc_root_;
  /// The roots included.
  std::size_t nodes_ = 2;
  TimePoint next_pruning_ = TimePoint::min();
};

}  // namespace seawall::engine
