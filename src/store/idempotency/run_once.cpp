#include <algorithm>

#include <seawall/store/idempotency.hpp>

#include "library/effect_watch.hpp"
#include "store/backend.hpp"
#include "store/idempotency/key_sql.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

constexpr std::size_t longest_scope = 512;
constexpr std::size_t longest_fingerprint = std::size_t{64} * 1024;

Answer<Claim> claim_for(const IdempotencyKey& key) {
  if (key.id.empty() || key.id.size() > longest_key) {
    return Failure{Cause::refused, "an idempotency key must have from 1 to 255 bytes", true};
  }
  if (key.scope.size() > longest_scope) {
    return Failure{Cause::refused, "an idempotency key's scope may have at most 512 bytes", true};
  }
  if (key.fingerprint.size() > longest_fingerprint) {
    return Failure{Cause::refused, "a fingerprint may have at most 64 KiB; pass a hash"};
  }
  if (key.keep <= Duration::zero()) {
    return Failure{Cause::refused, "an idempotency key must be kept for more than no time"};
  }
  return Claim{.key = {std::string{key.id}, std::string{key.scope}},
               .fingerprint = std::string{key.fingerprint},
               .keep = key.keep};
}

/// The answer for a caller that did not get the key, and so does not do the work.
Once without_work(ClaimResult claim_result) {
  switch (claim_result.kind) {
    case ClaimResult::Kind::done:
      return {KeyStatus::replayed, std::move(claim_result.result)};
    case ClaimResult::Kind::unknown:
      return {KeyStatus::unknown};
    case ClaimResult::Kind::mismatch:
      return {KeyStatus::mismatch};
    default:
      return {KeyStatus::in_flight};
  }
}

/// Inserting would wait for another transaction that has the key, and a wait past the deadline
/// costs the application its connection. So on PostgreSQL a lock is tried first.
Answer<ClaimResult> claim_without_waiting(Sql& sql, const Claim& claim, TimePoint deadline) {
  if (sql.engine() == Engine::postgres) {
    const auto locked = sql.run(
        "SELECT 1 WHERE pg_try_advisory_xact_lock(hashtextextended("
        "encode($1, 'hex') || ':' || encode($2, 'hex'), 'seawall_keys'::regclass::oid::bigint))",
        {Bytes{claim.key.id}, Bytes{claim.key.scope}}, deadline);
    SEAWALL_RETURN_IF_FAILED(locked);
    if (locked->empty()) {
      return peek_at_key(sql, claim, deadline);
    }
  }
  return claim_key(sql, claim, deadline);
}

/// Takes `writes` in one commit. Unless the store refuses them, a failure leaves them pending.
Answer<void> write_or_keep(Backend& backend, std::vector<KeyStep> writes, TimePoint deadline) {
  if (writes.empty()) {
    return {};
  }
  std::vector<const KeyStep*> steps(writes.size());
  std::ranges::transform(writes, steps.begin(), [](const KeyStep& write) { return &write; });
  const auto written = backend.transact(key_schema, deadline,
                                        [&](Sql& sql) { return take_steps(sql, steps, deadline); });
  if (written.ok() || written.error().cause == Cause::refused) {
    return {};
  }
  for (KeyStep& write : writes) {
    backend.pending_writes().add(std::move(write));
  }
  return uncommitted(written.error());
}

/// Whether the call ended with the reply to the only attempt that was sent. A call that is not
/// repeatable is tried again only after an attempt that was not sent.
bool ended_at_first_answer(const Error& error) {
  return error.outcome == Outcome::permanent && !error.exception &&
         (!error.repeatable || error.attempts == 1);
}

/// A claim on a key that has been committed, or may have been.
class HeldKey {
 public:
  HeldKey(Backend& backend, Claim claim) : backend_(backend), claim_(std::move(claim)) {}

  Answer<ClaimResult> begin(TimePoint claim_by) {
    const auto caught_up = write_or_keep(backend_, backend_.pending_writes().take(), claim_by);
    SEAWALL_RETURN_IF_FAILED(caught_up);
    auto claim_result = step(claim_key, claim_, claim_by);
    if (claim_result || claim_result.error().cause != Cause::unknown) {
      return claim_result;
    }
    // This runs even past the request's deadline, since a claim that is left makes the key unknown.
    (void)write_or_keep(backend_, {Withdrawal{claim_}}, backend_.deadline());
    return uncommitted(claim_result.error());
  }

  Answer<bool> extend(TimePoint deadline) { return step(extend_claim, claim_, deadline); }

  Finding reconcile(const std::function<Finding()>& function) {
    try {
      return function();
    } catch (...) {
      // Should this fail, the key becomes unknown all the same when its time is up.
      (void)end(Finding::unknown(), KeyStatus::unknown);
      throw;
    }
  }

