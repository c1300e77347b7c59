// A store for tests, with no file, no server and no waiting. Link `seawall::sqlite`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <seawall/clock.hpp>
#include <seawall/store/store.hpp>

namespace seawall::store {

/// Keeps keys and leases in memory, by the same rules as a database. Pass it wherever a `Store` is
/// asked for. Each one starts empty, and its copies share its contents. Thread-safe.
///
/// With a `ManualClock`, that clock decides when keys and leases expire and deadlines pass, and no
/// thread is started. Leases are renewed inside `ManualClock::advance`. A step of two thirds of the
/// TTL or more is a pause of their holders, who lose them. The callbacks of their stop tokens then
/// run inside `advance`, and must not move the clock or wait for it.
class MemoryStore : public Store {
 public:
  explicit MemoryStore(const Clock& clock = {});

  /// Stands in for the application's own database, which holds fences and the keys of
  /// `run_once(transaction, ...)`. Calls `work(const Transaction&)` and returns its value. The
  /// transaction commits then, and rolls back if `work` throws. Transactions run one at a time, so
  /// `work` must not start another.
  template <class Work>
  auto transact(Work work) const {
    using Value = std::invoke_result_t<Work&, const Transaction&>;
    if constexpr (std::is_void_v<Value>) {
      run(std::ref(work));
    } else {
      std::optional<Value> value;
      run([&](const Transaction& transaction) { value.emplace(work(transaction)); });
      return std::move(value).value();
    }
  }

 private:
  struct Application;

  void run(const std::function<void(const Transaction&)>& work) const;

  std::shared_ptr<Application> application_;
};

}  // namespace seawall::store
