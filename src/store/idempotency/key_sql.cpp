#include "store/idempotency/key_sql.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "store/deadline.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

// `until` is when a pending key becomes unknown, or a done one expires. `claims` counts the
// attempts that have held the key. `runs_until` is the deadline of the last one that was allowed to
// perform the effect. It is kept when that attempt's outcome becomes unknown.
constexpr std::array key_migrations{Migration{
    R"(CREATE TABLE seawall_keys (
         id BLOB NOT NULL, scope BLOB NOT NULL, fingerprint BLOB NOT NULL, note BLOB NOT NULL,
         attempt INTEGER NOT NULL, claims INTEGER NOT NULL, created INTEGER NOT NULL,
         keep INTEGER NOT NULL, until INTEGER NOT NULL, runs_until INTEGER NOT NULL, result BLOB,
         PRIMARY KEY (id, scope));
       CREATE INDEX seawall_keys_expiry ON seawall_keys (until) WHERE result IS NOT NULL)",
    R"(CREATE TABLE seawall_keys (
         id BYTEA NOT NULL, scope BYTEA NOT NULL, fingerprint BYTEA NOT NULL, note BYTEA NOT NULL,
         attempt BIGINT NOT NULL, claims BIGINT NOT NULL, created BIGINT NOT NULL,
         keep BIGINT NOT NULL, until BIGINT NOT NULL, runs_until BIGINT NOT NULL, result BYTEA,
         PRIMARY KEY (id, scope));
       CREATE INDEX seawall_keys_expiry ON seawall_keys (until) WHERE result IS NOT NULL)"}};

constexpr std::array<std::string_view, 1> key_privileges{
    "SELECT, INSERT, UPDATE, DELETE ON seawall_keys"};

/// One new key in 32 also deletes up to 512 expired ones, so deletion outpaces insertion.
constexpr std::int64_t sweep_one_in = 32;
constexpr std::int64_t sweep_size = 512;

// In each query for keys, $1 to $3 are the key's id, its scope and an attempt. The rows that it
// returns start with an attempt, which tells whose they are.

using Claims = std::vector<const Claim*>;
using Settlements = std::vector<const Settlement*>;

std::string held_by_attempt() {
  return " WHERE id = $1 AND scope = $2 AND attempt = $3 AND result IS NULL";
}

/// A query with an input for each of `steps`. `more` gives a step's parameters from $4 on.
template <class Step>
Query for_each_key(const std::vector<const Step*>& steps, std::string text, const auto& more) {
  Query query{std::move(text)};
  query.inputs.reserve(steps.size());
  for (const Step* step : steps) {
    const std::vector<Parameter> others = more(*step);
    auto& input = query.inputs.emplace_back(
        std::vector<Parameter>{Bytes{step->key.id}, Bytes{step->key.scope}, step->attempt});
    input.insert(input.end(), others.begin(), others.end());
  }
  return query;
}

template <class Step>
Query for_each_key(const std::vector<const Step*>& steps, std::string text) {
  return for_each_key(steps, std::move(text), [](const Step&) { return std::vector<Parameter>{}; });
}

/// Returns the claims whose key was free. Waits for any other transaction that has written a key.
Query insertion(const Sql& sql, const Claims& claims) {
  return for_each_key(
      claims,
      "INSERT INTO seawall_keys (id, scope, attempt, fingerprint, note, claims, keep, created, "
      "until, runs_until) SELECT $1, $2, $3, $4, $5, 1, $6, " +
          sql.clock() + ", $7 + " + sql.clock() + ", $7 + " + sql.clock() +
          " /* FROM inputs */ WHERE true ON CONFLICT DO NOTHING RETURNING attempt",
      [](const Claim& claim) -> std::vector<Parameter> {
        return {Bytes{claim.fingerprint}, Bytes{claim.note}, in_milliseconds(claim.keep),
                in_milliseconds(claim.finish_within)};
      });
}

Query lookup(const Sql& sql, const Claims& claims) {
  return for_each_key(claims, "SELECT $3, fingerprint, result, until - " + sql.clock() +
                                  " FROM seawall_keys /*, inputs */ WHERE id = $1 AND scope = $2");
}

