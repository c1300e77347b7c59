#include "http/message.hpp"

#include <algorithm>
#include <ctime>

#include <boost/beast/http/status.hpp>

namespace seawall::http {
namespace {

// The program never leaves the "C" locale, whose day and month names are HTTP's.
constexpr const char* date_form = "%a, %d %b %Y %H:%M:%S GMT";

}  // namespace

void OwnedFields::assign(Fields fields) {
  text_.resize(size_of(fields));
  char* next = text_.data();
  const auto copy = [&next](std::string_view text) {
    const char* start = next;
    next = std::copy(text.begin(), text.end(), next);
    return std::string_view{start, text.size()};
  };
  fields_.clear();
  for (const Field& field : fields) {
    fields_.push_back({copy(field.name), copy(field.value)});
  }
}

std::string_view take_member(std::string_view& list) noexcept {
  list.remove_prefix(std::min(list.find_first_not_of(", \t"), list.size()));
  const std::string_view member = list.substr(0, list.find(','));
  list.remove_prefix(member.size());
  return member.substr(0, member.find_last_not_of(" \t") + 1);
}

bool lists(std::string_view list, std::string_view token) noexcept {
  std::string_view member = take_member(list);
  while (!member.empty() && !same(member, token)) {
    member = take_member(list);
  }
  return !member.empty();
}

bool is_token(std::string_view text) noexcept {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    const char letter = to_lower(c);
    return (letter >= 'a' && letter <= 'z') || (c >= '0' && c <= '9') ||
           std::string_view{"!#$%&'*+-.^_`|~"}.find(c) != std::string_view::npos;
  });
}

std::vector<std::string_view> members(Fields fields, std::string_view name) {
  std::vector<std::string_view> all;
  for (const Field& field : fields) {
    std::string_view list = same(field.name, name) ? field.value : "";
    for (auto each = take_member(list); !each.empty(); each = take_member(list)) {
      all.push_back(each);
    }
  }
  return all;
}

bool has_directive(Fields fields, std::string_view name,
                   std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(members(fields, name), [wanted](std::string_view member) {
    const std::string_view word = member.substr(0, member.find_first_of("= "));
    return std::ranges::any_of(wanted, [word](auto each) { return same(word, each); });
  });
}

std::string_view host_of(std::string_view authority) noexcept {
  if (authority.starts_with('[')) {
    return authority.substr(1, authority.find(']') - 1);
  }
  const std::string_view host = authority.substr(0, authority.find(':'));
  return host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0));
}

std::optional<std::chrono::sys_seconds> parse_date(std::string_view text) {
  const std::string terminated{text};
  for (const char* form : {date_form, "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"}) {
    std::tm parts{};
    const char* end = strptime(terminated.c_str(), form, &parts);
    if (end != nullptr && *end == '\0') {
      return std::chrono::sys_seconds{std::chrono::seconds{timegm(&parts)}};
    }
  }
  return std::nullopt;
}

std::string_view current_date() {
  thread_local std::time_t written_at = 0;
  thread_local std::array<char, 32> text{};
  const std::time_t now = std::time(nullptr);
  if (now != written_at) {
    written_at = now;
    std::tm parts{};
    std::strftime(text.data(), text.size(), date_form, gmtime_r(&now, &parts));
  }
  return text.data();
}

std::string_view reason_phrase(int status) {
  namespace beast = boost::beast::http;
  const beast::status known = beast::int_to_status(status);
  return known == beast::status::unknown ? "" : std::string_view{beast::obsolete_reason(known)};
}

}  // namespace seawall::http
