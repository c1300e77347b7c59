// One Service's EndpointSlices, as the API server's lists and events describe them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/upstream/location.hpp"

namespace seawall::proxy::kubernetes {

/// What the API server says in place of a list or an event.
struct Status {
  int code = 0;
  std::string message{};
};

/// Has code 0 if `json` is no status.
[[nodiscard]] Status read_status(std::string_view json);

struct Slice {
  struct Port {
    std::string name{};
    std::uint16_t number = 0;
    bool h2c = false;
  };

  /// From the least usable to the most.
  enum class Condition : std::uint8_t { unready, terminating_but_serving, ready };

  struct Endpoint {
    std::string address{};
    /// The same in the slices of both address families. Empty if it is no pod.
    std::string pod{};
    std::string zone{};
    Condition condition = Condition::ready;
  };

  /// Those for TCP.
  std::vector<Port> ports{};
  std::vector<Endpoint> endpoints{};
};

/// Where the requests for one port go.
struct Selection {
  Location location{};
  /// What the operator should know of it, if anything. It reads on from the Service's name.
  std::string remark{};
  /// There is no such Service or port, as opposed to no pod for the moment.
  bool misnamed = false;
};

class EndpointSlices {
 public:
  /// Enough for 100,000 pods, in slices of the usual size.
  static constexpr std::size_t most_slices = 1000;

  struct Event {
    enum class Kind : std::uint8_t { change, bookmark, error };

    Kind kind = Kind::change;
    /// For an `error`.
    Status status{};
  };

  /// These two throw `std::runtime_error` for a document that cannot be used, and change nothing.
  void take_list(std::string_view json);
  Event take_event(std::string_view json);

  /// Where a watch is to go on from.
  [[nodiscard]] const std::string& version() const noexcept { return version_; }

  /// The ready endpoints, or else those that serve while they terminate, as kube-proxy has it.
  /// `port` is as in `config::ServicePort`.
  [[nodiscard]] Selection select(std::string_view port) const;

 private:
  std::map<std::string, Slice> slices_;
  std::string version_;
};

}  // namespace seawall::proxy::kubernetes
