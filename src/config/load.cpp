#include "config/load.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <fmt/core.h>

#include "config/admin.hpp"
#include "config/dns.hpp"
#include "config/document.hpp"
#include "config/file_kind.hpp"
#include "config/http_text.hpp"
#include "config/kubernetes.hpp"
#include "config/listeners.hpp"
#include "config/quantities.hpp"
#include "config/setting.hpp"
#include "config/stores.hpp"
#include "config/upstreams.hpp"

namespace seawall::config {
namespace {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

Reader into_size(std::size_t& size, std::size_t least, std::size_t most) {
  return into(size, [=](std::string_view text) { return parse_size(text, least, most); });
}

int parse_field_count(std::string_view text) { return parse_integer(text, 10, 10'000); }

int parse_connections(std::string_view text) { return parse_integer(text, 1, 100'000'000); }

std::size_t parse_memory(std::string_view text) {
  return parse_size(text, Limits::least_memory, mib * mib);
}

Reader into_drain(Drain& drain) {
  return [&drain](const Setting& setting) {
    if (!setting.read_switchable(
            {{"delay", into_span(drain.delay)}, chief({"timeout", into_span(drain.timeout)})})) {
      drain.timeout = {};
    }
  };
}

Reader into_access_log(std::string& place) {
  return [&place](const Setting& setting) {
    if (setting.is_off()) {
      return;
    }
    place = setting.is_on() ? "stdout" : setting.text();
    if (place.empty() || place == "stderr" || place == "-") {
      throw BadValue{R"(must be "stdout", a file's path or "off")"};
    }
    if (place != "stdout") {
      place = std::filesystem::path{setting.folder()} / place;
    }
  };
}

Reader into_limits(Limits& limits) {
  return [&limits](const Setting& setting) {
    setting.read_keys({
        {"head_size", into_size(limits.head_size, kib, mib)},
        {"head_fields", into(limits.head_fields, parse_field_count)},
        {"replay_size", into_size(limits.replay_size, 0, 64 * mib)},
        {"stale_size", into_size(limits.stale_size, 64 * kib, 16'384 * mib)},
        {"memory", into(limits.memory, parse_memory)},
        {"connections", into(limits.connections, parse_connections)},
        {"head_timeout", into(limits.head_timeout, parse_socket_timeout)},
        {"idle_timeout", into(limits.idle_timeout, parse_socket_timeout)},
        {"websocket_idle_timeout", into(limits.websocket_idle_timeout, parse_socket_timeout)},
    });
  };
}

Config read_config(const Setting& file) {
  Config config;
  std::string zone;
  UpstreamIndex index;
  file.read_keys({
      {"name", into(config.name, parse_token)},
      {"threads", into(config.threads, parse_threads)},
      {"zone", into(zone)},
      {"limits", into_limits(config.limits)},
      {"dns", into_dns(config.dns)},
      {"kubernetes", into_kubernetes(config.kubernetes)},
      {"store", into(config.store, parse_key_store)},
      required("upstreams", into_upstreams(config.upstreams, index, zone)),
      required("listeners", into_listeners(config.listeners, config.upstreams, index)),
      {"admin", into_admin(config)},
      {"drain", into_drain(config.drain)},
      {"access_log", into_access_log(config.access_log)},
  });
  return config;
}

}  // namespace

std::error_code read_bounded(const std::string& path, std::string& bytes) {
  bytes.resize(most_file_bytes + 1);
  std::ifstream file{path, std::ios::binary};
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return {!file.is_open() || file.bad() ? errno : 0, std::generic_category()};
}

std::string read_file(const std::string& path) {
  std::string yaml;
  if (const auto error = read_bounded(path, yaml)) {
    throw BadFile{fmt::format("{}: cannot be read: {}", path, error.message())};
  }
  return yaml;
}

Config load(const std::string& path) {
  Config config = parse(read_file(path), path, process_environment());
  config.file = std::filesystem::absolute(path).lexically_normal();
  return config;
}

Config parse(std::string yaml, const std::string& file, const Environment& environment) {
  Diagnostics diagnostics{file};
  Variables variables{environment};
  const Document document{std::move(yaml), diagnostics};
  if (kind_of(document) == FileKind::scenario) {
    diagnostics.stop(document.root().position,
                     "this is a scenario, not a configuration; give it to `seawall simulate` or "
                     "`seawall drill`");
  }
  Config config;
  Setting{document.root(), diagnostics, variables}.read_with(
      [&](const Setting& root) { config = read_config(root); });
  diagnostics.finish();
  complete_stores(config, file, environment);
  return config;
}

int parse_threads(std::string_view text) { return parse_integer(text, 1, 256); }

}  // namespace seawall::config
