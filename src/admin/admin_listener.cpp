// The admin listener of a program that uses the library.
#include <atomic>
#include <optional>
#include <stdexcept>
#include <utility>

#include <seawall/admin_listener.hpp>

#include "admin/listener.hpp"
#include "config/admin.hpp"
#include "guard/route.hpp"
#include "library/access.hpp"
#include "library/fork.hpp"
#include "library/log.hpp"
#include "library/registry_state.hpp"

namespace seawall {
namespace {

auto parse_option(std::string_view name, std::string_view text, auto parse) {
  try {
    return parse(text);
  } catch (const config::BadValue& mistake) {
    throw std::invalid_argument{"seawall: " + std::string{name} + " " + mistake.what()};
  }
}

std::string checked_token(std::string_view name, std::string_view text) {
  return text.empty() ? "" : parse_option(name, text, config::parse_admin_token);
}

std::string token_from_environment() {
  const std::string variable{config::admin_token_variable};
  return checked_token(variable, config::process_environment()[variable]);
}

class ProgramSubject final : public admin::Subject {
 public:
  ProgramSubject(Registry registry, std::optional<Settings> settings,
                 const AdminListenerOptions& options, const std::atomic<bool>& ready)
      : registry_(std::move(registry)),
        settings_(std::move(settings)),
        own_token_(checked_token("token", options.token)),
        log_(library::or_standard_error(options.log)),
        ready_(ready) {
    if (token().empty()) {
      inherited_token_ = token_from_environment();
    }
  }

  [[nodiscard]] admin::Snapshot snapshot(TimePoint now) const override {
    admin::Snapshot snapshot = library::RegistryState::of(registry_).snapshot(now);
    snapshot.readiness = readiness();
    snapshot.controls = !token().empty();
    return snapshot;
  }

  [[nodiscard]] metrics::Readiness readiness() const override {
    return ready_ ? metrics::Readiness::ready : metrics::Readiness::not_ready;
  }

  [[nodiscard]] std::string token() const override {
    const std::string set = own_token_.empty() && settings_ ? settings_->admin().token : own_token_;
    return set.empty() ? inherited_token_ : set;
  }

  [[nodiscard]] std::vector<admin::ControlledUpstream> upstreams() const override {
    std::vector<admin::ControlledUpstream> all;
    for (const auto& [name, guard] : library::RegistryState::of(registry_).guards()) {
      all.push_back(
          {name, detail::Access::route(guard)->shared_dependency(), detail::Access::clock(guard)});
    }
    return all;
  }

  void log(admin::Severity /*severity*/, std::string_view line) const override { log_(line); }

 private:
  Registry registry_;
  std::optional<Settings> settings_;
  std::string own_token_;
  std::string inherited_token_;
  library::Log log_;
  const std::atomic<bool>& ready_;
};

}  // namespace

struct AdminListener::State {
  State(const Registry& registry, const std::optional<Settings>& settings,
        const AdminListenerOptions& options) {
    const std::string address =
        options.address.empty() && settings ? settings->admin().address : options.address;
    if (address.empty() && !settings) {
      throw std::invalid_argument{R"(seawall: set .address of the admin listener, as to "9901")"};
    }
    if (address.empty()) {
      return;
    }
    listener.emplace([&] {
      return std::make_unique<admin::Listener>(
          std::make_unique<ProgramSubject>(registry, settings, options, ready),
          parse_option("address", address, config::parse_admin_address));
    });
    url = listener->get().url();
    library::or_standard_error(options.log)("admin on " + url);
  }

  std::atomic<bool> ready = true;
  std::string url;
  /// It is the parent's alone after a `fork`: nothing here asks for it again.
  std::optional<library::PerProcess<admin::Listener>> listener;
};

AdminListener::AdminListener(const Registry& registry, const AdminListenerOptions& options)
    : state_(std::make_unique<State>(registry, std::nullopt, options)) {}

AdminListener::AdminListener(const Settings& settings, const AdminListenerOptions& options)
    : state_(std::make_unique<State>(settings.registry(), settings, options)) {}

AdminListener::~AdminListener() = default;

const std::string& AdminListener::url() const noexcept { return state_->url; }

void AdminListener::set_ready(bool ready) const noexcept { state_->ready = ready; }

}  // namespace seawall
