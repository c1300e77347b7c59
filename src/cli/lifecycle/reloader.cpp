#include "cli/lifecycle/reloader.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "proxy/topology.hpp"

namespace seawall::cli {
namespace {

constexpr std::chrono::seconds reload_retry_interval{1};

}  // namespace

Reloader::Reloader(std::optional<std::string> file, std::function<config::Config()> read)
    : file_(std::move(file)), read_(std::move(read)) {
  follow({});
}

void Reloader::follow(const config::Config& config) {
  std::vector files{file_.value_or("")};
  for (const config::Listener& listener : config.listeners) {
    std::ranges::copy(listener.tls_files, std::back_inserter(files));
  }
  for (const config::Upstream& upstream : config.upstreams) {
    std::ranges::copy(upstream.tls_files, std::back_inserter(files));
  }
  watch_.follow(files);
}

bool Reloader::poll() {
  if (watch_.poll()) {
    return true;
  }
  if (!watch_.quiet() || std::chrono::steady_clock::now() < retry_at_) {
    return false;
  }
  try {
    static_cast<void>(read_again());
    return true;
  } catch (const std::exception&) {
    retry_later();
    return false;
  }
}

void Reloader::reload(proxy::Proxy& proxy) {
  retry_later();
  proxy.try_reload([this] {
    config::Config config = read_again();
    retry_at_ = TimePoint::max();
    return config;
  });
  follow(proxy.topology()->config);
}

config::Config Reloader::read_again() const {
  // While it waited for a pipe's writer, the process would handle no signals.
  if (file_ && std::filesystem::is_other(*file_)) {
    throw std::runtime_error{*file_ + ": is not a plain file, so it cannot be read again"};
  }
  return read_();
}

void Reloader::retry_later() {
  retry_at_ = std::chrono::steady_clock::now() + reload_retry_interval;
}

}  // namespace seawall::cli
