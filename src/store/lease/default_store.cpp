// The leases of the default store. Its file is in the working directory, so each lease is taken
// twice, under one token: there, and in a file that is the same for all of the user's processes.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <set>
#include <stdexcept>
#include <utility>

#include <pwd.h>
#include <unistd.h>

#include "store/backend.hpp"
#include "store/lease/engine.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

/// Empty if the user has none.
std::filesystem::path home_directory() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only setenv races with it.
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    return home;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

/// `XDG_STATE_HOME` is not read: it is often set in a login session and not in the same user's
/// cron.
std::filesystem::path users_lease_file() {
  const std::filesystem::path folder = home_directory() / ".local/state/seawall";
  std::error_code ignored;
  if (folder.is_absolute()) {
    std::filesystem::create_directories(folder, ignored);
  }
  if (!folder.is_absolute() || access(folder.c_str(), W_OK) != 0) {
    throw std::invalid_argument{"the default store keeps leases in " + folder.string() +
                                ", which cannot be written; give the store a URL, such as sqlite:" +
                                std::filesystem::absolute("seawall.db").string()};
  }
  return folder / "leases.db";
}

class DefaultLeases final : public LeaseEngine {
 public:
  explicit DefaultLeases(const std::shared_ptr<Backend>& backend)
      : users_(sql_lease_engine(std::make_shared<Backend>(StoreOptions{
            .url = "sqlite:" + users_lease_file().string(), .timeout = backend->timeout()}))),
        local_(sql_lease_engine(backend)) {}

  Answer<Grant> acquire(const LeaseClaim& claim, TimePoint deadline) override {
    auto first = users_->acquire(claim, deadline);
    SEAWALL_RETURN_IF_FAILED(first);
    LeaseClaim raised = claim;
    raised.least_token = first->token;
    auto second = local_->acquire(raised, deadline);
    if (!second) {
      (void)users_->release(claim, *first, deadline);
      return second;
    }
    if (second->token == first->token) {
      return second;
    }
    raised.least_token = second->token;
    auto third = users_->acquire(raised, deadline);
    if (!third) {
      return Failure{Cause::unknown, third.error().message};
    }
    return third;
  }

  Answer<bool> renew(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    const auto alive = users_->renew(claim, grant, deadline);
    return alive && *alive ? local_->renew(claim, grant, deadline) : alive;
  }

  Answer<bool> release(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    const auto local = local_->release(claim, grant, deadline);
    const auto users = users_->release(claim, grant, deadline);
    return users && *users ? local : users;
  }

  Answer<std::vector<Holder>> holders(std::string_view name, TimePoint deadline) override {
    auto all = users_->holders(name, deadline);
    const auto local = all ? local_->holders(name, deadline) : all.error();
    SEAWALL_RETURN_IF_FAILED(local);
    all->insert(all->end(), local->begin(), local->end());
    std::ranges::stable_sort(*all, {}, &Holder::name);
    const auto same_name = [](const Holder& a, const Holder& b) { return a.name == b.name; };
    all->erase(std::unique(all->begin(), all->end(), same_name), all->end());
    all->resize(std::min<std::size_t>(all->size(), most_holders_listed));
    return all;
  }

  Answer<bool> is_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto done = users_->is_done(name, job, deadline);
    return done && !*done ? local_->is_done(name, job, deadline) : done;
  }

  Answer<void> mark_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto marked = users_->mark_done(name, job, deadline);
    return marked ? local_->mark_done(name, job, deadline) : marked;
  }

  Answer<std::vector<std::string>> done_jobs(std::string_view name, TimePoint deadline) override {
    auto all = users_->done_jobs(name, deadline);
    const auto local = all ? local_->done_jobs(name, deadline) : all.error();
    SEAWALL_RETURN_IF_FAILED(local);
    const std::set<std::string> listed{all->begin(), all->end()};
    std::ranges::copy_if(*local, std::back_inserter(*all),
                         [&](const std::string& job) { return !listed.contains(job); });
    return all;
  }

  Answer<bool> forget(std::string_view name, std::string_view job, TimePoint deadline) override {
    const auto users = users_->forget(name, job, deadline);
    const auto local = users ? local_->forget(name, job, deadline) : users;
    return local && !*local ? users : local;
  }

 private:
  std::unique_ptr<LeaseEngine> users_;
  std::unique_ptr<LeaseEngine> local_;
};

}  // namespace

std::unique_ptr<LeaseEngine> default_lease_engine(const std::shared_ptr<Backend>& backend) {
  return std::make_unique<DefaultLeases>(backend);
}

}  // namespace seawall::store
