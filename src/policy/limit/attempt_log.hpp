// The starts and ends of attempts that a limit has yet to hear of.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/sharded.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// Whom an attempt is for.
struct SlotClaim {
  Flow flow{};
  CallerId caller = anonymous_caller;
  /// How long it is likely to take, or zero.
  Duration latency{};
  /// Threads that pass different numbers write to different cache lines.
  unsigned shard = 0;
};

/// Stands for an attempt until its end is written or it is redeemed.
struct LogTicket {
  std::uint32_t shard = 0;
  std::uint32_t number = 0;
};

/// A limit that is not in force decides nothing, and only has to learn. So each thread writes down
/// its attempts, and whichever thread next holds the limit's lock replays them all, in order of
/// time. Threads then share one lock for a batch, and not two for each attempt.
///
/// `State` is what the limit keeps of an attempt from its start to its end.
template <class State>
class AttemptLog {
 public:
  // Any thread may call these two. They fail if the log has no room.

  [[nodiscard]] std::optional<LogTicket> write_start(const SlotClaim& claim, TimePoint now) {
    const unsigned index = claim.shard % shard_count;
    Writer& writer = writers_[index];
    const std::lock_guard lock{writer.mutex};
    if (writer.full() || writer.free_numbers.empty()) {
      return std::nullopt;
    }
    const LogTicket ticket{index, writer.free_numbers.back()};
    writer.free_numbers.pop_back();
    append(ticket, {.at = now, .number = ticket.number, .starts = true, .claim = claim});
    return ticket;
  }

  [[nodiscard]] bool write_end(LogTicket ticket, const LoadSample& sample, TimePoint now) {
    Writer& writer = writers_[ticket.shard];
    const std::lock_guard lock{writer.mutex};
    if (writer.full()) {
      return false;
    }
    append(ticket, {.at = now, .number = ticket.number, .sample = sample});
    writer.free_numbers.push_back(ticket.number);
    return true;
  }

  // The rest need the limit's lock.

  /// For a thread that is new, or has more attempts in flight than ever. Nothing else allocates.
  void make_room(unsigned shard) {
    Reader& reader = readers_[shard % shard_count];
    Writer& writer = writers_[shard];
    const std::lock_guard lock{writer.mutex};
    if (!writer.free_numbers.empty()) {
      return;
    }
    reader.entries.reserve(most_entries);
    writer.entries.reserve(most_entries);
    const std::size_t numbers = std::max<std::size_t>(2 * reader.states.size(), 4);
    writer.free_numbers.reserve(numbers);
    reader.states.reserve(numbers);
    while (reader.states.size() < numbers) {
      writer.free_numbers.push_back(static_cast<std::uint32_t>(reader.states.size()));
      reader.states.emplace_back();
    }
  }

  /// Calls `start(state, claim, at)` and `end(state, sample, at)` for all that has been written.
  void replay(const auto& start, const auto& end) {
    if (unread_.load(std::memory_order_relaxed) == 0) {
      return;
    }
    std::array<Reader*, shard_count> readers{};
    std::size_t count = 0;
    for (unsigned left = unread_.exchange(0); left != 0; left &= left - 1) {
      readers[count++] = &take_entries(std::countr_zero(left));
    }
    while (Reader* reader = earliest({readers.data(), count})) {
      const Entry& entry = reader->entries[reader->next++];
      if (entry.starts) {
        start(reader->states[entry.number], entry.claim, entry.at);
      } else {
        end(reader->states[entry.number], entry.sample, entry.at);
      }
    }
  }

  /// After a `replay`, takes over an attempt whose end is not going to be written.
  [[nodiscard]] State redeem(LogTicket ticket) noexcept {
    Writer& writer = writers_[ticket.shard];
    const std::lock_guard lock{writer.mutex};
    writer.free_numbers.push_back(ticket.number);
    return readers_[ticket.shard].states[ticket.number];
  }

 private:
  static constexpr unsigned shard_count = Sharded<LogTicket>::size;
  /// For each thread. Replaying them holds the lock for a few microseconds.
  static constexpr std::size_t most_entries = 64;

  struct Entry {
    TimePoint at{};
    std::uint32_t number = 0;
    bool starts = false;
    SlotClaim claim{};
    LoadSample sample{};
  };

  struct Writer {
    [[nodiscard]] bool full() const noexcept { return entries.size() == entries.capacity(); }

    std::mutex mutex;
    std::vector<Entry> entries;
    std::vector<std::uint32_t> free_numbers;
  };

  struct Reader {
    std::vector<Entry> entries;
    std::size_t next = 0;
    /// By the ticket's number.
    std::vector<State> states;
  };

  void append(LogTicket ticket, const Entry& entry) {
    std::vector<Entry>& entries = writers_[ticket.shard].entries;
    if (entries.empty()) {
      unread_ |= 1U << ticket.shard;
    }
    entries.push_back(entry);
  }

  Reader& take_entries(unsigned shard) {
    Reader& reader = readers_[shard];
    reader.entries.clear();
    reader.next = 0;
    Writer& writer = writers_[shard];
    const std::lock_guard lock{writer.mutex};
    reader.entries.swap(writer.entries);
    return reader;
  }

  [[nodiscard]] static Reader* earliest(std::span<Reader* const> readers) noexcept {
    Reader* first = nullptr;
    for (Reader* each : readers) {
      if (each->next < each->entries.size() &&
          (first == nullptr || each->entries[each->next].at < first->entries[first->next].at)) {
        first = each;
      }
    }
    return first;
  }

  Sharded<Writer> writers_;
  /// One bit for each writer that has entries.
  std::atomic<unsigned> unread_ = 0;
  std::array<Reader, shard_count> readers_;
};

}  // namespace seawall::engine
