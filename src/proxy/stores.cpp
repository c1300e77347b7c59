#include "proxy/stores.hpp"

#include <stdexcept>
#include <thread>

#include <fmt/format.h>

#include "config/stores.hpp"
#include "store/url.hpp"

namespace seawall::proxy {
namespace {

constexpr std::size_t most_held = std::size_t{512} * 1024 * 1024;
/// The log loses lines that come faster than it can write them.
constexpr std::size_t lines_a_millisecond = 64;

/// A store that is only away is no reason not to start.
void require_writable(const store::Store& store, const std::string& url) {
  const auto written = store::try_writing_keys(store);
  if (written || written.error().cause != store::Cause::refused) {
    return;
  }
  const char* cure = store::parse_url(url).engine == store::Engine::sqlite
                         ? "let this user write the file and its folder"
                         : "let this role log in and write Seawall's tables";
  throw std::runtime_error{
      fmt::format(R"({}; idempotency keys cannot be written, so {}, or change "store")",
                  written.error().message, cure)};
}

/// `meanwhile` says what the proxy does without the store.
auto reporter(const std::function<void(std::string_view)>& warn, const store::Store& store,
              const std::string& meanwhile) {
  return [warn, name = store.name(), meanwhile](const store::Answer<void>& state) {
    warn(state ? name + ": works again" : state.error().message + "; " + meanwhile);
  };
}

}  // namespace

bool Stores::Share::grow(std::size_t size) {
  size_ += size;
  return (stores_.held_ += size) <= most_held;
}

Stores::~Stores() {
  if (!keys_) {
    return;
  }
  for (std::size_t lines = 0; const store::KeyName& key : keys_->stop()) {
    warn_(fmt::format("key {:?} in scope {:?} is not settled in the store, and may become unknown",
                      key.id, key.scope));
    if (++lines % lines_a_millisecond == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }
}

void Stores::open(config::Config& config) {
  if (config::keeps_keys(config) && !keys_) {
    const store::Store store{{.url = config.store}};
    require_writable(store, config.store);
    keys_ = std::make_unique<store::KeyBatchWriter>(
        store, reporter(warn_, store, "requests with an idempotency key get 503"));
    keys_url_ = config.store;
  } else if (config::keeps_keys(config) && config.store != keys_url_) {
    throw std::runtime_error{R"("store" cannot change while the proxy runs; restart it instead)"};
  }
  fleets_.open(config);
}

void Stores::close_unused(const config::Config& config) { fleets_.close_unused(config); }

}  // namespace seawall::proxy
