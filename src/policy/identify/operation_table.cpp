#include "policy/identify/operation_table.hpp"

#include <utility>

namespace seawall::engine {
namespace {

using Calls = OperationRecord::Calls;

/// Keeps a full table from being searched for every request that overflows.
constexpr Duration vacancy_search_interval = 100ms;

/// The time of last use is written this seldom, so that threads can share its cache line.
constexpr Duration last_use_precision = 100ms;

}  // namespace

std::shared_ptr<const std::string> OperationRecord::name() const {
  const std::lock_guard lock{name_mutex_};
  return name_;
}

std::string OperationRecord::route() const {
  const std::lock_guard lock{name_mutex_};
  return route_;
}

void OperationRecord::set_name(std::string name, std::string route) {
  auto fresh = std::make_shared<const std::string>(std::move(name));
  const std::lock_guard lock{name_mutex_};
  name_.swap(fresh);
  route_.swap(route);
}

OperationStats OperationRecord::stats() const {
  const std::uint64_t successes = total(Calls::succeeded);
  const std::uint64_t refusals = total(Calls::refused);
  return {.name = *name(),
          .calls = successes + refusals + total(Calls::failed),
          .successes = successes,
          .refusals = refusals};
}

std::uint64_t OperationRecord::total(Calls kind) const noexcept {
  std::uint64_t sum = 0;
  for (const Counts& counts : counts_) {
    sum += counts[static_cast<std::size_t>(kind)].load(std::memory_order_relaxed);
  }
  return sum;
}

bool OperationRecord::has_calls_under_way() const noexcept {
  const std::uint64_t ended =
      total(Calls::succeeded) + total(Calls::refused) + total(Calls::failed);
  return total(Calls::begun) != ended;
}

void OperationRecord::reset() {
  for (unsigned shard = 0; shard < Sharded<Counts>::size; ++shard) {
    Counts& counts = counts_[shard];
    for (const Calls ending : {Calls::succeeded, Calls::refused, Calls::failed}) {
      counts[static_cast<std::size_t>(Calls::begun)] -=
          counts[static_cast<std::size_t>(ending)].exchange(0);
    }
  }
  latency_.reset();
  failure_spread_ = {};
  tenure_ = tenure_ + 1;
  listed_ = false;
  set_name({});
}

OperationTable::OperationTable(std::function<void(OperationId)> on_assign)
    : on_assign_(std::move(on_assign)) {
  OperationRecord& overflow = *(records_[size_++] = std::make_unique<OperationRecord>());
  overflow.set_name("(other)");
  overflow.holders_ = 1;
  overflow.listed_ = true;
}

OperationId OperationTable::hold(const std::string& name, TimePoint now) {
  const std::lock_guard lock{mutex_};
  for (OperationId id = 0; id < size_ && !name.empty(); ++id) {
    if (OperationRecord& record = *records_[id]; *record.name() == name) {
      ++record.holders_;
      return id;
    }
  }
  const std::optional<OperationId> id = assign(now);
  OperationRecord& record = *records_[id.value_or(overflow_operation)];
  ++record.holders_;
  if (id) {
    record.set_name(name);
    record.listed_ = true;
  }
  return id.value_or(overflow_operation);
}

void OperationTable::release(OperationId id) noexcept {
  const std::lock_guard lock{mutex_};
  SEAWALL_CHECK(records_[id]->holders_ > 0);
  --records_[id]->holders_;
  records_[id]->last_used_ = TimePoint::min();
  next_search_ = TimePoint::min();
}

std::optional<OperationTable::Lease> OperationTable::lease(TimePoint now) {
  const std::lock_guard lock{mutex_};
  const std::optional<OperationId> id = assign(now);
  return id ? std::optional{Lease{*id, records_[*id]->tenure_}} : std::nullopt;
}

bool OperationTable::renew(Lease lease, TimePoint now) const noexcept {
  OperationRecord& record = (*this)[lease.id];
  if (record.tenure_ != lease.tenure) {
    return false;
  }
  if (between(record.last_used_, now) >= last_use_precision) {
    record.last_used_ = now;
  }
  return true;
}

void OperationTable::rename(Lease lease, std::string name, bool listed, std::string route) {
  const std::lock_guard lock{mutex_};
  if (OperationRecord& record = (*this)[lease.id]; record.tenure_ == lease.tenure) {
    record.set_name(std::move(name), std::move(route));
    record.listed_ = listed;
  }
}

void OperationTable::end(Lease lease) noexcept {
  const std::lock_guard lock{mutex_};
  if (OperationRecord& record = (*this)[lease.id]; record.tenure_ == lease.tenure) {
    record.tenure_ = lease.tenure + 1;
    record.listed_ = false;
    record.last_used_ = TimePoint::min();
    next_search_ = TimePoint::min();
  }
}

std::vector<OperationId> OperationTable::listed() const {
  const std::lock_guard lock{mutex_};
  std::vector<OperationId> ids;
  for (OperationId id = 0; id < size_; ++id) {
    if (records_[id]->listed_ && records_[id]->total(Calls::begun) > 0) {
      ids.push_back(id);
    }
  }
  return ids;
}

std::optional<OperationId> OperationTable::assign(TimePoint now) {
  const std::optional<OperationId> id = find_vacancy(now);
  if (id) {
    records_[*id]->reset();
    records_[*id]->last_used_ = now;
    on_assign_(*id);
  }
  return id;
}

// Of the idle operations, the one with the fewest calls gives way: that is junk, if there is any.
std::optional<OperationId> OperationTable::find_vacancy(TimePoint now) {
  if (size_ < most_operations) {
    records_[size_] = std::make_unique<OperationRecord>();
    return size_++;
  }
  if (now < next_search_) {
    return std::nullopt;
  }
  std::optional<OperationId> vacancy;
  std::uint64_t fewest_calls = 0;
  for (OperationId id = 0; id < size_; ++id) {
    const OperationRecord& record = *records_[id];
    if (record.holders_ > 0 || between(record.last_used_, now) < idle_after ||
        record.has_calls_under_way()) {
      continue;
    }
    const std::uint64_t calls = record.listed_ ? record.total(Calls::begun) : 0;
    if (!vacancy || calls < fewest_calls) {
      vacancy = id;
      fewest_calls = calls;
    }
  }
  if (!vacancy) {
    next_search_ = after(now, vacancy_search_interval);
  }
  return vacancy;
}

}  // namespace seawall::engine
