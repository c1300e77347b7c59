// The response with which a program tells its client of a failure.
#pragma once

#include <string_view>

#include <seawall/http.hpp>

namespace seawall::library {

/// No text may need escaping in JSON.
struct Problem {
  int status;
  std::string_view title;
  std::string_view reason;
};

/// `error` gives the headers: whether the request had an effect, and whether and when to retry.
[[nodiscard]] HttpResponse response_to(const Problem& problem, const Error& error = {});

}  // namespace seawall::library
