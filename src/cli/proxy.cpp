// seawall proxy
#include "proxy/proxy.hpp"

#include <csignal>
#include <filesystem>
#include <future>

#include <fcntl.h>
#include <fmt/core.h>

#include "admin/admin.hpp"
#include "cli/commands.hpp"
#include "cli/file_watch.hpp"
#include "cli/flags.hpp"
#include "cli/signals.hpp"
#include "config/address.hpp"
#include "config/admin.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "config/single_service.hpp"
#include "policy/validate.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/topology.hpp"

namespace seawall::cli {
namespace {

constexpr std::chrono::milliseconds poll_interval{200};
constexpr std::chrono::milliseconds drain_poll_interval{5};
constexpr std::chrono::seconds reload_retry_interval{1};

Duration parse_deadline(std::string_view text) {
  return config::as_switch(text) == false ? Duration{off} : config::parse_duration(text);
}

config::Config from_flags(const ProxyFlags& flags) {
  if (!flags.listen || flags.upstreams.empty()) {
    throw BadUsage{"proxy needs --listen and --upstream, or else --config"};
  }
  const auto listen = parse_flag("--listen", *flags.listen, config::parse_listen_address);
  if (listen.scheme == config::Scheme::https) {
    throw BadUsage{
        R"(--listen https:// needs a certificate; use --config, with a listener's "tls")"};
  }
  std::vector<config::Address> replicas;
  for (const auto& text : flags.upstreams) {
    replicas.push_back(parse_flag("--upstream", text, config::parse_endpoint_address));
    if (config::receives(listen, replicas.back())) {
      throw BadUsage{"--upstream is the proxy's own address; give --listen another port"};
    }
  }
  auto config = config::single_service(listen, std::move(replicas));
  auto& guard = config.upstreams.front().guard;
  if (flags.deadline) {
    guard.deadline = parse_flag("--deadline", *flags.deadline, parse_deadline);
    config.upstreams.front().sets_deadline = true;
  }
  if (const auto problems = engine::find_problems(guard); !problems.empty()) {
    const auto& [key, cause] = problems.front();
    throw BadUsage{fmt::format("{} {}", key == "deadline" ? "--deadline" : "--upstream", cause)};
  }
  return config;
}

void complete_admin(config::AdminSettings& admin, const ProxyFlags& flags) {
  if (flags.admin) {
    admin.address = parse_flag("--admin", *flags.admin, config::parse_admin_address);
  }
  const std::string variable{config::admin_token_variable};
  const std::string token = config::process_environment()[variable];
  if (admin.address && admin.token.empty() && !token.empty()) {
    admin.token = parse_flag(variable, token, config::parse_admin_token);
  }
}

config::Config configuration(const ProxyFlags& flags) {
  auto config = flags.config ? config::load(*flags.config) : from_flags(flags);
  if (flags.threads) {
    config.threads = parse_flag("--threads", *flags.threads, config::parse_threads);
  }
  complete_admin(config.admin, flags);
  return config;
}

std::string admin_banner(const admin::Admin& admin, const config::AdminSettings& settings) {
  return fmt::format("admin on {}{}", admin.url(),
                     settings.token.empty() ? " (no token is set, so the controls are off)" : "");
}

/// Opens any closed standard descriptor, so that no client's socket gets its number and the log.
void prepare_for_logs() {
  int number = 0;
  do {
    number = open("/dev/null", O_RDWR);
  } while (number >= 0 && number <= STDERR_FILENO);
  close(number);
}

void announce_listeners(const proxy::Proxy& proxy, const proxy::Topology* before) {
  const auto topology = proxy.topology();
  const auto ports = proxy.ports();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const proxy::Listener& listener = topology->listeners[i];
    if (before == nullptr || before->find_listener(listener.key) == nullptr) {
      config::Address bound = listener.config.address;
      bound.port = ports[i];
      proxy.log().announce("listening on " + to_string(bound));
    }
  }
}

std::vector<std::string> files_of(const config::Config& config, const std::string& file) {
  std::vector files{file};
  for (const config::Listener& listener : config.listeners) {
    std::ranges::copy(listener.tls_files, std::back_inserter(files));
  }
  for (const config::Upstream& upstream : config.upstreams) {
    std::ranges::copy(upstream.tls_files, std::back_inserter(files));
  }
  return files;
}

config::Config read_again(const ProxyFlags& flags) {
  // While it waited for a pipe's writer, the process would handle no signals.
  if (flags.config && std::filesystem::is_other(*flags.config)) {
    throw std::runtime_error{*flags.config + ": is not a plain file, so it cannot be read again"};
  }
  return configuration(flags);
}

/// Returns whether the file could be read.
bool reload(proxy::Proxy& proxy, const ProxyFlags& flags) {
  const auto before = proxy.topology();
  bool was_read = false;
  proxy.try_reload([&] {
    config::Config config = read_again(flags);
    was_read = true;
    return config;
  });
  announce_listeners(proxy, before.get());
  return was_read;
}

/// Tries a rejected file again every second. It may name a certificate that did not exist yet, and
/// that is therefore not being watched.
class ReloadRetry {
 public:
  void schedule(bool wanted) {
    due_ = wanted ? std::chrono::steady_clock::now() + reload_retry_interval : TimePoint::max();
  }

  [[nodiscard]] bool should_reload(const ProxyFlags& flags) {
    if (std::chrono::steady_clock::now() < due_) {
      return false;
    }
    try {
      read_again(flags);
      return true;
    } catch (const std::exception&) {
      schedule(true);
      return false;
    }
  }

 private:
  TimePoint due_ = TimePoint::max();
};

/// A second SIGTERM does not cut it short, since a process and its group often both get one.
void drain(proxy::Proxy& proxy, const Signals& signals) {
  std::stop_source interruption;
  const auto drained =
      std::async(std::launch::async, [&] { proxy.drain(interruption.get_token()); });
  while (drained.wait_for(drain_poll_interval) != std::future_status::ready) {
    if (signals.next({}) == SIGINT) {
      interruption.request_stop();
    }
  }
}

}  // namespace

ExitStatus run_proxy(const ProxyFlags& flags) {
  if (flags.watch && !flags.config) {
    throw BadUsage{"--watch needs a file to watch; name one with --config"};
  }
  prepare_for_logs();
  Signals signals;
  signals.catch_too({SIGHUP});
  // Before the file is read, so that no change falls between the two.
  FileWatch watch;
  watch.follow({flags.config.value_or("")});
  const auto config = configuration(flags);
  signals.catch_too({SIGINT, SIGTERM});

  proxy::Proxy proxy{config};
  std::optional<admin::Admin> admin;
  if (config.admin.address) {
    admin.emplace(proxy, *config.admin.address);
  }
  watch.follow(files_of(config, flags.config.value_or("")));
  announce_listeners(proxy, nullptr);
  if (admin) {
    proxy.log().announce(admin_banner(*admin, config.admin));
  }

  ReloadRetry retry;
  const auto has_changed = [&] {
    return watch.poll() || (watch.quiet() && retry.should_reload(flags));
  };
  int signal = 0;
  while (signal != SIGINT && signal != SIGTERM) {
    if (signal == SIGHUP || (flags.watch && has_changed())) {
      retry.schedule(!reload(proxy, flags));
      watch.follow(files_of(proxy.topology()->config, flags.config.value_or("")));
    }
    signal = signals.next(poll_interval);
  }
  if (signal == SIGTERM) {
    drain(proxy, signals);
  }
  return ExitStatus::fine;
}

}  // namespace seawall::cli
