// Which callers of a `LastGood` share a load, and what its answer does to the remembered value.
#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include <seawall/fallback.hpp>

#include "base/lru_cache.hpp"
#include "guard/route.hpp"
#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/constructed.hpp"
#include "library/parker.hpp"
#include "library/require.hpp"
#include "policy/fallback_rule.hpp"

namespace seawall::detail {
namespace {

using Answer = LastGoodStore::Answer;

constexpr std::size_t longest_key = 4096;

struct LastValue {
  std::string name;
  std::shared_ptr<const void> value;
  TimePoint fetched;

  [[nodiscard]] std::string_view key() const { return name; }
  [[nodiscard]] static std::size_t cost() { return 1; }
};

using LastValues = engine::LruCache<LastValue>;

/// One caller's load, and those who wait for it.
struct Loading {
  /// Whether others may wait for it.
  bool open = false;
  TimePoint deadline{};
  bool over = false;
  /// Unset if the load threw.
  std::optional<Answer> answer{};
  std::vector<std::shared_ptr<library::Parker>> followers{};
};

/// Whether a follower with this deadline would have got the same result as the leader.
bool can_share_answer(const Loading& load, TimePoint deadline) {
  if (!load.answer) {
    return false;
  }
  const std::optional<Error>& error = load.answer->error;
  if (!error || error->outcome == Outcome::permanent) {
    return true;
  }
  switch (error->reason) {
    case Reason::cancelled:
    case Reason::rate_limited:
    case Reason::never_fits:
    case Reason::missing_key:
    case Reason::bulkhead_full:
    case Reason::shed:
    case Reason::throttled:
      return false;
    case Reason::expired:
    case Reason::timeout:
      return deadline <= load.deadline;
    default:
      return true;
  }
}

/// The dependency itself says that there is no such value, as with a 404. "Not now", as with a
/// 429, says nothing about the value.
bool value_is_gone(const Error& error) {
  return error.reason == Reason::failed && error.outcome == Outcome::permanent &&
         !error.server_fault && !error.retry_after;
}

}  // namespace

class LastGoodStore::State {
 public:
  explicit State(const LastGoodOptions& options) : options_(options), values_(options.max_keys) {}

  [[nodiscard]] TimePoint now() const { return options_.clock.now(); }

  Answer load_alone(std::string_view key, const CallOptions& options, const Load& load) {
    const auto own = std::make_shared<Loading>();
    {
      const std::lock_guard lock{mutex_};
      loads_.emplace(key, own);
    }
    return lead(key, *own, options, load);
  }

  Answer load_together(std::string_view key, CallOptions options, TimePoint deadline,
                       const Load& load) {
    while (true) {
      const auto [loading, leads] = join(key, deadline);
      if (leads) {
        options.deadline = engine::between(now(), deadline);
        return lead(key, *loading, options, load);
      }
      if (auto answer = follow(*loading, deadline, library::stop_of(options))) {
        return std::move(*answer);
      }
    }
  }

  /// Adds the last good value to an answer that is an error, if that is allowed.
  Answer with_last_good(std::string_view key, Answer answer) {
    if (answer.error && engine::may_fall_back(*answer.error)) {
      const std::lock_guard lock{mutex_};
      const auto* entry = values_.find(key);
      const Duration age = entry != nullptr ? engine::between(entry->fetched, now()) : Duration{};
      if (entry != nullptr && age <= options_.max_age) {
        answer.value = entry->value;
        answer.age = age;
      }
    }
    return answer;
  }

  void forget(std::string_view key) {
    LastValues::Entries removed;
    const std::lock_guard lock{mutex_};
    removed = values_.remove(key);
    loads_.erase(key);
  }

 private:
  /// Needs the lock.
  LastValues::Entries remember(std::string_view key, const Answer& answer) {
    if (answer.error) {
      return value_is_gone(*answer.error) ? values_.remove(key) : LastValues::Entries{};
    }
    return key.size() <= longest_key ? values_.put({std::string{key}, answer.value, now()})
                                     : LastValues::Entries{};
  }

