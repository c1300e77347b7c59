// The workload that a proxy's access log shows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "proxy/workload/workload.hpp"

namespace seawall::rehearsal {

/// `files` are parts of one log, and "-" is standard input. Adds to `notes` what it skipped. Throws
/// `config::BadFile` for a file that cannot be read, or that has other lines and none of the log's.
[[nodiscard]] workload::Workload read_access_log(std::span<const std::string> files,
                                                 std::vector<std::string>& notes);

}  // namespace seawall::rehearsal
