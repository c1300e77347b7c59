#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <random>
#include <stdexcept>
#include <utility>

#include <unistd.h>

#include <seawall/store/lease.hpp>

#include "base/time.hpp"
#include "store/backend.hpp"
#include "store/component.hpp"
#include "store/lease/clock.hpp"
#include "store/lease/engine.hpp"
#include "store/lease/names.hpp"
#include "store/lease/renewer.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {

extern "C" {
[[gnu::weak]] extern const EtcdComponent seawall_etcd;
}

namespace {

using namespace std::chrono_literals;

std::string this_process() {
  std::array<char, 128> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string{host.data()} + ':' + std::to_string(getpid());
}

/// In real time. A manual clock may be moved at any moment, and its store is cheap to ask.
Duration poll_interval(Duration ttl, const Clock& clock) {
  return is_manual(clock) ? 1ms : std::min<Duration>(ttl / 10, 500ms);
}

/// False if it was stopped.
bool pause(Duration span, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, span, [] { return false; });
  return !stop.stop_requested();
}

Answer<std::unique_ptr<LeaseRenewer>> try_acquire(const std::shared_ptr<LeaseEngine>& engine,
                                                  const LeaseClaim& claim, TimePoint deadline,
                                                  Duration timeout, const Clock& clock) {
  const Uptime sent = uptime(clock);
  const auto grant = engine->acquire(claim, deadline);
  SEAWALL_RETURN_IF_FAILED(grant);
  const LeaseSchedule schedule{sent, grant->ttl};
  if (!schedule.held(uptime(clock))) {
    return Failure{Cause::unknown, "the lease was granted too late to be used; raise its ttl"};
  }
  return std::make_unique<LeaseRenewer>(engine, claim, *grant, schedule, timeout, clock);
}

Answer<std::vector<Holder>> look_up_holders(const std::shared_ptr<LeaseEngine>& engine,
                                            std::string_view name,
                                            const Answer<TimePoint>& deadline) {
  return deadline ? library::constructed(engine, "Leases")->holders(name, *deadline)
                  : deadline.error();
}

}  // namespace

std::string new_acquire_id() {
  std::random_device random;
  std::string id(32, '0');
  std::ranges::generate(id, [&] { return "0123456789abcdef"[random() % 16]; });
  return id;
}

std::unique_ptr<LeaseEngine> lease_engine(const Store& store) {
  const auto& backend = Access::backend(store);
  if (backend->url().shown == StoreOptions{}.url) {
    return default_lease_engine(backend);
  }
  if (backend->speaks_sql()) {
    return sql_lease_engine(backend);
  }
  if (backend->url().engine != Engine::etcd) {
    throw std::invalid_argument{
        "leases need SQLite, PostgreSQL or etcd; Redis can lose a token, and is only a soft lock"};
  }
  if (&seawall_etcd == nullptr) {
    missing_component(Engine::etcd);
  }
  return seawall_etcd.open(*backend);
}

// In a child of `fork` the renewer's threads do not exist, so it cannot be destroyed.
void Lease::Delete::operator()(LeaseRenewer* renewer) const noexcept {
  if (!renewer->inherited()) {
    delete renewer;
  }
}

Lease::Lease(std::unique_ptr<LeaseRenewer> renewer) noexcept : renewer_(renewer.release()) {}
Lease::Lease(Lease&& other) noexcept = default;
Lease& Lease::operator=(Lease&& other) noexcept = default;
Lease::~Lease() = default;

std::int64_t Lease::token() const noexcept { return renewer_->token(); }
std::stop_token Lease::stop_token() const noexcept { return renewer_->stop_token(); }
bool Lease::held() const { return renewer_->held(); }
Duration Lease::remaining() const { return renewer_->remaining(); }
Answer<Release> Lease::release(const Context& context) {
  const auto found = renewer_->release(context);
  SEAWALL_RETURN_IF_FAILED(found);
  return *found ? Release::released : Release::gone;
}