  /// The load to wait for or else a new one, with whether it is new.
  std::pair<std::shared_ptr<Loading>, bool> join(std::string_view key, TimePoint deadline) {
    const auto own = std::make_shared<Loading>(Loading{.open = true, .deadline = deadline});
    const std::lock_guard lock{mutex_};
    const auto [first, last] = loads_.equal_range(key);
    const auto other = std::find_if(first, last, [](auto& each) { return each.second->open; });
    if (other != last) {
      return {other->second, false};
    }
    loads_.emplace_hint(last, key, own);
    return {own, true};
  }

  Answer lead(std::string_view key, Loading& loading, const CallOptions& options,
              const Load& load) {
    Answer answer;
    try {
      answer = load(options);
    } catch (...) {
      conclude(key, loading, std::nullopt);
      throw;
    }
    conclude(key, loading, answer);
    return answer;
  }

  void conclude(std::string_view key, Loading& loading, const std::optional<Answer>& answer) {
    LastValues::Entries removed;
    const std::lock_guard lock{mutex_};
    loading.over = true;
    loading.answer = answer;
    for (const auto& follower : loading.followers) {
      follower->wake();
    }
    const auto [first, last] = loads_.equal_range(key);
    const auto own =
        std::find_if(first, last, [&](auto& each) { return each.second.get() == &loading; });
    if (own != last) {
      loads_.erase(own);
      if (answer) {
        removed = remember(key, *answer);
      }
    }
  }

  /// Nothing if the follower must ask for itself.
  std::optional<Answer> follow(Loading& loading, TimePoint deadline, const std::stop_token& stop) {
    const auto parker = std::make_shared<library::Parker>();
    std::unique_lock lock{mutex_};
    loading.followers.push_back(parker);
    while (!loading.over && !stop.stop_requested() && now() < deadline) {
      lock.unlock();
      parker->park(options_.clock, deadline, stop);
      lock.lock();
    }
    std::erase(loading.followers, parker);
    if (loading.over) {
      return can_share_answer(loading, deadline) ? loading.answer : std::nullopt;
    }
    const bool left = stop.stop_requested();
    return Answer{.error = Error{.reason = left ? Reason::cancelled : Reason::timeout,
                                 .outcome = left ? Outcome::ignored : Outcome::timeout,
                                 .may_have_run = true,
                                 .repeatable = true}};
  }

  LastGoodOptions options_;
  std::mutex mutex_;
  LastValues values_;
  /// The loads under way whose answers are to be remembered: `forget` takes a key's out. A key has
  /// at most one that is open. The keys are the leaders' own.
  std::multimap<std::string_view, std::shared_ptr<Loading>> loads_;
};

LastGoodStore::LastGoodStore(const LastGoodOptions& options)
    : state_(std::make_shared<State>(options)) {
  library::require(options.max_age > Duration::zero(), "max_age", "must be longer than 0");
  library::require(options.max_keys >= 1 && options.max_keys <= 10'000'000, "max_keys",
                   "must be from 1 to 10000000");
}

Answer LastGoodStore::get(std::string_view key, const CallOptions& options, const Operation* guard,
                          const Load& load) const {
  const TimePoint now = library::constructed(state_, "LastGood")->now();
  if (!options.repeatable) {
    return state_->with_last_good(key, state_->load_alone(key, options, load));
  }
  TimePoint deadline = library::deadline_of(options, now);
  if (guard != nullptr) {
    deadline =
        std::min(deadline, engine::after(now, Access::route(*guard)->settings().deadline.get()));
  }
  return state_->with_last_good(key, state_->load_together(key, options, deadline, load));
}

void LastGoodStore::forget(std::string_view key) const {
  library::constructed(state_, "LastGood")->forget(key);
}

}  // namespace seawall::detail
