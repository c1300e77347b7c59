#include "proxy/router.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "http/percent.hpp"
#include "proxy/path_readings.hpp"

namespace seawall::proxy {
namespace {

constexpr auto npos = std::string_view::npos;

/// Bounds the work on one path, over all of its readings. A path of 1 KiB can have every quirk.
constexpr std::size_t most_reading_bytes = std::size_t{256} * 1024;

std::string host_name(std::string_view authority) {
  std::string name{authority.starts_with('[') ? authority.substr(0, authority.find(']') + 1)
                                              : authority.substr(0, authority.find(':'))};
  if (name.ends_with('.')) {
    name.pop_back();
  }
  std::ranges::transform(name, name.begin(), http::to_lower);
  return name;
}

/// Whether the request has the header with the value that is asked for, and also with another.
bool contradicts(http::Fields fields, const config::HeaderMatch& header) {
  return header.value && std::ranges::any_of(fields, [&header](const http::Field& field) {
           return http::same(field.name, header.name) && field.value != *header.value;
         });
}

}  // namespace

// Some frameworks take a method in any case.
bool Router::Candidate::accepts(const http::RequestHead& request) const {
  const auto is_wanted = [this](const http::Field& field) {
    return http::same(field.name, header.name) && (!header.value || field.value == *header.value);
  };
  return (method.empty() || http::same(method, request.method)) &&
         (header.name.empty() || std::ranges::any_of(request.fields, is_wanted));
}

Router::Router(std::span<const config::Route> routes) {
  for (std::size_t index = 0; index < routes.size(); ++index) {
    add(routes[index], index);
  }
  for (Node& node : nodes_) {
    std::ranges::sort(node.candidates, {}, [](const Candidate& each) {
      return std::tuple{each.method.empty(), each.implied, !each.header.value,
                        each.header.name.empty(), each.route};
    });
  }
}

void Router::add(const config::Route& route, std::size_t index) {
  const std::string_view host = std::string_view{route.host}.substr(route.host.starts_with('*'));
  std::size_t node = host.empty() ? 0 : branch(hosts_, host);
  Candidate candidate{.route = index, .strips_prefix = route.strip_prefix, .header = route.header};
  std::string_view rest = route.prefix;
  for (auto segment = take_segment(rest); !segment.empty(); segment = take_segment(rest)) {
    node = segment == "*" ? wildcard_branch(node)
                          : branch(nodes_[node].children, http::percent_decode(segment));
    ++candidate.depth;
  }
  depth_ = std::max(depth_, candidate.depth);

  std::vector<Candidate>& candidates = nodes_[node].candidates;
  if (route.methods.empty()) {
    candidates.push_back(candidate);
  }
  for (const std::string& method : route.methods) {
    candidates.emplace_back(candidate).method = method;
    // Servers do all of a GET's work for a HEAD.
    if (method == "GET") {
      candidates.emplace_back(candidate).method = "HEAD";
      candidates.back().implied = true;
    }
  }
}

std::size_t Router::branch(Branches& branches, std::string_view name) {
  const auto [place, added] = branches.emplace(name, nodes_.size());
  const std::size_t node = place->second;
  if (added) {
    nodes_.emplace_back();
  }
  return node;
}

std::size_t Router::wildcard_branch(std::size_t parent) {
  if (const auto known = nodes_[parent].wildcard) {
    return *known;
  }
  nodes_[parent].wildcard = nodes_.size();
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

Match Router::match(const http::RequestHead& request, std::string& storage) const {
  const std::string_view target = request.target;
  std::string_view path = target == "*" ? "/" : target.substr(0, target.find('?'));
  const std::string_view query = target.substr(path.size());
  const bool plain = is_plain_path(path);
  std::string resolved;
  if (!plain) {
    resolved = without_dot_segments(path);
    path = resolved;
  }
  const Candidate* found = plain ? find(request, path) : find(request, reading_of(path, 0));
  if ((!plain && !all_readings_find(found, request, path)) ||
      (found != nullptr && contradicts(request.fields, found->header))) {
    return {.ambiguous = true};
  }
  if (found == nullptr) {
    return {};
  }
  const std::size_t strip = found->strips_prefix ? found->depth : 0;
  if (plain && strip == 0) {
    return {.route = found->route, .target = target};
  }
  path = after_segments(path, strip);
  storage.assign(path.empty() ? "/" : path).append(query);
  return {.route = found->route, .target = storage};
}

bool Router::all_readings_find(const Candidate* found, const http::RequestHead& request,
                               std::string_view path) const {
  const Quirks all = quirks_in(path, depth_);
  if (all != 0 && (path.size() << std::popcount(all)) > most_reading_bytes) {
    return false;
  }
  for (Quirks subset = all; subset != 0; subset = (subset - 1) & all) {
    if (find(request, reading_of(path, subset)) != found) {
      return false;
    }
  }
  return true;
}

const Router::Candidate* Router::find(const http::RequestHead& request,
                                      std::string_view path) const {
  if (!hosts_.empty()) {
    const std::string name = host_name(request.authority);
    for (std::size_t start = 0; start != npos; start = name.find('.', start + 1)) {
      const auto root = hosts_.find(std::string_view{name}.substr(start));
      if (const Candidate* found =
              root == hosts_.end() ? nullptr : find_under(nodes_[root->second], request, path)) {
        return found;
      }
    }
  }
  return find_under(nodes_.front(), request, path);
}

const Router::Candidate* Router::find_under(const Node& node, const http::RequestHead& request,
                                            std::string_view path) const {
  const Candidate* best = nullptr;
  if (!node.children.empty()) {
    std::string_view rest = path;
    const std::string_view segment = take_segment(rest);
    const auto child = segment.find('%') == npos
                           ? node.children.find(segment)
                           : node.children.find(http::percent_decode(segment));
    if (child != node.children.end()) {
      best = find_under(nodes_[child->second], request, rest);
    }
  }
  // A wildcard takes even an empty segment, which only a reading that keeps them has.
  if (node.wildcard && path.size() > 1) {
    const std::string_view rest = path.substr(std::min(path.find('/', 1), path.size()));
    const Candidate* other = find_under(nodes_[*node.wildcard], request, rest);
    if (best == nullptr || (other != nullptr && other->depth > best->depth)) {
      best = other;
    }
  }
  if (best != nullptr) {
    return best;
  }
  const auto own = std::ranges::find_if(
      node.candidates, [&request](const Candidate& each) { return each.accepts(request); });
  return own != node.candidates.end() ? &*own : nullptr;
}

}  // namespace seawall::proxy
