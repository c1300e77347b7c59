// The store in memory is SQLite's, so that a test meets the same statements as production does.
#include <mutex>
#include <new>

#include <sqlite3.h>

#include <seawall/store/memory.hpp>

#include "store/backend.hpp"
#include "store/sqlite/connection.hpp"

namespace seawall::store {
namespace {

std::shared_ptr<sqlite3> new_database_in_memory() {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(":memory:", &opened);
  std::shared_ptr<sqlite3> database{opened, sqlite3_close_v2};
  if (code != SQLITE_OK) {
    throw std::bad_alloc{};
  }
  return database;
}

/// Closing the connection would end the transaction too, but the database with it.
void end_open_transaction(sqlite3* database) {
  if (sqlite3_get_autocommit(database) == 0) {
    sqlite3_exec(database, "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

std::shared_ptr<Backend> backend_in_memory(const Clock& clock) {
  const auto connect = [clock, database = new_database_in_memory()] {
    end_open_transaction(database.get());
    return sqlite_connection(database, clock);
  };
  return std::make_shared<Backend>(connect, clock);
}

}  // namespace

struct MemoryStore::Application {
  std::mutex mutex;
  std::shared_ptr<sqlite3> database = new_database_in_memory();
};

MemoryStore::MemoryStore(const Clock& clock)
    : Store(std::in_place, backend_in_memory(clock)),
      application_(std::make_shared<Application>()) {}

void MemoryStore::run(const std::function<void(const Transaction&)>& work) const {
  const Clock& clock = Access::backend(*this)->clock();
  const std::lock_guard lock{application_->mutex};
  sqlite3* database = application_->database.get();
  const std::unique_ptr<sqlite3, void (*)(sqlite3*)> on_exit{database, end_open_transaction};
  const auto body = [&] {
    work(Transaction{database, clock});
    return Answer<void>{};
  };
  sqlite_connection(application_->database, clock)->transact(TimePoint::max(), body).value();
}

}  // namespace seawall::store
