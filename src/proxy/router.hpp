// Finds the route for a request.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "http/message.hpp"

namespace seawall::proxy {

struct Match {
  /// An index into the routes. Unset if none matches, or if the request is ambiguous.
  std::optional<std::size_t> route{};
  /// Servers disagree on what its path or a repeated header means, and the route depends on it.
  bool ambiguous = false;
  /// What to ask the upstream for: without dot segments and, if the route says so, its prefix.
  std::string_view target{};
};

/// Of the routes that match, each of these decides before the next: the most specific host, the
/// prefix of most segments, the leftmost segment that is no wildcard, a method, a header's value, a
/// header, and the order of the routes. Thread-safe.
class Router {
 public:
  explicit Router(std::span<const config::Route> routes);

  /// The match's target is `target` itself, or else is kept in `storage`.
  [[nodiscard]] Match match(const http::RequestHead& request, std::string& storage) const;

 private:
  /// Maps text to an index into `nodes_`.
  using Branches = std::map<std::string, std::size_t, std::less<>>;

  /// A route, for one of its methods.
  struct Candidate {
    [[nodiscard]] bool accepts(const http::RequestHead& request) const;

    std::size_t route = 0;
    /// The segments of its prefix.
    std::size_t depth = 0;
    bool strips_prefix = false;
    /// Empty for any.
    std::string method{};
    /// It takes HEAD because its route takes GET.
    bool implied = false;
    config::HeaderMatch header{};
  };

  struct Node {
    Branches children{};
    std::optional<std::size_t> wildcard{};
    /// In order of precedence.
    std::vector<Candidate> candidates{};
  };

  void add(const config::Route& route, std::size_t index);
  std::size_t branch(Branches& branches, std::string_view name);
  std::size_t wildcard_branch(std::size_t parent);
  /// Whether `found` is the route of every reading of `path`.
  [[nodiscard]] bool all_readings_find(const Candidate* found, const http::RequestHead& request,
                                       std::string_view path) const;
  /// These two return null if no route matches.
  [[nodiscard]] const Candidate* find(const http::RequestHead& request,
                                      std::string_view path) const;
  [[nodiscard]] const Candidate* find_under(const Node& node, const http::RequestHead& request,
                                            std::string_view path) const;

  /// The first is the root for any host.
  std::vector<Node> nodes_{1};
  /// A wildcard is kept without its "*".
  Branches hosts_;
  /// The most segments that any prefix has.
  std::size_t depth_ = 0;
};

}  // namespace seawall::proxy
