// The last good answers, for `fallback.stale`.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <seawall/units.hpp>

#include "base/lru_cache.hpp"
#include "config/config.hpp"
#include "http/stream.hpp"

namespace seawall::proxy {

struct CacheEntry {
  int status = 200;
  http::OwnedFields fields{};
  std::string body{};
  /// When it arrived, less the `Age` that it came with.
  TimePoint made_at{};
  /// The resource, and then everything in the request that could say who was asking.
  std::string key{};
  /// What the request had in the fields that `Vary` names.
  std::string variant{};
};

/// A request, with what else tells whose it is.
struct CacheRequest {
  const http::RequestHead& head;
  const http::Peer& peer;
  const config::Route& route;
  const config::Upstream& upstream;
  /// Tells the route from all others, and outlasts a reload.
  std::uint64_t route_serial;
  /// Stands for whoever has authenticated the connection, if anybody has.
  std::string_view session{};
};

/// Holds at most `capacity` bytes of answers, and as much again of answers that are still arriving.
/// The least recently used go first. Thread-safe.
class StaleCache {
 public:
  /// An answer on its way through. Dropping it keeps nothing.
  class Recording {
   public:
    Recording(StaleCache& cache, CacheEntry answer);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    void add(std::string_view bytes);
    void finish();

   private:
    StaleCache& cache_;
    CacheEntry answer_;
    std::size_t reserved_ = 0;
    bool too_large_ = false;
  };

  /// A new cache has no room.
  void resize(std::size_t capacity);

  /// Hears of every answer on a route that `concerns_stale`, and forgets what that makes
  /// out of date on any route. Null if the answer may not be kept.
  [[nodiscard]] std::unique_ptr<Recording> observe(const CacheRequest& request,
                                                   const http::ResponseHead& head, TimePoint now);

  /// Null unless the same asker was given an answer that is now at most `max_age` old.
  [[nodiscard]] std::shared_ptr<const CacheEntry> find(const CacheRequest& request,
                                                       Duration max_age, TimePoint now);

 private:
  struct Stored {
    std::shared_ptr<const CacheEntry> answer;

    [[nodiscard]] std::string_view key() const { return answer->key; }
    /// In bytes.
    [[nodiscard]] std::size_t cost() const;
  };

  void store(CacheEntry answer);
  void forget(std::string_view key_prefix);

  std::atomic<std::size_t> capacity_ = 0;
  std::atomic<std::size_t> arriving_ = 0;
  std::mutex mutex_;
  engine::LruCache<Stored> answers_;
};

}  // namespace seawall::proxy
