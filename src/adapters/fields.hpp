// An attempt's timeout, criticality, number and trace, as the headers or metadata of its request.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/context.hpp>

#include "wire/http.hpp"

namespace seawall::adapters {

[[nodiscard]] inline std::vector<std::pair<std::string_view, std::string>> fields_of(
    const Attempt& attempt) {
  std::vector<std::pair<std::string_view, std::string>> fields;
  fields.emplace_back(engine::header::criticality, to_string(attempt.context().criticality));
  fields.emplace_back(engine::header::attempt, std::to_string(attempt.number()));
  if (attempt.timeout() != Duration::max()) {
    fields.emplace_back(engine::header::timeout, std::to_string(attempt.timeout_ms()));
  }
  if (attempt.under_pressure()) {
    fields.emplace_back(engine::header::pressure, "1");
  }
  if (!attempt.traceparent().empty()) {
    fields.emplace_back("traceparent", attempt.traceparent());
  }
  return fields;
}

}  // namespace seawall::adapters
