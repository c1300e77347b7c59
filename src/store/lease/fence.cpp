#include <array>
#include <stdexcept>
#include <utility>

#include <seawall/store/fence.hpp>

#include "store/backend.hpp"
#include "store/lease/names.hpp"
#include "store/lease/schemas.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {
namespace {

// Jobs in other languages write to seawall_fences too, as docs/leases.md shows.
constexpr std::string_view first_fence_tables = R"(
  CREATE TABLE IF NOT EXISTS seawall_fences (
    resource TEXT PRIMARY KEY,
    token BIGINT NOT NULL,
    sequence BIGINT NOT NULL DEFAULT 0,
    operations BIGINT NOT NULL DEFAULT 0);
  CREATE TABLE seawall_operations (
    resource TEXT NOT NULL,
    number BIGINT NOT NULL,
    operation_id TEXT NOT NULL,
    token BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (resource, number),
    UNIQUE (resource, operation_id)))";
constexpr std::array fence_migrations{Migration{first_fence_tables, first_fence_tables}};
constexpr std::array<std::string_view, 2> fence_privileges{
    "SELECT, INSERT, UPDATE ON seawall_fences", "SELECT, INSERT, DELETE ON seawall_operations"};

enum class StepOrder : std::uint8_t { latest_wins, every_step };

/// A resource's row, locked until the application's transaction ends.
struct FenceRow {
  Borrowed connection;
  std::string_view resource;
  std::int64_t token = 0;
  std::int64_t sequence = 0;
  std::int64_t operations = 0;

  /// `statement` has the resource as $1.
  template <class... Values>
  Answer<Rows> run(const std::string& statement, const Values&... values) const {
    auto rows = connection.sql.run(statement, {resource, values...}, connection.deadline);
    return rows ? rows : uncommitted(rows.error());
  }
};

Answer<FenceRow> enter(const Transaction& transaction, std::string_view resource,
                       const Context& context) {
  SEAWALL_RETURN_IF_FAILED(check_name("a fence's resource", resource));
  const auto connection = Access::enter(transaction, fence_schema, context);
  return connection ? Answer<FenceRow>{{*connection, resource}} : connection.error();
}

Answer<FenceRow> raise_to(const Transaction& transaction, std::string_view resource,
                          std::int64_t token, const Context& context) {
  if (token < 1) {
    return Failure{Cause::refused, "a fencing token is at least 1"};
  }
  auto fence = enter(transaction, resource, context);
  SEAWALL_RETURN_IF_FAILED(fence);
  const auto rows = fence->run(
      "INSERT INTO seawall_fences AS f (resource, token) VALUES ($1, $2)"
      " ON CONFLICT (resource) DO UPDATE SET"
      " token = CASE WHEN f.token < $2 THEN $2 ELSE f.token END,"
      " sequence = CASE WHEN f.token < $2 THEN 0 ELSE f.sequence END"
      " RETURNING token, sequence, operations",
      token);
  SEAWALL_RETURN_IF_FAILED(rows);
  fence->token = rows->at(0).integer(0);
  fence->sequence = rows->at(0).integer(1);
  fence->operations = rows->at(0).integer(2);
  return fence;
}

/// The result as far as the step's token and sequence decide it.
Write classify_step(const Step& step, const FenceRow& fence, StepOrder order) {
  if (step.token < fence.token || step.sequence <= fence.sequence) {
    return Write::stale;
  }
  return order == StepOrder::every_step && step.sequence - 1 > fence.sequence ? Write::gap
                                                                              : Write::applied;
}

Answer<Rows> append_to_log(const FenceRow& fence, const Step& step, std::int64_t log_size) {
  const std::int64_t number = fence.operations + 1;
  auto added = fence.run("INSERT INTO seawall_operations VALUES ($1, $2, $3, $4, $5)", number,
                         step.operation_id, step.token, step.sequence);
  if (!added || number <= log_size) {
    return added;
  }
  return fence.run("DELETE FROM seawall_operations WHERE resource = $1 AND number <= $2",
                   number - log_size);
}

Answer<Write> take_step(const Transaction& transaction, std::string_view resource, const Step& step,
                        StepOrder order, std::int64_t log_size, const Context& context) {
  SEAWALL_RETURN_IF_FAILED(check_name("an operation id", step.operation_id));
  if (step.sequence < 1) {
    return Failure{Cause::refused, "a step's sequence starts at 1"};
  }
  const auto fence = raise_to(transaction, resource, step.token, context);
  SEAWALL_RETURN_IF_FAILED(fence);
  const auto logged =
      fence->run("SELECT 1 FROM seawall_operations WHERE resource = $1 AND operation_id = $2",
                 step.operation_id);
  SEAWALL_RETURN_IF_FAILED(logged);
  const bool fresh = logged->empty();
  const Write verdict = classify_step(step, *fence, order);
  if (verdict == Write::applied) {
    auto written =
        fence->run("UPDATE seawall_fences SET sequence = $2, operations = $3 WHERE resource = $1",
                   step.sequence, fence->operations + (fresh ? 1 : 0));
    if (written && fresh) {
      written = append_to_log(*fence, step, log_size);
    }
    SEAWALL_RETURN_IF_FAILED(written);
  }
  return fresh ? verdict : Write::duplicate;
}

}  // namespace

const Schema fence_schema{"fences", fence_migrations, fence_privileges};

std::string_view to_string(Write write) noexcept {
  constexpr std::array names{"applied", "duplicate", "stale", "gap"};
  return names[static_cast<std::size_t>(write)];
}

Fence::Fence(std::string resource, const FenceOptions& options)
    : resource_(std::move(resource)), log_size_(options.log_size) {
  if (log_size_ < 1) {
    throw std::invalid_argument{"a fence's log_size must be at least 1"};
  }
}

Answer<Write> Fence::raise(const Transaction& transaction, std::int64_t token,
                           const Context& context) const {
  const auto fence = raise_to(transaction, resource_, token, context);
  SEAWALL_RETURN_IF_FAILED(fence);
  return fence->token == token ? Write::applied : Write::stale;
}

Answer<Write> Fence::accept_latest(const Transaction& transaction, const Step& step,
                                   const Context& context) const {
  return take_step(transaction, resource_, step, StepOrder::latest_wins, log_size_, context);
}

Answer<Write> Fence::accept_next(const Transaction& transaction, const Step& step,
                                 const Context& context) const {
  return take_step(transaction, resource_, step, StepOrder::every_step, log_size_, context);
}

Answer<std::vector<Step>> Fence::log(const Transaction& transaction, const Context& context) const {
  const auto fence = enter(transaction, resource_, context);
  const auto rows = fence ? fence->run(
                                "SELECT token, sequence, operation_id FROM seawall_operations"
                                " WHERE resource = $1 ORDER BY number")
                          : fence.error();
  SEAWALL_RETURN_IF_FAILED(rows);
  std::vector<Step> steps;
  for (const Row& row : *rows) {
    steps.push_back({row.integer(0), row.integer(1), row.text(2)});
  }
  return steps;
}

}  // namespace seawall::store
