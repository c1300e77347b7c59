#include "policy/identify/path_templates.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "policy/identify/frequent_values.hpp"
#include "policy/identify/path_segment.hpp"

namespace seawall::engine {
namespace {

/// Segments after these are ignored. Few APIs nest deeper.
constexpr std::size_t most_segments = 10;
/// For each route: four for each operation that the table can hold.
constexpr std::size_t most_nodes = 4 * most_operations;
/// A position with more values than this on trial at once puts no more on trial.
constexpr std::ptrdiff_t most_on_trial = 12;
/// A position with more recurring values than this is a parameter. Large APIs have about 40.
constexpr std::size_t most_fixed_values = 64;
/// At such a position, a value must be more than a fifth of the requests to be kept apart.
constexpr std::size_t dominant_values = 4;
/// The requests that make a value a fixed segment. A link with a secret in it is used less often.
constexpr int sightings_among_few = 8;
/// The same among many values, of which some recur by chance.
constexpr int sightings_among_many = 24;
/// A position has many values for this long after it last had more than it could count.
constexpr Duration many_values_memory = 1min;
/// A value stands out with this many times the requests of the lower quartile of its siblings.
constexpr std::uint64_t standing_out = 4;
/// Keeps a full tree from being searched for every request.
constexpr Duration pruning_interval = 1s;
/// The tree hears of a settled path this often, which is well before the path would count as idle.
constexpr Duration refresh_interval = 1s;
/// It also hears whenever the path's requests have grown by one part in this many.
constexpr std::uint64_t count_precision = 8;

constexpr std::hash<std::string_view> hash_of;
constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;

std::string_view standard_method(std::string_view method) {
  static constexpr auto standard = std::to_array<std::string_view>(
      {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY", "TRACE", "CONNECT"});
  const auto* found = std::ranges::find(standard, method);
  return found != standard.end() ? *found : "OTHER";
}

}  // namespace

struct PathTemplates::Segment {
  /// Empty for a parameter.
  std::string_view text;
  std::size_t hash = 0;
};

/// A request's line, taken apart.
struct PathTemplates::Path {
  explicit Path(const RequestLine& request)
      : method(request.grpc ? "" : standard_method(request.method)),
        target(request.target),
        grpc(request.grpc),
        shape(hash_of(method)) {
    std::string_view rest = target.substr(0, target.find('?'));
    query = target.substr(rest.size());
    while (!rest.empty() && depth < most_segments) {
      std::string_view text = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
      text = text.substr(0, text.find(';'));
      if (!text.empty()) {
        const bool parameter = grpc ? !is_plain(text) : looks_like_parameter(text);
        const Segment& segment = segments[depth++] = {parameter ? "" : text, hash_of(text)};
        shape = std::rotl(shape * odd_multiplier, 32) + (parameter ? 1 : segment.hash);
        first_parameter = first_parameter == 0 && parameter ? segment.hash : first_parameter;
      }
    }
  }

  [[nodiscard]] std::uint64_t resource(std::uint64_t parameter) const {
    return parameter == 0 && !query.empty() ? hash_of(query) : parameter;
  }

  std::string_view method;
  std::string_view target;
  std::string_view query;
  bool grpc;
  std::array<Segment, most_segments> segments;
  std::size_t depth = 0;
  /// The same for paths that differ only in what is plainly a parameter.
  std::uint64_t shape;
  /// The hash of the first such segment, or zero.
  std::uint64_t first_parameter = 0;
};

struct PathTemplates::Node {
  enum class Kind : std::uint8_t {
    parameter,
    on_trial,
    fixed,
    /// It recurs among many other values. It is kept apart, but it may be an id, so is not shown.
    frequent,
  };

  /// The requests of one method whose path ends here.
  struct Ending {
    std::string_view method;
    std::optional<OperationTable::Lease> lease{};
    bool has_final_name = false;
  };

  [[nodiscard]] bool is_on_trial() const { return kind == Kind::on_trial; }

  [[nodiscard]] std::string_view shown() const {
    if (kind == Kind::fixed) {
      return text;
    }
    return kind == Kind::frequent ? "{frequent}" : "{}";
  }

  // As a value of its parent's position.
  Kind kind = Kind::parameter;
  std::string text{};
  std::size_t hash = 0;
  std::uint64_t requests = 0;
  TimePoint last_used{};
  std::vector<Ending> endings{};

  // As the position of the next segment.
  bool grpc = false;
  /// What recurs here is no id, however many other values there are: junk gathers at the root.
  bool holds_no_ids = false;
  bool allows_trials = true;
  TimePoint many_values_until = TimePoint::min();
  FrequentValues candidates{grpc ? most_operations : most_fixed_values};
  std::vector<std::unique_ptr<Node>> children{};
  std::unique_ptr<Node> parameter{};
};

PathTemplates::PathTemplates(OperationTable& table, std::string route)
    : table_(table),
      route_(std::move(route)),
      http_root_(std::make_unique<Node>(Node{.kind = Node::Kind::fixed, .holds_no_ids = true})),
      grpc_root_(std::make_unique<Node>(
          Node{.kind = Node::Kind::fixed, .grpc = true, .holds_no_ids = true})) {}

PathTemplates::~PathTemplates() {
  discard(*http_root_);
  discard(*grpc_root_);
}

Recognized PathTemplates::recognize(const RequestLine& request, TimePoint now, unsigned shard) {
  const Path path{request};
  const auto [lease, untold] = recent_[shard].find(path.shape, now);
  // A path that leaves the tree ends its lease.
  if (lease && table_.renew(*lease, now)) {
    return {.operation = lease->id, .resource = path.resource(path.first_parameter)};
  }
  return learn(path, untold + 1, recent_[shard], now);
}

Recognized PathTemplates::learn(const Path& path, std::uint64_t requests, RecentPaths& recent,
                                TimePoint now) {
  const std::lock_guard lock{mutex_};
  if (nodes_ + path.depth > most_nodes && now >= next_pruning_) {
    next_pruning_ = after(now, pruning_interval);
    prune_idle(*http_root_, now);
    prune_idle(*grpc_root_, now);
  }
  std::uint64_t parameter = 0;
  bool settled = true;
  std::array<Node*, most_segments> nodes{};
  Node* node = path.grpc ? grpc_root_.get() : http_root_.get();
  nodes[0] = node;  // The path "/" ends at the root.
  node->requests += requests;
  for (std::size_t i = 0; i < path.depth; ++i) {
    const Segment& segment = path.segments[i];
    node = nodes[i] = child_for(*node, segment, now);
    if (node == nullptr) {
      return {.resource = hash_of(path.target)};
    }
    const bool is_parameter = node->kind == Node::Kind::parameter;
    parameter = parameter == 0 && is_parameter ? segment.hash : parameter;
    // A word that stands for a parameter may yet recur, and get a child of its own.
    settled = settled && (is_parameter ? segment.text.empty() : !node->is_on_trial());
    node->requests += requests;
    node->last_used = now;
  }
  const auto lease =
      operation_at({nodes.data(), std::max<std::size_t>(path.depth, 1)}, path.method, now);
  if (!lease) {
    return {.resource = hash_of(path.target)};
  }
  if (settled) {
    recent.keep({.shape = path.shape,
                 .lease = *lease,
                 .until = after(now, refresh_interval),
                 .most_uses = node->requests / count_precision},
                nodes_);
  }
  return {.operation = lease->id, .resource = path.resource(parameter)};
}

void PathTemplates::remove_children(Node& parent, const auto& unwanted) {
  for (std::unique_ptr<Node>& child : parent.children) {
    if (unwanted(*child)) {
      discard(*child);
      child.reset();
    }
  }
  std::erase(parent.children, nullptr);
}

PathTemplates::Node* PathTemplates::child_for(Node& parent, const Segment& segment, TimePoint now) {
  if (segment.text.empty()) {
    return parameter_child(parent);
  }
  const auto known = std::ranges::find(parent.children, segment.hash, &Node::hash);
  Node* child = known != parent.children.end() ? known->get() : nullptr;
  if (child != nullptr && !child->is_on_trial()) {
    return child;
  }

  const int sightings = parent.candidates.add(segment.hash);
  if (sightings == 0) {
    parent.many_values_until = after(now, many_values_memory);
  }
  const bool among_many = now < parent.many_values_until;
  const bool recurs = sightings >= (among_many ? sightings_among_many : sightings_among_few);
  if (child == nullptr && parent.allows_trials && !recurs &&
      std::ranges::count_if(parent.children, &Node::is_on_trial) >= most_on_trial) {
    parent.allows_trials = false;
    remove_children(parent, std::mem_fn(&Node::is_on_trial));
  }
  if (child == nullptr && (recurs || parent.allows_trials)) {
    if (parent.children.size() >= most_fixed_values && !parent.grpc) {
      thin_out(parent, now);
    } else {
      child = add_child(parent, segment);
    }
  }
  if (child != nullptr && recurs) {
    parent.candidates.remove(segment.hash);
    child->kind = among_many && !parent.holds_no_ids ? Node::Kind::frequent : Node::Kind::fixed;
  }
  return child != nullptr ? child : parameter_child(parent);
}

PathTemplates::Node* PathTemplates::parameter_child(Node& parent) {
  if (!parent.parameter && nodes_ < most_nodes) {
    parent.parameter = std::make_unique<Node>();
    ++nodes_;
  }
  return parent.parameter.get();
}

PathTemplates::Node* PathTemplates::add_child(Node& parent, const Segment& segment) {
  if (nodes_ >= most_nodes) {
    return nullptr;
  }
  parent.children.push_back(std::make_unique<Node>(Node{.kind = Node::Kind::on_trial,
                                                        .text = std::string{segment.text},
                                                        .hash = segment.hash,
                                                        .grpc = parent.grpc,
                                                        .holds_no_ids = parent.grpc}));
  ++nodes_;
  return parent.children.back().get();
}

// So many values recur that they are names, or a crawler's list. The busy fixed segments stay.
void PathTemplates::thin_out(Node& parent, TimePoint now) {
  std::vector<std::uint64_t> requests;
  requests.reserve(parent.children.size());
  for (const auto& child : parent.children) {
    requests.push_back(child->requests);
  }
  std::ranges::sort(requests);
  const std::uint64_t busy = standing_out * requests[requests.size() / 4];
  remove_children(parent, [busy](const Node& child) {
    return child.kind != Node::Kind::fixed || child.requests < busy;
  });
  parent.allows_trials = false;
  parent.candidates = FrequentValues{dominant_values};
  parent.many_values_until = after(now, many_values_memory);
}

void PathTemplates::prune_idle(Node& parent, TimePoint now) {
  const auto idle = [now](const Node& node) {
    return between(node.last_used, now) >= OperationTable::idle_after;
  };
  remove_children(parent, idle);
  for (const auto& child : parent.children) {
    prune_idle(*child, now);
  }
  if (parent.parameter && idle(*parent.parameter)) {
    discard(*parent.parameter);
    parent.parameter.reset();
  } else if (parent.parameter) {
    prune_idle(*parent.parameter, now);
  }
}

// Gives back the ids in and below a node that is about to be destroyed.
void PathTemplates::discard(Node& node) noexcept {
  for (const Node::Ending& ending : node.endings) {
    if (ending.lease) {
      table_.end(*ending.lease);
    }
  }
  for (const auto& child : node.children) {
    discard(*child);
  }
  if (node.parameter) {
    discard(*node.parameter);
  }
  --nodes_;
}

std::optional<OperationTable::Lease> PathTemplates::operation_at(std::span<Node* const> path,
                                                                 std::string_view method,
                                                                 TimePoint now) {
  std::vector<Node::Ending>& endings = path.back()->endings;
  const auto known = std::ranges::find(endings, method, &Node::Ending::method);
  Node::Ending& ending =
      known != endings.end() ? *known : endings.emplace_back(Node::Ending{method});

  const bool is_new = !ending.lease || !table_.renew(*ending.lease, now);
  if (is_new) {
    ending = {.method = method, .lease = table_.lease(now)};
  }
  if (!ending.lease) {
    return std::nullopt;
  }
  if (!ending.has_final_name) {
    ending.has_final_name = std::ranges::none_of(path, &Node::is_on_trial);
    if (is_new || ending.has_final_name) {
      std::string name = method.empty() ? "" : std::string{method} + ' ';
      for (const Node* node : path) {
        name.append("/").append(node->shown());
      }
      table_.rename(*ending.lease, std::move(name), ending.has_final_name, route_);
    }
  }
  return ending.lease;
}

}  // namespace seawall::engine
