// The proxy's admin listener, inside a program. Link seawall::admin_listener.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <seawall/registry.hpp>
#include <seawall/settings.hpp>

namespace seawall {

struct AdminListenerOptions {
  /// `HOST:PORT`, a port on loopback, or `unix:PATH`. With port 0 the system chooses one. Empty
  /// means the file's, and with none there either, nothing is served.
  std::string address{};
  /// For the controls: 16 to 1,024 characters. Empty means the file's, or else the variable
  /// `SEAWALL_ADMIN_TOKEN`. With none at all, the controls are off.
  std::string token{};
  /// Is given a line for the address, and for each change that a control makes. Unset, they go to
  /// standard error. It must not throw.
  std::function<void(std::string_view line)> log{};
};

/// Serves the metrics, the status, the probes, the controls and the live page of a registry's
/// guards, from construction to destruction, on a thread of its own. Thread-safe.
class AdminListener {
 public:
  /// Both throw `std::invalid_argument` if an option is wrong, and `std::runtime_error`, naming the
  /// address, if that cannot be bound.
  AdminListener(const Registry& registry, const AdminListenerOptions& options);
  /// For the settings' registry. The file's token follows its reloads.
  explicit AdminListener(const Settings& settings, const AdminListenerOptions& options = {});
  AdminListener(const AdminListener&) = delete;
  AdminListener& operator=(const AdminListener&) = delete;
  ~AdminListener();

  /// "http://HOST:PORT" or "unix:PATH". Empty if nothing is served.
  [[nodiscard]] const std::string& url() const noexcept;

  /// What `/readyz` and `seawall_ready` say, which at first is true.
  void set_ready(bool ready) const noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace seawall
