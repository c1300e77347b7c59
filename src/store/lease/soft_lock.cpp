// A lock in Redis that refuses waiters before they reach the store. It never grants a lease, so
// losing the lock or Redis only puts more load on the store.
#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "store/backend.hpp"
#include "store/lease/engine.hpp"

namespace seawall::store {
namespace {

// The lock's value is the acquire id and the owner, on two lines.
constexpr auto take_script =
    "local held = redis.call('GET', KEYS[1]) "
    "if held and held ~= ARGV[1] then return held end "
    "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])";
constexpr auto overwrite_script = "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])";
constexpr auto drop_script =
    "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";

class SoftLocked final : public LeaseEngine {
 public:
  SoftLocked(std::unique_ptr<LeaseEngine> engine, std::shared_ptr<Backend> redis,
             const std::string& scope)
      : engine_(std::move(engine)),
        redis_(std::move(redis)),
        prefix_("seawall:lease:" + scope + ':') {}

  Answer<Grant> acquire(const LeaseClaim& claim, TimePoint deadline) override {
    if (const auto rival = run(take_script, claim, claim.ttl, deadline); !rival.empty()) {
      return taken(claim.name, rival.substr(rival.find('\n') + 1));
    }
    auto grant = engine_->acquire(claim, deadline);
    if (!grant) {
      // This gets a new deadline, because a lock that is left would block others for a whole TTL.
      run(drop_script, claim, claim.ttl, redis_->deadline());
    }
    return grant;
  }

  Answer<bool> renew(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    const TimePoint expiry = deadline_in(grant.ttl);
    auto alive = engine_->renew(claim, grant, deadline);
    if (alive) {
      // The lock must not outlive the lease, or it would delay a takeover.
      run(*alive ? overwrite_script : drop_script, claim, expiry - now(), deadline);
    }
    return alive;
  }

  Answer<bool> release(const LeaseClaim& claim, const Grant& grant, TimePoint deadline) override {
    run(drop_script, claim, claim.ttl, deadline);
    return engine_->release(claim, grant, deadline);
  }

  Answer<std::vector<Holder>> holders(std::string_view name, TimePoint deadline) override {
    return engine_->holders(name, deadline);
  }
  Answer<bool> is_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    return engine_->is_done(name, job, deadline);
  }
  Answer<void> mark_done(std::string_view name, std::string_view job, TimePoint deadline) override {
    return engine_->mark_done(name, job, deadline);
  }
  Answer<std::vector<std::string>> done_jobs(std::string_view name, TimePoint deadline) override {
    return engine_->done_jobs(name, deadline);
  }
  Answer<bool> forget(std::string_view name, std::string_view job, TimePoint deadline) override {
    return engine_->forget(name, job, deadline);
  }

 private:
  /// The text that the script returns, or nothing if Redis fails. A silent Redis gets only a small
  /// part of the call's time and of the lease's.
  std::string run(const char* script, const LeaseClaim& claim, Duration life, TimePoint deadline) {
    const auto life_ms = std::chrono::floor<std::chrono::milliseconds>(life).count();
    const std::array command{RedisCommand{"EVAL", script, "1", prefix_ + claim.name,
                                          claim.acquire_id + '\n' + claim.owner,
                                          std::to_string(std::max<std::int64_t>(life_ms, 1))}};
    const Duration max_wait = std::min({redis_->timeout(), claim.ttl / 20, (deadline - now()) / 4});
    const auto replies = redis_->redis(command, deadline_in(max_wait));
    return replies ? replies->front().text : "";
  }

  std::unique_ptr<LeaseEngine> engine_;
  std::shared_ptr<Backend> redis_;
  std::string prefix_;
};

}  // namespace

std::unique_ptr<LeaseEngine> behind_soft_lock(std::unique_ptr<LeaseEngine> engine,
                                              std::shared_ptr<Backend> redis,
                                              const std::string& scope) {
  if (redis->url().engine != Engine::redis) {
    throw std::invalid_argument{"a lease's soft_lock must be a redis:// store"};
  }
  return std::make_unique<SoftLocked>(std::move(engine), std::move(redis), scope);
}

}  // namespace seawall::store
