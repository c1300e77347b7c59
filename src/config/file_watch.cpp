#include "config/file_watch.hpp"

#include <utility>

#include <sys/stat.h>

namespace seawall::config {

FileWatch::Stamp FileWatch::stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return {};
  }
  // Unlike the time of modification, that of the last change cannot be set back by `cp -p`.
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
          status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void FileWatch::follow(const std::vector<std::string>& paths) {
  const Stamps before = std::exchange(reported_, {});
  for (const std::string& path : paths) {
    const auto known = before.find(path);
    reported_[path] = known != before.end() ? known->second : stamp_of(path);
  }
  last_seen_ = reported_;
}

bool FileWatch::poll() {
  bool settled = true;
  for (auto& [path, stamp] : last_seen_) {
    const Stamp now = stamp_of(path);
    settled = std::exchange(stamp, now) == now && settled;
  }
  return settled && std::exchange(reported_, last_seen_) != last_seen_;
}

}  // namespace seawall::config
