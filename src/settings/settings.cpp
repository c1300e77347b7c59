#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include <seawall/settings.hpp>

#include "config/address.hpp"
#include "config/file_watch.hpp"
#include "config/fleets.hpp"
#include "config/load.hpp"
#include "library/background_thread.hpp"
#include "library/constructed.hpp"
#include "library/fork.hpp"
#include "library/registry_state.hpp"
#include "settings/handles.hpp"

namespace seawall {
namespace {

/// A change is taken up once two looks agree on it.
constexpr std::chrono::milliseconds watch_interval{200};

config::FileWatch watch_of(const std::string& file) {
  config::FileWatch watch;
  watch.follow({file});
  return watch;
}

std::string address_of(const config::AdminSettings& admin) {
  return admin.address ? to_string(*admin.address) : "";
}

}  // namespace

class Settings::State {
 public:
  State(std::string file, const SettingsOptions& options)
      : file_(std::move(file)), log_(library::or_standard_error(options.log)), options_(options) {
    open_fleets(config_);
  }

  template <class Handle>
  Handle take(Handle (settings::Handles::*kind)(const config::Config&, std::string_view),
              std::string_view name) {
    const std::lock_guard lock{changing_};
    try {
      return (handles_.*kind)(config_, name);
    } catch (const config::BadValue& mistake) {
      throw std::invalid_argument{file_ + ": " + mistake.what()};
    }
  }

  Reload reload() {
    const std::lock_guard lock{changing_};
    Reload result;
    try {
      follow(read_again());
    } catch (const config::BadFile& mistakes) {
      result.problem = mistakes.what();
    } catch (const std::exception& mistake) {
      result.problem = file_ + ": " + mistake.what();
    }
    fleets_.close_unused(config_);
    library::RegistryState::of(registry_).count_reload(result.problem.empty());
    std::istringstream lines{result.problem};
    for (std::string line; std::getline(lines, line);) {
      log_(line);
    }
    log_(result ? "reloaded " + file_ : "reload failed, so the previous settings stay in force");
    return result;
  }

  void start_watching() {
    watcher_.emplace([this] {
      return std::make_unique<std::jthread>(
          library::background_thread([this](const std::stop_token& stop) { watch(stop); }));
    });
  }

  [[nodiscard]] const Registry& registry() const { return registry_; }

  [[nodiscard]] std::string store() const {
    const std::lock_guard lock{reading_};
    return config_.store;
  }

  [[nodiscard]] AdminSettings admin() const {
    const std::lock_guard lock{reading_};
    return {address_of(config_.admin), config_.admin.token};
  }

 private:
  [[nodiscard]] config::Config read_again() const {
    // To wait for a pipe's writer would hold up every other use of the settings.
    if (std::filesystem::is_other(file_)) {
      throw config::BadFile{file_ + ": is not a plain file, so it cannot be read again"};
    }
    return config::load(file_);
  }

  void open_fleets(config::Config& config) {
    try {
      fleets_.open(config);
    } catch (const std::invalid_argument& mistake) {
      throw config::BadFile{file_ + ": " + mistake.what()};
    }
  }

  void follow(config::Config next) {
    open_fleets(next);
    handles_.follow(next);
    for (const auto& [key, changed] :
         {std::pair{R"("store")", next.store != config_.store},
          {R"(the address in "admin")", address_of(next.admin) != address_of(config_.admin)}}) {
      if (changed) {
        log_(file_ + ": " + key + " has changed, which takes effect only at a restart");
      }
    }
    const std::lock_guard lock{reading_};
    config_ = std::move(next);
  }

  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, watch_interval, [&] { return stop.stop_requested(); })) {
      if (changes_.poll()) {
        reload();
      }
    }
  }

  const std::string file_;
  const library::Log log_;
  const SettingsOptions options_;
  /// Begun before the file is read, so that no change falls between the two.
  config::FileWatch changes_ = watch_of(file_);

  /// Orders reloads and the making of handles.
  std::mutex changing_;
  /// `config_` changes under both, so that the admin listener waits for no reload.
  mutable std::mutex reading_;
  config::Config config_ = config::load(file_);
  const Registry registry_{config_.name};
  config::Fleets fleets_{log_};
  settings::Handles handles_{registry_, options_.complete, [this](std::string_view line) {
                               log_(file_ + ": " + std::string{line});
                             }};

  /// Last, so that it has ended before anything else is destroyed. A child of `fork` has none.
  std::optional<library::PerProcess<std::jthread>> watcher_;
};

// The path is made absolute, since a program may change its working directory before a reload.
Settings::Settings(const std::filesystem::path& file, const SettingsOptions& options)
    : state_(std::make_shared<State>(file.empty() ? file : absolute(file), options)) {
  if (options.watch) {
    state_->start_watching();
  }
}

Settings::State& Settings::state() const { return *library::constructed(state_, "Settings"); }

Guard Settings::guard(std::string_view upstream) const {
  return state().take(&settings::Handles::guard, upstream);
}

Operation Settings::operation(std::string_view route) const {
  return state().take(&settings::Handles::operation, route);
}

Admission Settings::admission(std::string_view name) const {
  return state().take(&settings::Handles::admission, name);
}

Reload Settings::reload() const { return state().reload(); }
Registry Settings::registry() const { return state().registry(); }
std::string Settings::store() const { return state().store(); }
AdminSettings Settings::admin() const { return state().admin(); }

}  // namespace seawall