Leases::Leases(const Store& store, const LeaseOptions& options)
    : owner_(options.owner),
      ttl_(options.ttl),
      timeout_(Access::backend(store)->timeout()),
      clock_(Access::backend(store)->clock()) {
  if (ttl_ < 100ms || ttl_ > 24h) {
    throw std::invalid_argument{"a lease's ttl must be from 100ms to 24h"};
  }
  if (const auto checked = check_name("a lease's owner", owner_); !checked && !owner_.empty()) {
    throw std::invalid_argument{checked.error().message};
  }
  auto engine = lease_engine(store);
  if (options.soft_lock) {
    engine = behind_soft_lock(std::move(engine), Access::backend(*options.soft_lock), store.name());
  }
  engine_ = std::move(engine);
}

Answer<Lease> Leases::acquire(std::string_view name, const AcquireOptions& options,
                              const Context& context) const {
  const auto& engine = library::constructed(engine_, "Leases");
  const LeaseClaim claim{
      .name = std::string{name},
      .owner = owner_.empty() ? this_process() : owner_,
      .acquire_id = options.acquire_id.empty() ? new_acquire_id() : options.acquire_id,
      .ttl = ttl_};
  SEAWALL_RETURN_IF_FAILED(check_name("a lease's name", name));
  SEAWALL_RETURN_IF_FAILED(check_name("an acquire id", claim.acquire_id));
  const TimePoint give_up = seawall::engine::after(clock_.now(), options.wait);
  std::stop_source stop;
  const std::stop_callback on_own_stop{options.stop, [&] { stop.request_stop(); }};
  const std::stop_callback on_request_stop{context.stop, [&] { stop.request_stop(); }};
  std::optional<Failure> last;
  while (true) {
    const auto deadline = deadline_for(context, timeout_, clock_);
    if (!deadline) {
      return last.value_or(deadline.error());
    }
    auto renewer = try_acquire(engine, claim, *deadline, timeout_, clock_);
    if (renewer) {
      return Lease{std::move(*renewer)};
    }
    Failure failure = renewer.error();
    // A later try that reaches nobody does not settle an earlier one that may have been granted.
    if (last && last->cause == Cause::unknown && failure.cause == Cause::unavailable) {
      failure.cause = Cause::unknown;
    }
    if (failure.cause == Cause::refused || clock_.now() >= give_up ||
        !pause(std::min(poll_interval(ttl_, clock_),
                        std::min<TimePoint>(give_up, context.deadline) - clock_.now()),
               stop.get_token())) {
      return failure;
    }
    last = std::move(failure);
  }
}

Answer<void> Leases::lead(std::string_view name, const std::stop_token& stop,
                          const std::function<void(const Lease&)>& term) const {
  // After a term it waits two poll intervals, so that every other candidate gets to try first.
  for (Duration rest{}; pause(rest, stop); rest = 2 * poll_interval(ttl_, clock_)) {
    const auto lease = acquire(name, {.wait = off, .stop = stop});
    if (!lease && lease.error().cause == Cause::refused) {
      return lease.error();
    }
    if (lease && !stop.stop_requested()) {
      const std::stop_callback on_stop{stop, [&] { lease->renewer_->ask_to_stop(); }};
      term(*lease);
    }
  }
  return {};
}

Answer<std::optional<Holder>> Leases::holder(std::string_view name, const Context& context) const {
  SEAWALL_RETURN_IF_FAILED(check_name("a lease's name", name));
  const auto found = look_up_holders(engine_, name, deadline_for(context, timeout_, clock_));
  SEAWALL_RETURN_IF_FAILED(found);
  return found->empty() ? std::nullopt : std::optional{found->front()};
}

Answer<std::vector<Holder>> Leases::holders(const Context& context) const {
  return look_up_holders(engine_, {}, deadline_for(context, timeout_, clock_));
}

}  // namespace seawall::store
