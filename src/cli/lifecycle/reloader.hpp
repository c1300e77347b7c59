// Reloads the proxy, on request or when its files change.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <seawall/units.hpp>

#include "config/config.hpp"
#include "config/file_watch.hpp"
#include "proxy/proxy.hpp"

namespace seawall::cli {

class Reloader {
 public:
  /// `read` gives the configuration, or throws. Make this before the first reading, so that no
  /// change falls between the two.
  Reloader(std::optional<std::string> file, std::function<config::Config()> read);

  /// Watches the certificates that `config` names, as well as the file.
  void follow(const config::Config& config);
  /// Whether the files have changed, or a rejected one can now be read.
  [[nodiscard]] bool poll();
  void reload(proxy::Proxy& proxy);

 private:
  [[nodiscard]] config::Config read_again() const;
  void retry_later();

  std::optional<std::string> file_;
  std::function<config::Config()> read_;
  config::FileWatch watch_;
  /// A rejected file may name a certificate that did not exist yet, and so is not being watched.
  TimePoint retry_at_ = TimePoint::max();
};

}  // namespace seawall::cli
