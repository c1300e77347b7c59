#include "store/sqlite/connection.hpp"

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <thread>

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <seawall/store/store.hpp>

#include "store/component.hpp"
#include "store/deadline.hpp"
#include "store/sql.hpp"

namespace seawall::store {
namespace {

using Handle = std::shared_ptr<sqlite3>;
using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  /// SQLite binds a null pointer as NULL, which an empty string is not.
  static const char* start_of(std::string_view text) { return text.empty() ? "" : text.data(); }

  int operator()(std::int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, start_of(text), text.size(), nullptr, SQLITE_UTF8);
  }
  int operator()(Bytes bytes) const {
    return sqlite3_bind_blob64(statement, index, start_of(bytes.data), bytes.data.size(), nullptr);
  }
};

int bind_all(sqlite3_stmt* statement, std::span<const Parameter> parameters) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    // To SQLite "$2" is a name, and its index follows the order of appearance.
    const std::string name = '$' + std::to_string(i + 1);
    const int index = sqlite3_bind_parameter_index(statement, name.c_str());
    const int code = index == 0 ? SQLITE_OK : std::visit(Binder{statement, index}, parameters[i]);
    if (code != SQLITE_OK) {
      return code;
    }
  }
  return SQLITE_OK;
}

Row read_row(sqlite3_stmt* statement) {
  Row row;
  row.columns.resize(sqlite3_column_count(statement));
  for (int i = 0; i < std::ssize(row.columns); ++i) {
    const int type = sqlite3_column_type(statement, i);
    if (type != SQLITE_NULL) {
      const void* start = type == SQLITE_BLOB ? sqlite3_column_blob(statement, i)
                                              : sqlite3_column_text(statement, i);
      const std::size_t size = sqlite3_column_bytes(statement, i);
      row.columns[i] = std::string{std::string_view{static_cast<const char*>(start), size}};
    }
  }
  return row;
}

Cause cause_of(int code, sqlite3* connection) {
  switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_NOMEM:
    case SQLITE_FULL:
    case SQLITE_INTERRUPT:
      return Cause::unavailable;
    case SQLITE_CANTOPEN: {
      // Each write opens a journal, and a busy process can run out of descriptors for a moment.
      const int cause = sqlite3_system_errno(connection);
      return cause == EMFILE || cause == ENFILE ? Cause::unavailable : Cause::refused;
    }
    case SQLITE_IOERR:
      return Cause::unknown;
    default:
      return Cause::refused;
  }
}

class Sqlite : public Sql {
 public:
  explicit Sqlite(Handle handle, Clock clock = {})
      : handle_(std::move(handle)), clock_(std::move(clock)) {}

  [[nodiscard]] Engine engine() const noexcept override { return Engine::sqlite; }
  [[nodiscard]] bool in_transaction() const noexcept override {
    return sqlite3_get_autocommit(handle_.get()) == 0;
  }
  [[nodiscard]] bool usable() noexcept override { return true; }
  [[nodiscard]] std::string clock() const override {
    if (is_manual(clock_)) {
      // A manual clock starts at 0, which in the tables stands for a time that is past.
      return std::to_string(1 + in_milliseconds(clock_.now().time_since_epoch()));
    }
    return "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)";
  }

  Answer<Rows> execute(const std::string& statement, std::span<const Parameter> parameters,
                       TimePoint deadline) override {
    deadline_ = deadline;
    Rows rows;
    for (const char* rest = statement.c_str(); *rest != '\0';) {
      sqlite3_stmt* prepared = nullptr;
      int code = sqlite3_prepare_v2(handle_.get(), rest, -1, &prepared, &rest);
      const Statement owned{prepared, sqlite3_finalize};
      if (prepared != nullptr) {
        code = step_through(prepared, parameters, rows);
      }
      if (code != SQLITE_OK) {
        return Failure{cause_of(code, handle_.get()), sqlite3_errmsg(handle_.get())};
      }
    }
    return rows;
  }