Query recording(const Sql& sql, const Settlements& results) {
  return for_each_key(
      results,
      "UPDATE seawall_keys SET result = $4, until = keep + " + sql.clock() +
          " /* FROM inputs */ WHERE id = $1 AND scope = $2 AND result IS NULL"
          " AND (attempt = $3 OR ($5 = 1 AND claims > 1 AND fingerprint = $6)) RETURNING attempt",
      [](const Settlement& settlement) -> std::vector<Parameter> {
        const auto& fingerprint = settlement.fingerprint;
        return {Bytes{settlement.finding.result}, std::int64_t{fingerprint ? 1 : 0},
                fingerprint ? Bytes{*fingerprint} : Bytes{}};
      });
}

template <class Step>
Query freeing(const std::vector<const Step*>& steps, const std::string& condition = "") {
  return for_each_key(steps, "DELETE FROM seawall_keys /* USING inputs */" + held_by_attempt() +
                                 condition + " RETURNING attempt");
}

template <class Step>
Query marking_unknown(const std::vector<const Step*>& steps) {
  return for_each_key(steps, "UPDATE seawall_keys SET until = 0 /* FROM inputs */" +
                                 held_by_attempt() + " RETURNING attempt");
}

Query deleting_expired(const Sql& sql, const Claims& claims) {
  return for_each_key(claims,
                      "DELETE FROM seawall_keys /* USING inputs */ WHERE id = $1 AND scope = $2"
                      " AND result IS NOT NULL AND until <= " +
                          sql.clock());
}

Query taking_over(const Sql& sql, const Claims& claims) {
  return for_each_key(
      claims,
      "UPDATE seawall_keys SET attempt = $3, claims = claims + 1, until = $4 + " + sql.clock() +
          " /* FROM inputs */ WHERE id = $1 AND scope = $2 AND fingerprint IN ($5, $6)"
          " AND result IS NULL AND until <= " +
          sql.clock() + " RETURNING attempt",
      [](const Claim& claim) -> std::vector<Parameter> {
        return {in_milliseconds(claim.finish_within), Bytes{claim.fingerprint},
                Bytes{claim.former_fingerprint ? *claim.former_fingerprint : claim.fingerprint}};
      });
}

/// Returns the claims that took over a key whose lost attempt can no longer run. One that comes
/// before `runs_until` only queries the outcome and leaves that time alone, so repeats cannot
/// postpone it for ever.
Query outliving(const Sql& sql, const Claims& claims) {
  return for_each_key(claims, "UPDATE seawall_keys SET runs_until = until /* FROM inputs */" +
                                  held_by_attempt() + " AND runs_until <= " + sql.clock() +
                                  " RETURNING attempt");
}

Query sweep(const Sql& sql, const Claims& claims) {
  // As a subquery the clock is read once, and so can be looked up in the index.
  Query query{
      "DELETE FROM seawall_keys WHERE (id, scope) IN (SELECT id, scope FROM seawall_keys "
      "WHERE result IS NOT NULL AND until <= (SELECT " +
      sql.clock() + ") ORDER BY until LIMIT $1" +
      (sql.engine() == Engine::postgres ? " FOR UPDATE SKIP LOCKED)" : ")")};
  if (std::ranges::any_of(claims,
                          [](const Claim* claim) { return claim->attempt % sweep_one_in == 0; })) {
    query.inputs.push_back({Parameter{sweep_size + std::ssize(claims)}});
  }
  return query;
}

/// Results come first, so that no other finding about the same key discards one.
std::vector<Query> settling(const Sql& sql, const Settlements& settlements) {
  const auto those = [&](Finding::Kind kind) {
    Settlements chosen;
    std::ranges::copy_if(settlements, std::back_inserter(chosen),
                         [&](const Settlement* each) { return each->finding.kind == kind; });
    return chosen;
  };
  return {recording(sql, those(Finding::Kind::happened)),
          freeing(those(Finding::Kind::did_not_happen)),
          marking_unknown(those(Finding::Kind::unknown))};
}

