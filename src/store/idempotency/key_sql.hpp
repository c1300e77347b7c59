// The table of idempotency keys, and the steps of a key's life.
//
//   free --claim--> pending --happened--> done --keep passes--> free
//                    |  ^  \--did not happen--> free
//       time runs out|  |taken over to reconcile
//                    v  |
//                   unknown
//
// An unknown key is a pending one whose time is up, so a crash needs nobody to write it down. Each
// step is a compare-and-set on the attempt's token, and runs in the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <seawall/store/idempotency.hpp>

#include "store/random_id.hpp"
#include "store/schema.hpp"
#include "store/sql.hpp"

namespace seawall::store {

extern const Schema key_schema;

inline constexpr std::size_t longest_key = 255;

struct KeyName {
  std::string id{};
  std::string scope{};

  auto operator<=>(const KeyName&) const = default;
};

struct Claim {
  KeyName key{};
  std::string fingerprint{};
  /// The same request's fingerprint as release 0.1 made it, which a key that is already stored may
  /// have.
  std::optional<std::string> former_fingerprint{};
  /// Tells an operator what the key was for. Only the proxy's keys have one.
  std::string note{};
  Duration keep{};
  Duration finish_within{};
  /// Whether the claimant can find out about an unknown outcome.
  bool reconciles = false;
  std::int64_t attempt = random_id();
};

struct ClaimResult {
  enum class Kind : std::uint8_t {
    claimed,
    /// The attempt now holds a key whose earlier outcome is unknown.
    taken_over,
    done,
    in_flight,
    unknown,
    mismatch,
    /// The store was not asked, because the queue of claims was too long. The key is as it was.
    shed,
  };

  Kind kind = Kind::in_flight;
  /// Of a key that is done, even if it is a mismatch.
  std::string result{};
  /// Of a key that was taken over: the lost attempt's own time is not up, so it may yet take
  /// effect.
  bool may_still_run = false;
  /// Of a mismatch: the fingerprint that the key is stored with.
  std::string fingerprint{};
};

Answer<ClaimResult> claim_key(Sql& sql, const Claim& claim, TimePoint deadline);

/// Starts the claim's `finish_within` anew. False if the key is no longer the attempt's.
Answer<bool> extend_claim(Sql& sql, const Claim& claim, TimePoint deadline);

/// What a claim would find, given that somebody else is working on the key.
Answer<ClaimResult> peek_at_key(Sql& sql, const Claim& claim, TimePoint deadline);

struct Settlement {
  KeyName key{};
  std::int64_t attempt = 0;
  Finding finding{};
  /// That of the attempt's claim. With it, a result is recorded even if the key has been taken over
  /// meanwhile, by an attempt that can only try to find that result out.
  std::optional<std::string> fingerprint{};
};

/// False if the key is no longer the attempt's. Harmless to repeat.
Answer<bool> settle_key(Sql& sql, const Settlement& settlement, TimePoint deadline);

/// Takes back a claim whose commit went unanswered, and that nothing was done about. It waits for
/// that commit to end, so the claim cannot appear afterwards. A key that it took over stays
/// unknown.
Answer<void> withdraw_claim(Sql& sql, const Claim& claim, TimePoint deadline);

struct Withdrawal : Claim {};

using KeyStep = std::variant<Claim, Settlement, Withdrawal>;

[[nodiscard]] const KeyName& key_of(const KeyStep& step);

/// Takes the steps, and returns a result for each. Only the result of a claim is meaningful. A
/// claim that does not get its key finds it as the settlements and withdrawals have left it.
///
/// However many steps there are, it costs one round trip, a second if a key has been used before,
/// and a third if one is taken over or has expired.
Answer<std::vector<ClaimResult>> take_steps(Sql& sql, std::span<const KeyStep* const> steps,
                                            TimePoint deadline);

}  // namespace seawall::store