 protected:
  [[nodiscard]] sqlite3* handle() const noexcept { return handle_.get(); }
  /// That of the statement under way.
  [[nodiscard]] TimePoint current_deadline() const noexcept { return deadline_; }

 private:
  /// A transaction that reads first can be refused its write, however long it would wait.
  [[nodiscard]] std::string begin_statement(TimePoint /*deadline*/) const override {
    return "BEGIN IMMEDIATE";
  }

  static int step_through(sqlite3_stmt* statement, std::span<const Parameter> parameters,
                          Rows& rows) {
    int code = bind_all(statement, parameters);
    if (code != SQLITE_OK) {
      return code;
    }
    rows.clear();
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      rows.push_back(read_row(statement));
    }
    return code == SQLITE_DONE ? SQLITE_OK : code;
  }

  Handle handle_;
  Clock clock_;
  TimePoint deadline_{};
};

/// A connection of Seawall's own, which it is free to set up and to replace.
class OwnSqlite final : public Sqlite {
 public:
  explicit OwnSqlite(Handle opened) : Sqlite(std::move(opened)) {
    sqlite3_busy_handler(handle(), wait_for_lock, this);
  }

  /// SQLite goes on reading a file that another has replaced, as a restore does, and refuses all
  /// writes. If the file was only deleted the connection is kept, since a new, empty file would
  /// free every key.
  [[nodiscard]] bool usable() noexcept override {
    int moved = 0;
    sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved == 0 || access(sqlite3_db_filename(handle(), "main"), F_OK) != 0;
  }

 private:
  static int wait_for_lock(void* self, int tries) {
    std::this_thread::sleep_for(std::chrono::microseconds{200} * std::min(tries + 1, 10));
    return now() < static_cast<OwnSqlite*>(self)->current_deadline() ? 1 : 0;
  }
};

/// The file holds callers' replies. One that a group may write and nobody else may read has been
/// shared on purpose, and stays so.
void make_private(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) {
    return;
  }
  const bool shared = (file.st_mode & (S_IWGRP | S_IRWXO)) == S_IWGRP;
  if (!shared && (file.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    chmod(path.c_str(), file.st_mode & S_IRWXU);
  }
}

Answer<std::unique_ptr<Sql>> connect(const Url& url, TimePoint deadline) {
  // Makes a missing file without opening it. Closing a descriptor would drop the locks that other
  // connections of this process have on the file.
  mknod(url.path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(url.path.c_str(), &opened);
  Handle handle{opened, sqlite3_close_v2};
  if (code != SQLITE_OK) {
    return uncommitted({cause_of(code, opened), sqlite3_errstr(code)});
  }
  // SQLite gives a new journal the mode of its database.
  for (const char* suffix : {"", "-journal", "-wal", "-shm"}) {
    make_private(sqlite3_db_filename(opened, "main") + std::string{suffix});
  }
  auto connection = std::make_unique<OwnSqlite>(std::move(handle));
  // The journal stays as the file has it: a rollback journal, for a new one. Before SQLite 3.51.3,
  // several processes writing in WAL mode can corrupt it. EXTRA survives power loss in either mode.
  if (const auto set = connection->run("PRAGMA synchronous = EXTRA", {}, deadline); !set) {
    return uncommitted(set.error());
  }
  return std::unique_ptr<Sql>{std::move(connection)};
}

}  // namespace

extern "C" const Component<Sql> seawall_sqlite{connect};

std::unique_ptr<Sql> sqlite_connection(std::shared_ptr<sqlite3> handle, Clock clock) {
  return std::make_unique<Sqlite>(std::move(handle), std::move(clock));
}

Transaction::Transaction(sqlite3* connection, Clock clock) : clock_(std::move(clock)) {
  if (connection == nullptr) {
    throw std::invalid_argument{"a transaction needs a connection"};
  }
  sql_ = sqlite_connection({connection, [](sqlite3*) {}}, clock_);
}

}  // namespace seawall::store
