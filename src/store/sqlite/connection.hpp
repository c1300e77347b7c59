// A connection to SQLite that somebody else has opened.
#pragma once

#include <memory>

#include <seawall/clock.hpp>
#include <seawall/store/store.hpp>

#include "store/sql.hpp"

namespace seawall::store {

/// The database's clock is `clock` if that is a manual one, and otherwise the wall clock.
[[nodiscard]] std::unique_ptr<Sql> sqlite_connection(std::shared_ptr<sqlite3> handle, Clock clock);

}  // namespace seawall::store
