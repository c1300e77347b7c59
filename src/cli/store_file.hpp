// For the commands that only look into a store.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "store/url.hpp"

namespace seawall::cli {

/// Opening a missing SQLite file would make an empty store, and a mistyped path would then look
/// like one that holds nothing. `advice` ends the message.
inline void require_store_file(std::string_view store, const std::string& advice = "") {
  const store::Url url = store::parse_url(store);
  if (url.engine == store::Engine::sqlite && !std::filesystem::exists(url.path)) {
    throw std::runtime_error{url.shown + ": there is no such file" + advice};
  }
}

}  // namespace seawall::cli
