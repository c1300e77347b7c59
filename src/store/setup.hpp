// Makes all of Seawall's tables ahead of their use, for roles that may not create them.
#pragma once

#include <span>
#include <string>

#include <seawall/store/answer.hpp>

namespace seawall::store {

class Backend;

// `roles` are PostgreSQL's, and are granted what they need to use the tables.

/// The SQL that sets up an empty PostgreSQL database.
[[nodiscard]] std::string setup_script(std::span<const std::string> roles);

/// The SQL for what this database lacks. Nothing is changed.
Answer<std::string> setup_script(Backend& backend, std::span<const std::string> roles);

/// Does the same as that SQL, in one transaction. Safe to repeat, and while the tables are in use.
Answer<void> set_up(Backend& backend, std::span<const std::string> roles);

}  // namespace seawall::store
