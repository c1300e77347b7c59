// Guards from the file that `seawall check` and `seawall simulate` read. Link seawall::settings.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <seawall/admission.hpp>
#include <seawall/guard.hpp>
#include <seawall/registry.hpp>

namespace seawall {

struct SettingsOptions {
  /// Starts a thread that reloads the file within half a second of each change.
  bool watch = false;
  /// Adds what a file cannot hold, such as `on_event` or `clock`, to each guard's options: when the
  /// guard is made, and at each reload. Neither it nor a listener that it sets may use the
  /// settings.
  std::function<void(GuardOptions&)> complete{};
  /// Is given a line for each reload, each mistake and each key that is not applied, on any thread.
  /// Unset, they go to standard error. It must not throw, or use the settings.
  std::function<void(std::string_view line)> log{};
};

/// How a reload ended.
struct Reload {
  /// Empty if the file is now in force. Otherwise a line for each mistake, and nothing has changed.
  std::string problem{};

  explicit operator bool() const noexcept { return problem.empty(); }
};

/// The file's `admin`.
struct AdminSettings {
  /// Empty if there is none.
  std::string address{};
  std::string token{};
};

/// One file, and the guards that have been made from it. It binds and connects to none of the
/// file's listeners and endpoints. Keep it for as long as they are in use. A handle: copies share
/// one state, and all are thread-safe.
class Settings {
 public:
  /// Throws `std::runtime_error`, with a line for each mistake, as `seawall check` prints them.
  explicit Settings(const std::filesystem::path& file, const SettingsOptions& options = {});

  /// The upstream of this name. Each of these three returns a handle to the same state every time,
  /// which follows reloads, and adds its guard to the registry. Each takes a lock, so keep the
  /// handle. They throw `std::invalid_argument`, with the names that there are, for any other name.
  [[nodiscard]] Guard guard(std::string_view upstream) const;
  /// The route with this `name`, which by default is its host and prefix.
  [[nodiscard]] Operation operation(std::string_view route) const;
  /// For the requests that come in: the route of this name or, if there is none, the upstream.
  [[nodiscard]] Admission admission(std::string_view name) const;

  /// Reads the file again, while calls are under way. Guards keep what they have learned. A file is
  /// refused if it has a mistake, or lacks an upstream or a route that has been asked for.
  Reload reload() const;  // NOLINT(modernize-use-nodiscard): the outcome is logged too.

  /// Other guards may be added to it.
  [[nodiscard]] Registry registry() const;
  /// The file's `store`, for `store::StoreOptions::url`. It may hold a password.
  [[nodiscard]] std::string store() const;
  [[nodiscard]] AdminSettings admin() const;

 private:
  class State;

  [[nodiscard]] State& state() const;

  std::shared_ptr<State> state_;
};

}  // namespace seawall
