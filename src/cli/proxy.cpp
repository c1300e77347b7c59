// The proxy's process from start to exit: signals, reloads, drains and takeovers.
#include "cli/proxy.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>

#include "admin/admin.hpp"
#include "cli/lifecycle/control_protocol.hpp"
#include "cli/lifecycle/control_server.hpp"
#include "cli/lifecycle/reloader.hpp"
#include "cli/lifecycle/socket_table.hpp"
#include "cli/lifecycle/systemd.hpp"
#include "cli/proxy_flags.hpp"
#include "cli/signals.hpp"
#include "config/address.hpp"
#include "proxy/proxy.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/topology.hpp"
#include "proxy/upstream/cluster.hpp"

namespace seawall::cli {
namespace {

constexpr std::chrono::milliseconds file_poll_interval{200};
/// Leaves room for a round that some thread is late for.
constexpr int pings_per_watchdog_period = 4;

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

std::vector<net::Address> listening_addresses(const config::Config& config) {
  std::vector<net::Address> addresses;
  addresses.reserve(config.listeners.size() + 1);
  for (const config::Listener& listener : config.listeners) {
    addresses.push_back(proxy::socket_address(listener.address));
  }
  if (config.admin.address) {
    addresses.push_back(proxy::socket_address(*config.admin.address));
  }
  return addresses;
}

/// Runs on the main thread. The proxy and the admin listener have threads of their own.
class ProxyProcess final : private net::Watcher {
 public:
  explicit ProxyProcess(const ProxyFlags& flags) : flags_(flags) {
    signals_.catch_too({SIGHUP});
    const config::Config config = read_configuration();
    reloader_.follow(config);
    start(config);
  }

  void run() {
    if (flags_.watch) {
      poll_files();
    }
    if (manager_.watchdog()) {
      feed_watchdog();
    }
    manager_.ready();
    loop_.run();
  }

 private:
  enum class Stage : std::uint8_t { serving, closed_to_clients, exiting };

  [[nodiscard]] config::Config read_configuration() const {
    config::Config config = configuration(flags_);
    if (sockets_.has_activated_sockets()) {
      sockets_.require_activated_among(listening_addresses(config));
    }
    return config;
  }

  /// Whatever can be wrong is found before the proxy accepts a connection, which may be one that
  /// the process before it would have served.
  void start(const config::Config& config) {
    std::shared_ptr<net::ListeningSocket> control_socket;
    if (flags_.control) {
      const net::Address address = control_address(*flags_.control);
      if (flags_.take_over) {
        sockets_.begin_takeover(address);
        if (!sockets_.has_predecessor()) {
          fmt::print(stderr, "seawall: no proxy is at {} to take over from\n", *flags_.control);
        }
      }
      control_socket = open_control_socket(address);
    }
    const auto admin_socket = config.admin.address
                                  ? sockets_.open(proxy::socket_address(*config.admin.address))
                                  : nullptr;

    signals_.catch_too({SIGINT, SIGTERM});
    signal_arrivals_ = net::Descriptor{signals_.open_descriptor()};
    if (!loop_.watch(signal_arrivals_, *this)) {
      throw std::system_error{errno, std::generic_category(), "cannot wait for signals"};
    }
    const auto open_socket = [this](const net::Address& address, std::optional<mode_t> mode) {
      return sockets_.open(address, mode);
    };
    const auto told_to_stop = [] {
      return Signals::is_pending(SIGINT) || Signals::is_pending(SIGTERM);
    };
    proxy_.emplace(config, proxy::Logging::on,
                   proxy::Handover{open_socket, sockets_.has_predecessor(), told_to_stop});
    if (config.admin.address) {
      admin_.emplace(*proxy_, *config.admin.address, admin_socket);
    }
    if (control_socket) {
      control_.emplace(loop_, control_socket, sockets_, proxy_->log(),
                       ControlServer::Handlers{.on_drain = [this] { close_to_clients(); },
                                               .on_taken_over = [this] { give_way(); }});
    }
    const bool took_over = sockets_.finish_takeover();
    announce_listeners(*proxy_, nullptr);
    if (admin_) {
      proxy_->log().announce(admin_banner(*admin_, config.admin));
    }
    if (took_over) {
      proxy_->log().announce("took over");
    }
  }