std::unordered_set<std::int64_t> attempts_in(const Rows& rows) {
  std::unordered_set<std::int64_t> attempts;
  for (const Row& row : rows) {
    attempts.insert(row.integer(0));
  }
  return attempts;
}

/// Reads a row of `lookup`. Unset if the key has expired, and so is free.
std::optional<ClaimResult> claim_result_in(const Row& row, const Claim& claim) {
  const bool done = row.columns[2].has_value();
  const bool time_is_up = row.integer(3) <= 0;
  if (done && time_is_up) {
    return std::nullopt;
  }
  if (row.text(1) != claim.fingerprint && row.text(1) != claim.former_fingerprint) {
    return ClaimResult{
        .kind = ClaimResult::Kind::mismatch, .result = row.text(2), .fingerprint = row.text(1)};
  }
  if (done) {
    return ClaimResult{ClaimResult::Kind::done, row.text(2)};
  }
  return ClaimResult{time_is_up ? ClaimResult::Kind::unknown : ClaimResult::Kind::in_flight};
}

/// Steps that are taken together, in up to three rounds of queries.
///
/// Each query goes through its keys in their order, and the insertions come first. That makes a
/// deadlock between processes rare. A later query can still close one, and the loser is run again.
class KeyBatch {
 public:
  KeyBatch(Sql& sql, std::span<const KeyStep* const> steps, TimePoint deadline)
      : sql_(sql), steps_(steps), deadline_(deadline) {}

  /// Inserts the keys that have no row, and makes the settlements and withdrawals.
  Answer<void> write() {
    std::vector<const KeyStep*> sorted{steps_.begin(), steps_.end()};
    std::ranges::stable_sort(sorted, {},
                             [](const KeyStep* step) -> const KeyName& { return key_of(*step); });
    Claims claims;
    Claims withdrawals;
    // A claim that is still being committed cannot be seen. Inserting its key again waits for it.
    Claims insertions;
    Settlements settlements;
    for (const KeyStep* step : sorted) {
      if (const auto* claim = std::get_if<Claim>(step)) {
        insertions.push_back(claims.emplace_back(claim));
      } else if (const auto* withdrawal = std::get_if<Withdrawal>(step)) {
        insertions.push_back(withdrawals.emplace_back(withdrawal));
      } else {
        settlements.push_back(&std::get<Settlement>(*step));
      }
    }
    std::vector<Query> queries;
    queries.push_back(insertion(sql_, insertions));
    std::ranges::move(settling(sql_, settlements), std::back_inserter(queries));
    queries.push_back(freeing(withdrawals, " AND claims = 1"));
    queries.push_back(marking_unknown(withdrawals));
    queries.push_back(sweep(sql_, claims));
    const auto answers = sql_.run_all(queries, deadline_);
    SEAWALL_RETURN_IF_FAILED(answers);

    auto inserted = attempts_in(answers->front());
    for (const Claim* withdrawal : withdrawals) {
      inserted.erase(withdrawal->attempt);
    }
    for (const Claim* claim : claims) {
      if (inserted.erase(claim->attempt) > 0) {
        results_[claim].kind = ClaimResult::Kind::claimed;
      } else {
        repeats_.push_back(claim);
      }
    }
    return {};
  }

  /// Reads the keys that had a row.
  Answer<void> look_up_repeats() {
    const auto answers = sql_.run_all(std::array{lookup(sql_, repeats_)}, deadline_);
    SEAWALL_RETURN_IF_FAILED(answers);
    std::unordered_map<std::int64_t, const Row*> rows;
    for (const Row& row : answers->front()) {
      rows[row.integer(0)] = &row;
    }
    for (const Claim* claim : repeats_) {
      const Row* row = rows[claim->attempt];
      auto found = row != nullptr ? claim_result_in(*row, *claim) : std::nullopt;
      if (!found) {
        free_.push_back(claim);
      } else if (found->kind == ClaimResult::Kind::unknown && claim->reconciles) {
        unknown_.push_back(claim);
      } else {
        results_[claim] = std::move(*found);
      }
    }
    return {};
  }

