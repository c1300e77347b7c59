// Does a thing once for each key, and gives every repeat the first result. SQLite or PostgreSQL.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <seawall/context.hpp>
#include <seawall/result.hpp>
#include <seawall/store/answer.hpp>
#include <seawall/store/store.hpp>
#include <seawall/text.hpp>
#include <seawall/units.hpp>

namespace seawall::store {

struct IdempotencyKey {
  /// The same for every repeat of one request. From 1 to 255 bytes.
  Text id{};
  /// Whose key it is, so that no caller gets another's result. At most 512 bytes.
  Text scope{};
  /// The request or a hash of it, to catch a key that is used for another. At most 64 KiB.
  Text fingerprint{};
  /// How long a result is replayed. A key whose outcome is unknown is kept until it is settled.
  Duration keep = std::chrono::hours{24};
};

enum class KeyStatus : std::uint8_t {
  ran,        ///< This call did the work.
  replayed,   ///< An earlier call did.
  in_flight,  ///< Another call is doing it now. Ask again later.
  mismatch,   ///< The key was used with another fingerprint.
  unknown,    ///< An outside effect may have happened, and nobody could tell.
  not_done,   ///< An outside effect certainly did not happen, and the key is free again.
};

struct Once {
  KeyStatus status = KeyStatus::not_done;
  /// What the work returned, if it is `done()`.
  std::string result{};
  /// Why it is `not_done` or `unknown`, if the effect returned a guarded call's failure.
  std::optional<Error> error{};

  [[nodiscard]] bool done() const noexcept {
    return status == KeyStatus::ran || status == KeyStatus::replayed;
  }
};

}  // namespace seawall::store

template <>
inline constexpr bool seawall::detail::may_say_no<seawall::store::Once> = true;

namespace seawall::store {

/// Runs `work` unless the key has been used, and records its result in the same transaction: its
/// writes and the key commit together or not at all. `work` must not end the transaction. If it
/// throws, so does this; roll back, and the key is free. `context` bounds all that comes before
/// `work`.
Answer<Once> run_once(const Transaction& transaction, const IdempotencyKey& key,
                      const std::function<std::string()>& work, const Context& context = {});

/// What is known about an effect outside the database.
struct Finding {
  enum class Kind : std::uint8_t { unknown, happened, did_not_happen };

  Finding() = default;
  Finding(Kind found, std::string recorded = {}) : kind(found), result(std::move(recorded)) {}

  /// What a guarded call shows. A success has happened, and its result is the value, which is a
  /// string, a response with a string as its `body`, or nothing. A failure is unknown, unless
  /// `run_once` can tell that nothing ran.
  template <class T>
  Finding(const Result<T>& call) : kind(call.ok() ? Kind::happened : Kind::unknown) {
    if (!call.ok()) {
      error = call.error();
      if constexpr (requires { call.returned()->asks_again; }) {
        asked_again = call.returned() != nullptr && call.returned()->asks_again;
      }
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      result = std::string_view{*call};
    } else if constexpr (requires { std::string_view{call->body}; }) {
      result = std::string_view{call->body};
    } else {
      static_assert(std::is_void_v<T>,
                    "a key's result is stored as a string: return one from the guarded function");
    }
  }

  /// `result` is what repeats get. A definite refusal, such as a declined card, is a result too.
  [[nodiscard]] static Finding happened(std::string result) {
    return {Kind::happened, std::move(result)};
  }
  /// It has not happened, and no attempt that is still on its way can make it happen.
  [[nodiscard]] static Finding did_not_happen() { return {Kind::did_not_happen}; }
  [[nodiscard]] static Finding unknown() { return {}; }

  Kind kind = Kind::unknown;
  std::string result{};
  /// That of a guarded call that failed.
  std::optional<Error> error{};
  /// That call's reply says that it was not acted on, as `CurlReply::asks_again` does.
  bool asked_again = false;
};

struct Effect {
  /// Makes the effect happen. It may return a guarded call's `Result`. An exception passes through,
  /// and leaves the outcome unknown. But a guard's error, returned or thrown, whose `may_have_run`
  /// is false frees the key, unless an earlier guarded call that is not repeatable made an attempt.
  /// So let no unguarded effect come before a guarded call. A returned failure whose reply
  /// `asks_again` frees the key on the same terms.
  std::function<Finding()> perform{};
  /// Finds out what became of an attempt whose outcome is unknown; after `did_not_happen`,
  /// `perform` runs again. Where the other side deduplicates by the same key, it can repeat the
  /// request, but a repeat that is not sent proves nothing. Without it, such a key waits for
  /// `seawall keys resolve`.
  std::function<Finding()> reconcile{};
  /// An attempt that has recorded nothing after this long is taken for dead, and its outcome for
  /// unknown. Make it longer than the two functions can take together.
  Duration finish_within = std::chrono::seconds{60};
};

/// Claims the key durably, performs the effect on this thread, and records the finding. An
/// `unknown` failure means that the finding may not have been recorded; after any other, nothing
/// was performed. Calling again is always safe. `context` bounds all that comes before the effect;
/// recording the finding has the store's whole timeout, so that it is not lost. Thread-safe.
Answer<Once> run_once(const Store& store, const IdempotencyKey& key, const Effect& effect,
                      const Context& context = {});

}  // namespace seawall::store