  std::shared_ptr<net::ListeningSocket> open_control_socket(const net::Address& address) {
    try {
      return sockets_.open(address, S_IRUSR | S_IWUSR, SOCK_SEQPACKET);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::address_in_use || flags_.take_over) {
        throw;
      }
      throw std::runtime_error{
          fmt::format("{}; add --take-over to replace a proxy there, or choose another --control",
                      error.what())};
    }
  }

  /// A second SIGTERM does not cut a drain short, since a process and its group often both get one.
  void on_events(std::uint32_t /*events*/) override {
    for (int signal = signals_.next({}); signal > 0; signal = signals_.next({})) {
      if (signal == SIGHUP) {
        reload();
      } else if (signal == SIGTERM) {
        drain_and_exit();
      } else {
        manager_.stopping();
        loop_.stop();
      }
    }
  }

  void reload() {
    if (stage_ == Stage::serving) {
      manager_.reloading();
      const auto before = proxy_->topology();
      reloader_.reload(*proxy_);
      announce_listeners(*proxy_, before.get());
    }
    if (stage_ != Stage::exiting) {
      manager_.ready();
    }
  }

  void poll_files() {
    if (stage_ == Stage::serving && reloader_.poll()) {
      reload();
    }
    file_timer_.set(std::chrono::steady_clock::now() + file_poll_interval);
  }

  void feed_watchdog() {
    if (proxy_->responds()) {
      manager_.alive();
    }
    watchdog_timer_.set(loop_.now() + *manager_.watchdog() / pings_per_watchdog_period);
  }

  /// The process stays, since the application beside it may still make calls through it.
  void close_to_clients() {
    if (stage_ == Stage::exiting) {
      return;
    }
    stage_ = Stage::closed_to_clients;
    in_background(&proxy::Proxy::drain_inbound, [] {});
  }

  void give_way() {
    proxy_->note_successor();
    if (admin_) {
      admin_->give_way();
    }
    drain_and_exit();
  }

  void drain_and_exit() {
    if (std::exchange(stage_, Stage::exiting) != Stage::exiting) {
      manager_.stopping();
      in_background(&proxy::Proxy::drain, [this] {
        if (admin_) {
          admin_->finish();
        }
        loop_.stop();
      });
    }
  }

  /// Takes the place of any drain that is under way.
  void in_background(bool (proxy::Proxy::*drain)(const std::stop_token&),
                     const std::function<void()>& then) {
    drain_thread_ = {};
    drain_thread_ = std::jthread{[this, drain, then](const std::stop_token& stop) {
      const bool complete = std::invoke(drain, *proxy_, stop);
      if (!stop.stop_requested()) {
        loop_.inbox()->post([this, complete, then] {
          if (control_) {
            control_->report_drain(complete);
          }
          then();
        });
      }
    }};
  }

  const ProxyFlags& flags_;
  SocketTable sockets_;
  ServiceManager manager_;
  Signals signals_;
  Reloader reloader_{flags_.config, [this] { return read_configuration(); }};
  Stage stage_ = Stage::serving;

  net::Loop loop_;
  net::Descriptor signal_arrivals_;
  net::Timer file_timer_{loop_, [this] { poll_files(); }};
  net::Timer watchdog_timer_{loop_, [this] { feed_watchdog(); }};
  std::optional<proxy::Proxy> proxy_;
  std::optional<admin::Admin> admin_;
  std::optional<ControlServer> control_;
  /// Last, so that it has ended before anything else is destroyed.
  std::jthread drain_thread_;
};

}  // namespace

ExitStatus run_proxy(const ProxyFlags& flags) {
  if (flags.watch && !flags.config) {
    throw BadUsage{"--watch needs a file to watch; name one with --config"};
  }
  if (flags.take_over && !flags.control) {
    throw BadUsage{"--take-over needs the running proxy's socket; name it with --control"};
  }
  prepare_for_logs();
  ProxyProcess{flags}.run();
  return ExitStatus::fine;
}

ExitStatus run_drain(const std::string& control) {
  const net::Address address = control_address(control);
  const auto proxy = ControlClient::connect(address);
  if (!proxy) {
    throw std::runtime_error{fmt::format("no proxy is at {}; start it with the same --control",
                                         net::canonical_name(address))};
  }
  proxy->ask(control::drain, ControlClient::for_ever);
  return ExitStatus::fine;
}

}  // namespace seawall::cli
