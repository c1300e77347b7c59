#include "replicas/balancer.hpp"

#include <algorithm>

namespace seawall::engine {
namespace {

/// Up to this many replicas are all compared. Among more, two random choices do nearly as well.
constexpr std::uint32_t few = 8;
/// Every replica keeps this share of its turns, or it could never show that it has recovered.
constexpr float least_share = 0.1F;
constexpr int most_passes = 4;

bool takes_turn(const Replica& replica, Random& random, TimePoint now) {
  const float share = replica.slow_start.share(now) * replica.hidden_load.service_rate();
  return share >= 1 || random.chance(std::max(share, least_share));
}

/// Counts the attempt being placed. Abandoned work is only a guess, so it never keeps an otherwise
/// idle replica from its turn: one attempt at a time tests the guess.
float load_on_turn(const Replica& replica, TimePoint now) {
  const int in_flight = replica.in_flight.total();
  const int abandoned = in_flight > 0 ? replica.hidden_load.abandoned_work(now) : 0;
  return static_cast<float>(in_flight + abandoned + 1);
}

float load_as_rival(const Replica& replica, TimePoint now) {
  constexpr float least_credit = 1e-9F;
  const int in_flight = replica.in_flight.total();
  const auto load = static_cast<float>(in_flight + replica.hidden_load.abandoned_work(now) + 1);
  // Dividing by the rate once would only cancel the advantage of failing fast.
  const float rate = replica.hidden_load.service_rate();
  const float credit = replica.slow_start.share(now) * rate * rate;
  return credit >= 1 ? load : load / std::max(credit, least_credit);
}

/// A position in a list of replicas. It wraps round, and skips those that were tried.
class Cursor {
 public:
  Cursor(const ReplicaList& list, const Tried& tried)
      : list_(list), tried_(tried), size_(list.size()) {}

  [[nodiscard]] std::uint32_t size() const { return size_; }

  /// The first untried replica at least `steps` further on, where `steps` is at most `size`.
  Replica* advance(std::uint32_t steps) {
    for (std::uint32_t looked = 0; looked < size_; ++looked) {
      index_ += looked == 0 ? steps : 1;
      index_ -= index_ >= size_ ? size_ : 0;
      if (Replica& replica = list_[index_]; !tried_.contains(replica.id)) {
        return &replica;
      }
    }
    return nullptr;
  }

  Replica* jump(Random& random) { return advance(1 + random.below(size_ - 1)); }

 private:
  const ReplicaList& list_;
  const Tried& tried_;
  std::uint32_t size_;
  std::uint32_t index_ = 0;
};

}  // namespace

bool has_untried(const ReplicaList& list, const Tried& tried) noexcept {
  return Cursor{list, tried}.advance(0) != nullptr;
}

Replica* choose_from(const ReplicaList& list, const Tried& tried, std::uint32_t turn,
                     Random& random, TimePoint now) noexcept {
  Cursor cursor{list, tried};
  if (cursor.size() <= 1) {
    return cursor.advance(0);
  }
  Replica* best = cursor.advance(turn % cursor.size());
  for (int passes = 0; best != nullptr && passes < most_passes; ++passes) {
    if (takes_turn(*best, random, now)) {
      break;
    }
    best = cursor.jump(random);
  }
  if (best == nullptr) {
    return nullptr;
  }

  float least = load_on_turn(*best, now);
  const bool compare_all = cursor.size() <= few;
  for (auto rivals = compare_all ? cursor.size() - 1 : 1; rivals > 0 && least > 1; --rivals) {
    Replica* rival = compare_all ? cursor.advance(1) : cursor.jump(random);
    if (const float load = rival != nullptr ? load_as_rival(*rival, now) : least; load < least) {
      best = rival;
      least = load;
    }
  }
  return best;
}

}  // namespace seawall::engine