  /// Claims the keys that turned out to be free, and takes over the unknown ones. A claim that
  /// loses its key to another meanwhile is left `in_flight`.
  Answer<void> reclaim() {
    const auto answers =
        sql_.run_all(std::array{deleting_expired(sql_, free_), insertion(sql_, free_),
                                taking_over(sql_, unknown_), outliving(sql_, unknown_)},
                     deadline_);
    SEAWALL_RETURN_IF_FAILED(answers);
    auto inserted = attempts_in((*answers)[1]);
    auto taken = attempts_in((*answers)[2]);
    const auto outlived = attempts_in((*answers)[3]);
    for (const Claim* claim : free_) {
      if (inserted.erase(claim->attempt) > 0) {
        results_[claim].kind = ClaimResult::Kind::claimed;
      }
    }
    for (const Claim* claim : unknown_) {
      if (taken.erase(claim->attempt) > 0) {
        results_[claim] = {.kind = ClaimResult::Kind::taken_over,
                           .may_still_run = !outlived.contains(claim->attempt)};
      }
    }
    return {};
  }

  [[nodiscard]] std::vector<ClaimResult> results() && {
    std::vector<ClaimResult> in_order(steps_.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (const auto* claim = std::get_if<Claim>(steps_[i])) {
        in_order[i] = std::move(results_[claim]);
      }
    }
    return in_order;
  }

 private:
  Sql& sql_;
  std::span<const KeyStep* const> steps_;
  TimePoint deadline_;
  /// The claims whose key had a row, and of those the ones that may yet get it.
  Claims repeats_;
  Claims free_;
  Claims unknown_;
  std::unordered_map<const Claim*, ClaimResult> results_;
};

}  // namespace

const Schema key_schema{"keys", key_migrations, key_privileges};

Answer<ClaimResult> claim_key(Sql& sql, const Claim& claim, TimePoint deadline) {
  const KeyStep step = claim;
  auto results = take_steps(sql, std::array{&step}, deadline);
  return results ? Answer<ClaimResult>{std::move(results->front())} : results.error();
}

Answer<bool> extend_claim(Sql& sql, const Claim& claim, TimePoint deadline) {
  return any_row(sql.run(
      "UPDATE seawall_keys SET until = $4 + " + sql.clock() + held_by_attempt() + " RETURNING 1",
      {Bytes{claim.key.id}, Bytes{claim.key.scope}, claim.attempt,
       in_milliseconds(claim.finish_within)},
      deadline));
}

Answer<ClaimResult> peek_at_key(Sql& sql, const Claim& claim, TimePoint deadline) {
  const auto answers = sql.run_all(std::array{lookup(sql, {&claim})}, deadline);
  SEAWALL_RETURN_IF_FAILED(answers);
  const Rows& rows = answers->front();
  return rows.empty() ? ClaimResult{}
                      : claim_result_in(rows.front(), claim).value_or(ClaimResult{});
}

Answer<bool> settle_key(Sql& sql, const Settlement& settlement, TimePoint deadline) {
  const auto answers = sql.run_all(settling(sql, {&settlement}), deadline);
  SEAWALL_RETURN_IF_FAILED(answers);
  return !std::ranges::all_of(*answers, &Rows::empty);
}

Answer<void> withdraw_claim(Sql& sql, const Claim& claim, TimePoint deadline) {
  const KeyStep step = Withdrawal{claim};
  const auto results = take_steps(sql, std::array{&step}, deadline);
  return results ? Answer<void>{} : results.error();
}

const KeyName& key_of(const KeyStep& step) {
  return std::visit([](const auto& any) -> const KeyName& { return any.key; }, step);
}

Answer<std::vector<ClaimResult>> take_steps(Sql& sql, std::span<const KeyStep* const> steps,
                                            TimePoint deadline) {
  KeyBatch batch{sql, steps, deadline};
  SEAWALL_RETURN_IF_FAILED(batch.write());
  SEAWALL_RETURN_IF_FAILED(batch.look_up_repeats());
  SEAWALL_RETURN_IF_FAILED(batch.reclaim());
  return std::move(batch).results();
}

}  // namespace seawall::store
