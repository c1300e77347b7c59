#include "store/postgres/statement.hpp"

#include <array>
#include <climits>
#include <cstdint>
#include <utility>

#include "base/check.hpp"

namespace seawall::store::postgres {
namespace {

struct PgType {
  Oid element;
  Oid array;
};

/// BIGINT, TEXT and BYTEA, in the order of `Parameter`'s alternatives.
constexpr std::array<PgType, std::variant_size_v<Parameter>> parameter_types{
    {{20, 1016}, {25, 1009}, {bytea_type, 1001}}};

template <class Number>
std::string big_endian(Number number) {
  std::string bytes(sizeof number, '\0');
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, number >>= CHAR_BIT) {
    *byte = static_cast<char>(number);
  }
  return bytes;
}

/// A value in PostgreSQL's binary format. That of a number is kept in `storage`.
std::string_view binary_form(const Parameter& parameter, std::string& storage) {
  if (const auto* number = std::get_if<std::int64_t>(&parameter)) {
    storage = big_endian(static_cast<std::uint64_t>(*number));
    return storage;
  }
  const auto* bytes = std::get_if<Bytes>(&parameter);
  return bytes != nullptr ? bytes->data : std::get<std::string_view>(parameter);
}

/// The parameter at `place` of every input, as an array in the binary format.
std::string binary_array(const Query& query, std::size_t place) {
  std::string array;
  const auto append = [&](std::size_t word) {
    array += big_endian(static_cast<std::uint32_t>(word));
  };
  const std::size_t type = query.inputs.front()[place].index();
  append(1);  // dimensions
  append(0);  // has NULLs
  append(parameter_types.at(type).element);
  append(query.inputs.size());
  append(1);  // first index
  std::string storage;
  for (const auto& parameters : query.inputs) {
    SEAWALL_CHECK(parameters.at(place).index() == type);
    const std::string_view value = binary_form(parameters[place], storage);
    append(value.size());
    array += value;
  }
  return array;
}

/// Makes each parameter an array, and a column of the table `inputs`.
std::string over_arrays(std::string_view text, std::size_t parameters) {
  std::string columns;
  std::string arrays;
  for (std::size_t number = 1; number <= parameters; ++number) {
    const std::string_view comma = number == 1 ? "" : ", ";
    columns.append(comma).append("p").append(std::to_string(number));
    // The subquery hides the array's length. A planner that knows it prefers reading a whole table
    // of up to some 100,000 rows to looking up a few hundred in an index.
    arrays.append(comma).append("(SELECT $").append(std::to_string(number)).append(")");
  }
  std::string statement =
      "WITH inputs (" + columns + ") AS (SELECT * FROM unnest(" + arrays + ")) ";
  while (!text.empty()) {
    if (text.starts_with("/*") || text.starts_with("*/")) {
      text.remove_prefix(2);
    } else {
      statement += text.front() == '$' ? "inputs.p" : text.substr(0, 1);
      text.remove_prefix(1);
    }
  }
  return statement;
}

}  // namespace

PgStatement::PgStatement(std::string text, std::span<const Parameter> parameters)
    : text_(std::move(text)) {
  add_each(parameters);
}

PgStatement::PgStatement(const Query& query) {
  const std::vector<Parameter>& first = query.inputs.at(0);
  if (query.inputs.size() == 1) {
    text_ = query.text;
    add_each(first);
    return;
  }
  text_ = over_arrays(query.text, first.size());
  for (std::size_t place = 0; place < first.size(); ++place) {
    add(parameter_types.at(first[place].index()).array,
        encoded_.emplace_back(binary_array(query, place)));
  }
}

bool PgStatement::send(PGconn* connection) const {
  const std::vector<int> binary(values_.size(), 1);
  return PQsendQueryParams(connection, text_.c_str(), static_cast<int>(values_.size()),
                           types_.data(), values_.data(), sizes_.data(), binary.data(), 0) != 0;
}

void PgStatement::add_each(std::span<const Parameter> parameters) {
  for (const Parameter& parameter : parameters) {
    add(parameter_types.at(parameter.index()).element,
        binary_form(parameter, encoded_.emplace_back()));
  }
}

void PgStatement::add(Oid type, std::string_view value) {
  types_.push_back(type);
  // libpq sends a null pointer as NULL, which an empty string is not.
  values_.push_back(value.empty() ? "" : value.data());
  sizes_.push_back(static_cast<int>(value.size()));
}

}  // namespace seawall::store::postgres