  Finding perform(const std::function<Finding()>& function) {
    const library::EffectWatch watch;
    try {
      Finding finding = function();
      if (finding.asked_again && finding.error && ended_at_first_answer(*finding.error)) {
        finding.error->may_have_run = false;
      }
      if (finding.error && watch.nothing_ran(std::make_exception_ptr(CallFailed{*finding.error}))) {
        finding.kind = Finding::Kind::did_not_happen;
      }
      return finding;
    } catch (...) {
      const bool free = watch.nothing_ran(std::current_exception());
      (void)end(free ? Finding::did_not_happen() : Finding::unknown(), KeyStatus::unknown);
      throw;
    }
  }

  /// `status` is what the caller is told if the effect happened.
  Answer<Once> end(Finding finding, KeyStatus status) {
    Settlement settlement{claim_.key, claim_.attempt, std::move(finding)};
    const auto settled = step(settle_key, settlement, backend_.deadline());
    if (!settled) {
      backend_.pending_writes().add(std::move(settlement));
      return Failure{Cause::unknown, settled.error().message};
    }
    if (!*settled) {
      return Failure{Cause::unknown, "the attempt outlasted finish_within, and lost its key"};
    }
    switch (settlement.finding.kind) {
      case Finding::Kind::happened:
        return Once{status, std::move(settlement.finding.result)};
      case Finding::Kind::did_not_happen:
        return Once{.status = KeyStatus::not_done, .error = settlement.finding.error};
      default:
        return Once{.status = KeyStatus::unknown, .error = settlement.finding.error};
    }
  }

 private:
  template <class Value, class Input>
  Answer<Value> step(Answer<Value> (*function)(Sql&, const Input&, TimePoint), const Input& input,
                     TimePoint deadline) {
    return backend_.transact(key_schema, deadline,
                             [&](Sql& sql) { return function(sql, input, deadline); });
  }

  Backend& backend_;
  Claim claim_;
};

}  // namespace

Answer<Once> run_once(const Transaction& transaction, const IdempotencyKey& key,
                      const std::function<std::string()>& work, const Context& context) {
  const auto claim = claim_for(key);
  const Answer<Borrowed> entered =
      claim ? Access::enter(transaction, key_schema, context) : claim.error();
  SEAWALL_RETURN_IF_FAILED(entered);
  Sql& sql = entered->sql;
  auto claim_result = claim_without_waiting(sql, *claim, entered->deadline);
  if (!claim_result) {
    return uncommitted(claim_result.error());
  }
  if (claim_result->kind != ClaimResult::Kind::claimed) {
    return without_work(std::move(*claim_result));
  }

  // The time that the work takes does not count towards the store's timeout.
  Settlement settlement{claim->key, claim->attempt, Finding::happened(work())};
  const auto settled = settle_key(sql, settlement, deadline_in(entered->timeout));
  if (!settled) {
    return uncommitted(settled.error());
  }
  if (!*settled) {
    return Failure{Cause::refused, "the work rolled back the transaction that held its key"};
  }
  return Once{KeyStatus::ran, std::move(settlement.finding.result)};
}

Answer<Once> run_once(const Store& store, const IdempotencyKey& key, const Effect& effect,
                      const Context& context) {
  Backend& backend = *Access::backend(store);
  if (!backend.speaks_sql()) {
    return Failure{Cause::refused, store.name() + ": idempotency keys need SQLite or PostgreSQL"};
  }
  if (!effect.perform || effect.finish_within <= Duration::zero()) {
    return Failure{Cause::refused, "an effect needs `perform`, and some time to finish within"};
  }
  auto claim = claim_for(key);
  SEAWALL_RETURN_IF_FAILED(claim);
  claim->finish_within = effect.finish_within;
  claim->reconciles = effect.reconcile != nullptr;

  const auto claim_by = backend.deadline(context);
  SEAWALL_RETURN_IF_FAILED(claim_by);
  HeldKey held{backend, std::move(*claim)};
  auto claim_result = held.begin(*claim_by);
  SEAWALL_RETURN_IF_FAILED(claim_result);
  if (claim_result->kind == ClaimResult::Kind::taken_over) {
    Finding earlier = held.reconcile(effect.reconcile);
    if (earlier.kind != Finding::Kind::did_not_happen) {
      return held.end(std::move(earlier), KeyStatus::replayed);
    }
    const auto extend_by = backend.deadline(context);
    if (!extend_by) {
      return held.end(std::move(earlier), KeyStatus::not_done);
    }
    // Reconciling may have taken so long that another caller has the key, or is about to take it.
    const auto extended = held.extend(*extend_by);
    if (!extended) {
      return uncommitted(extended.error());
    }
    if (!*extended) {
      return Once{KeyStatus::in_flight};
    }
  } else if (claim_result->kind != ClaimResult::Kind::claimed) {
    return without_work(std::move(*claim_result));
  }
  return held.end(held.perform(effect.perform), KeyStatus::ran);
}

}  // namespace seawall::store
