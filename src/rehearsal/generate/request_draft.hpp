// The request with which a scenario plays an operation, so that it takes the route that it took.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "proxy/workload/workload.hpp"

namespace seawall::rehearsal {

struct RequestDraft {
  /// These three are as in `CallSpec`. `route` is empty where the other two decide it.
  std::string method = "GET";
  std::string path{};
  std::string route{};
  /// Of the template, with "{id}" for a parameter. Unset if the operation stands for many.
  std::optional<std::vector<std::string>> segments{};
  bool grpc = false;
  /// Set if its route has a limit for each key: a header that tells callers apart there.
  std::optional<std::string> key_header{};
};

/// `config` is null for a proxy that routes everything to the upstream. Otherwise it has
/// `upstream`.
[[nodiscard]] RequestDraft draft_request(const workload::OperationWorkload& seen,
                                         const std::string& upstream, const config::Config* config);

}  // namespace seawall::rehearsal
