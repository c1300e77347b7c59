#include "store/sql.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "store/return_if_failed.hpp"

namespace seawall::store {

std::string Row::text(std::size_t column) const { return columns.at(column).value_or(""); }

std::int64_t Row::integer(std::size_t column) const {
  const std::string digits = text(column);
  std::int64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

Answer<std::vector<Rows>> Sql::run_all(std::span<const Query> queries, TimePoint deadline) {
  std::vector<Rows> answers;
  for (const Query& query : queries) {
    Rows& answer = answers.emplace_back();
    for (const auto& parameters : query.inputs) {
      auto rows = execute(query.text, parameters, deadline);
      SEAWALL_RETURN_IF_FAILED(rows);
      std::ranges::move(*rows, std::back_inserter(answer));
    }
  }
  return answers;
}

Answer<void> Sql::transact(TimePoint deadline, const std::function<Answer<void>()>& body) {
  while (true) {
    Answer<void> answer = without_rows(run(begin_statement(deadline), {}, deadline));
    if (answer) {
      answer = body();
    }
    answer = answer ? without_rows(run("COMMIT", {}, deadline)) : uncommitted(answer.error());
    if (in_transaction()) {
      // If this fails too, the pool closes the connection, which has the same effect.
      (void)run("ROLLBACK", {}, deadline);
    }
    if (answer || !answer.error().deadlock || in_transaction()) {
      return answer;
    }
  }
}

Answer<void> without_rows(const Answer<Rows>& answer) {
  return answer ? Answer<void>{} : answer.error();
}

Answer<bool> any_row(const Answer<Rows>& answer) {
  return answer ? Answer<bool>{!answer->empty()} : answer.error();
}

Failure uncommitted(Failure failure) {
  if (failure.cause == Cause::unknown) {
    failure.cause = Cause::unavailable;
  }
  return failure;
}

Failure read_only_session() {
  return {Cause::unavailable, "the session is read-only (default_transaction_read_only is on)"};
}

bool is_read_only_session(const Failure& failure) {
  return failure.message.ends_with(read_only_session().message);
}

}  // namespace seawall::store
