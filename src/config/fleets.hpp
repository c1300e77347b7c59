// Ties the rate rules that name a `store` to their Redis.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "store/rate/rate_sync.hpp"

namespace seawall::config {

/// Each limit has a thread of its own. Not thread-safe, though the limits are.
class Fleets {
 public:
  /// `warn` is given a line when a store is lost, and when it is back.
  explicit Fleets(std::function<void(std::string_view)> warn) : warn_(std::move(warn)) {}

  /// Opens the limits of `config` that are not open yet, and makes its rules share those that are.
  void open(Config& config);
  /// Lets go of the limits that `config` does not have.
  void close_unused(const Config& config);

 private:
  struct Fleet {
    SharedLimit settings;
    std::unique_ptr<store::RateSync> sync;
  };

  std::function<void(std::string_view)> warn_;
  std::vector<Fleet> fleets_;
};

}  // namespace seawall::config
