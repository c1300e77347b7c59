#include "proxy/request/stale_cache.hpp"

#include <algorithm>
#include <map>

#include "base/time.hpp"
#include "config/diagnostics.hpp"
#include "config/routes.hpp"
#include "proxy/request/identity.hpp"
#include "wire/http.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

constexpr std::size_t largest_body = std::size_t{1024} * 1024;
/// The nodes of the list and the map, and the allocator's share.
constexpr std::size_t entry_overhead = sizeof(CacheEntry) + 256;

bool is_key_header(std::string_view name, const CacheRequest& request) {
  const auto is = [name](std::string_view other) { return http::same(name, other); };
  return is(request.route.concurrency_key_header) ||
         std::ranges::any_of(request.route.rate_key_headers, is) ||
         std::ranges::any_of(request.upstream.rate_key_headers, is);
}

// No part of a head holds a line feed, so with those between them no two keys run together.
std::string resource_of(const CacheRequest& request) {
  return std::string{request.head.authority}.append("\n").append(request.head.target) += '\n';
}

/// Whom an answer is kept for.
enum class Audience : std::uint8_t { one_address, any_address };

std::string key_of(const CacheRequest& request, Audience audience) {
  const http::Fields fields = request.head.fields;
  std::string key = resource_of(request).append(http::Digits{request.route_serial, 16}) + '\n';
  key += identity_of(fields).append(request.session) + '\n';
  for (const http::Field& field : fields) {
    if (is_key_header(field.name, request)) {
      key.append(field.value).append("\r");
    }
  }
  key += '\n';
  if (audience == Audience::one_address) {
    key += client_address_of(fields, request.peer);
  }
  // The empty line keeps one key from being the start of another.
  return key += '\n';
}

std::string variant_of(const CacheRequest& request, http::Fields response) {
  std::map<std::string, std::string> values;
  for (const std::string_view name : http::members(response, "Vary")) {
    values.try_emplace(config::lower_case(name));
  }
  for (const http::Field& field : values.empty() ? http::Fields{} : request.head.fields) {
    if (const auto named = values.find(config::lower_case(field.name)); named != values.end()) {
      named->second.append(field.value).append("\r");
    }
  }
  std::string variant;
  for (const auto& [name, value] : values) {
    variant.append(value).append("\n");
  }
  return variant;
}

bool may_keep(const http::RequestHead& request, const http::ResponseHead& response) {
  constexpr std::string_view control = "Cache-Control";
  const bool shareable = !http::find(request.fields, "Authorization") ||
                         http::has_directive(response.fields, control, {"public"});
  return shareable &&
         (response.status == 200 || response.status == 203 || response.status == 204) &&
         !http::has_directive(request.fields, control, {"no-store"}) &&
         !http::has_directive(response.fields, control,
                              {"no-store", "private", "no-cache", "must-revalidate",
                               "proxy-revalidate", "s-maxage"}) &&
         !http::has_directive(response.fields, "Vary", {"*"}) &&
         !http::find(response.fields, "Set-Cookie");
}

}  // namespace

std::size_t StaleCache::Stored::cost() const {
  return entry_overhead + answer->fields.footprint() + answer->body.capacity() +
         answer->key.capacity() + answer->variant.capacity();
}

StaleCache::Recording::Recording(StaleCache& cache, CacheEntry answer)
    : cache_(cache), answer_(std::move(answer)) {}

StaleCache::Recording::~Recording() { cache_.arriving_ -= reserved_; }

void StaleCache::Recording::add(std::string_view bytes) {
  if (too_large_) {
    return;
  }
  reserved_ += bytes.size();
  too_large_ = (cache_.arriving_ += bytes.size()) > cache_.capacity_ || reserved_ > largest_body;
  if (too_large_) {
    cache_.arriving_ -= std::exchange(reserved_, 0);
    std::string{}.swap(answer_.body);
  } else {
    answer_.body += bytes;
  }
}

void StaleCache::Recording::finish() {
  if (too_large_) {
    cache_.forget(answer_.key);
  } else {
    answer_.body.shrink_to_fit();
    cache_.store(std::move(answer_));
  }
}

void StaleCache::resize(std::size_t capacity) {
  const std::lock_guard lock{mutex_};
  capacity_ = capacity;
  answers_.resize(capacity);
}

std::unique_ptr<StaleCache::Recording> StaleCache::observe(const CacheRequest& request,
                                                           const http::ResponseHead& head,
                                                           TimePoint now) {
  if (!config::is_safe_method(request.head.method) && head.status < 400) {
    forget(resource_of(request));
  }
  const bool says_nothing_new = head.status == 304 || head.status == 429 || head.status >= 500 ||
                                http::find(head.fields, header::degraded);
  const bool wanted = request.route.fallback && request.route.fallback->stale;
  if (!wanted || request.head.method != "GET" || request.head.has_body || says_nothing_new) {
    return nullptr;
  }
  std::string key = key_of(request, Audience::one_address);
  std::string other_key = key_of(request, Audience::any_address);
  if (may_be_shared(head.fields)) {
    key.swap(other_key);
  }
  forget(other_key);
  if (!may_keep(request.head, head)) {
    forget(key);
    return nullptr;
  }
  constexpr std::uint64_t oldest = std::uint64_t{1} << 31;  // RFC 9111, section 1.2.2
  const auto age = engine::parse_count(http::find(head.fields, "Age").value_or("")).value_or(0);
  CacheEntry answer{.status = head.status,
                    .made_at = now - std::chrono::seconds{std::min(age, oldest)},
                    .key = std::move(key),
                    .variant = variant_of(request, head.fields)};
  answer.fields.assign(head.fields);
  return std::make_unique<Recording>(*this, std::move(answer));
}

std::shared_ptr<const CacheEntry> StaleCache::find(const CacheRequest& request, Duration max_age,
                                                   TimePoint now) {
  if ((request.head.method != "GET" && request.head.method != "HEAD") || request.head.has_body) {
    return nullptr;
  }
  const std::string own_key = key_of(request, Audience::one_address);
  const std::string shared_key = key_of(request, Audience::any_address);
  std::shared_ptr<const CacheEntry> answer;
  {
    const std::lock_guard lock{mutex_};
    const Stored* own = answers_.find(own_key);
    const Stored* stored = own != nullptr ? own : answers_.find(shared_key);
    if (stored == nullptr) {
      return nullptr;
    }
    answer = stored->answer;
  }
  const bool fits = engine::between(answer->made_at, now) <= max_age &&
                    answer->variant == variant_of(request, answer->fields.view());
  return fits ? answer : nullptr;
}

void StaleCache::store(CacheEntry answer) {
  auto shared = std::make_shared<const CacheEntry>(std::move(answer));
  const std::lock_guard lock{mutex_};
  answers_.put({std::move(shared)});
}

void StaleCache::forget(std::string_view key_prefix) {
  const std::lock_guard lock{mutex_};
  answers_.remove_starting_with(key_prefix);
}

}  // namespace seawall::proxy
