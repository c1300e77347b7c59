// The file's `kubernetes` section.
#pragma once

#include "config/config.hpp"
#include "config/setting.hpp"

namespace seawall::config {

/// Opens none of the files that it names, so a file can be checked outside its pod.
[[nodiscard]] Reader into_kubernetes(Kubernetes& kubernetes);

}  // namespace seawall::config
