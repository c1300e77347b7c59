#include "adapters/curl_transfer.hpp"

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <new>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "adapters/fields.hpp"
#include "base/time.hpp"
#include "wire/asks_again.hpp"
#include "wire/http.hpp"

namespace seawall::adapters {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view unix_prefix = "unix:";

/// The transfer that this thread performs. One can begin inside a callback of another.
constinit thread_local const Transfer* performing = nullptr;

void append(Transfer::List& list, const std::string& line) {
  curl_slist* head = curl_slist_append(list.get(), line.c_str());
  if (head == nullptr) {
    throw std::bad_alloc{};
  }
  if (!list) {
    list.reset(head);
  }
}

/// The `host:port` that `url` names.
std::string authority_of(const std::string& url) {
  const std::unique_ptr<CURLU, Freeing<curl_url_cleanup>> parsed{curl_url()};
  const auto check = [](CURLUcode code) {
    if (code != CURLUE_OK) {
      throw std::invalid_argument{std::string{"seawall: url: "} + curl_url_strerror(code)};
    }
  };
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    check(curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT));
    return std::string{std::unique_ptr<char, Freeing<curl_free>>{text}.get()};
  };
  check(url.find('\0') == std::string::npos ? CURLUE_OK : CURLUE_MALFORMED_INPUT);
  check(curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME));
  return part(CURLUPART_HOST) + ':' + part(CURLUPART_PORT);
}

/// Whether the failure lies in how the handle was set up or used, and not with the dependency.
bool is_local(CURLcode code) {
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_FAILED_INIT:
    case CURLE_URL_MALFORMAT:
    case CURLE_NOT_BUILT_IN:
    case CURLE_READ_ERROR:
    case CURLE_OUT_OF_MEMORY:
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_INTERFACE_FAILED:
    case CURLE_SETOPT_OPTION_SYNTAX:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_RECURSIVE_API_CALL:
      return true;
    default:
      return false;
  }
}

template <class T>
T info(CURL* handle, CURLINFO what) {
  T value{};
  curl_easy_getinfo(handle, what, &value);
  return value;
}

HttpHeaders headers_of(CURL* handle) {
  HttpHeaders headers;
  for (curl_header* each = nullptr;
       (each = curl_easy_nextheader(handle, CURLH_HEADER, -1, each)) != nullptr;) {
    headers.emplace_back(each->name, each->value);
  }
  return headers;
}

std::optional<Duration> retry_after_in(const CurlReply& reply) {
  const std::string text{reply.header("Retry-After")};
  if (const auto wait = engine::parse_span(text, 1s)) {
    return wait;
  }
  const std::time_t date = curl_getdate(text.c_str(), nullptr);
  if (date < 0) {
    return std::nullopt;
  }
  return engine::from_seconds(std::difftime(date, std::time(nullptr)));
}

}  // namespace

std::string checked_authority(const CurlRequest& request) {
  for (const std::string& line : request.headers) {
    if (line.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos) {
      throw std::invalid_argument{"seawall: headers: a line holds a line break or a null"};
    }
  }
  const auto in_word = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (!std::ranges::all_of(request.method, in_word)) {
    throw std::invalid_argument{"seawall: method: it must be one word, such as POST"};
  }
  return authority_of(request.url);
}

Transfer::~Transfer() {
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, nullptr);
  curl_easy_setopt(handle_, CURLOPT_TIMEOUT_MS, 0L);
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, nullptr);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, stdout);
  curl_easy_setopt(handle_, CURLOPT_PREREQFUNCTION, nullptr);
  curl_easy_setopt(handle_, CURLOPT_PREREQDATA, nullptr);
  if (connect_to_) {
    curl_easy_setopt(handle_, CURLOPT_CONNECT_TO, nullptr);
  }
  if (attempt_.endpoint().starts_with(unix_prefix)) {
    curl_easy_setopt(handle_, CURLOPT_UNIX_SOCKET_PATH, nullptr);
  }
  if (request_.body || !request_.method.empty()) {
    curl_easy_setopt(handle_, CURLOPT_CUSTOMREQUEST, nullptr);
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, nullptr);
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{-1});
    curl_easy_setopt(handle_, CURLOPT_HTTPGET, 1L);
  }
  if (watches_stop_) {
    curl_easy_setopt(handle_, CURLOPT_NOPROGRESS, 1L);
    curl_easy_setopt(handle_, CURLOPT_XFERINFOFUNCTION, nullptr);
    curl_easy_setopt(handle_, CURLOPT_XFERINFODATA, nullptr);
  }
}

void Transfer::prepare(const std::string& authority) {
  set_headers();
  set_method();
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, &on_body);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle_, CURLOPT_PREREQFUNCTION, &before_sending);
  curl_easy_setopt(handle_, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(handle_, CURLOPT_URL, request_.url.c_str());
  curl_easy_setopt(handle_, CURLOPT_NOSIGNAL, 1L);
  // Without this, a transfer that has timed out still waits for its name lookup.
  curl_easy_setopt(handle_, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(handle_, CURLOPT_TIMEOUT_MS, static_cast<long>(attempt_.timeout_ms()));
  if (attempt_.endpoint().starts_with(unix_prefix)) {
    const std::string path{attempt_.endpoint().substr(unix_prefix.size())};
    curl_easy_setopt(handle_, CURLOPT_UNIX_SOCKET_PATH, path.c_str());
  } else if (!attempt_.endpoint().empty()) {
    append(connect_to_, authority + ':' + std::string{attempt_.endpoint()});
    curl_easy_setopt(handle_, CURLOPT_CONNECT_TO, connect_to_.get());
  }
  if (request_.before_attempt) {
    request_.before_attempt(attempt_);
  }
}

CURLcode Transfer::perform() {
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, &on_body_or_header);
  watches_stop_ = attempt_.context().stop.stop_possible();
  if (watches_stop_) {
    curl_easy_setopt(handle_, CURLOPT_XFERINFOFUNCTION, &on_progress);
    curl_easy_setopt(handle_, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(handle_, CURLOPT_NOPROGRESS, 0L);
  }
  const Transfer* outer = std::exchange(performing, this);
  const CURLcode code = curl_easy_perform(handle_);
  performing = outer;
  return code;
}

CurlReply Transfer::finish(CURLcode code) {
  CurlReply reply{.code = resend_stopped_ ? CURLE_GOT_NOTHING : code,
                  .status = static_cast<int>(info<long>(handle_, CURLINFO_RESPONSE_CODE)),
                  .body = std::move(body_),
                  .headers = headers_of(handle_)};
  reply.verdict = verdict_on(reply);
  reply.asks_again = engine::asks_again(reply.status) &&
                     info<long>(handle_, CURLINFO_REDIRECT_COUNT) == 0 &&
                     reply.header(engine::header::outcome).empty();
  return reply;
}

Verdict Transfer::verdict_on(const CurlReply& reply) const {
  if (reply.code != CURLE_OK && reply.code != CURLE_HTTP_RETURNED_ERROR) {
    const Outcome outcome = outcome_of(reply.code);
    return {.outcome = outcome,
            .server_fault = outcome == Outcome::permanent,
            .status = reply.status,
            .cause = curl_easy_strerror(reply.code)};
  }
  const RetryHint hint = request_.external
                             ? RetryHint::none
                             : engine::parse_retry_hint(reply.header(engine::header::retry));
  Verdict verdict = engine::verdict_on(
      {.status = reply.status, .retry_after = retry_after_in(reply), .retry = hint});
  verdict.reason = reply.status == 429 ? Reason::rate_limited : Reason::failed;
  return verdict;
}

Outcome Transfer::outcome_of(CURLcode failure) const {
  switch (failure) {
    case CURLE_WRITE_ERROR:
    case CURLE_FILESIZE_EXCEEDED:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_BAD_CONTENT_ENCODING:
      return Outcome::permanent;
    case CURLE_OPERATION_TIMEDOUT:
      // `not_sent` always counts against the dependency, and a caller's short deadline must not.
      return sent() || used_all_time() ? Outcome::timeout : Outcome::not_sent;
    default:
      if (is_local(failure)) {
        return Outcome::ignored;
      }
      return sent() ? Outcome::transient : Outcome::not_sent;
  }
}

bool Transfer::used_all_time() const {
  const std::chrono::microseconds taken{info<curl_off_t>(handle_, CURLINFO_TOTAL_TIME_T)};
  return taken + 5ms >= attempt_.timeout();
}

void Transfer::set_headers() {
  // A server drops a trace that has two parents, and the attempt's span is the nearer one.
  const bool traced = !request_.external && !attempt_.traceparent().empty();
  for (const std::string& line : request_.headers) {
    const std::string_view name = std::string_view{line}.substr(0, line.find(':'));
    if (!traced || !engine::same_name(name, "traceparent")) {
      append(headers_, line);
    }
  }
  if (!request_.external) {
    for (const auto& [name, value] : fields_of(attempt_)) {
      append(headers_, std::string{name} + ": " + value);
    }
  }
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::set_method() {
  const std::string& method = request_.method;
  // Some servers refuse these methods without a `Content-Length`.
  if (request_.body || method == "POST" || method == "PUT" || method == "PATCH") {
    const std::string_view body = request_.body ? std::string_view{*request_.body} : "";
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, body.data());
  } else if (!method.empty()) {
    curl_easy_setopt(handle_, method == "HEAD" ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
  }
  // Without a custom method, libcurl changes a POST to a GET where a redirect asks for that.
  if (!method.empty() && method != "POST") {
    curl_easy_setopt(handle_, CURLOPT_CUSTOMREQUEST, method.c_str());
  }
}

// With `CURLOPT_HEADERDATA` and no function for it, headers come here with the user's pointer.
std::size_t Transfer::on_body_or_header(char* data, std::size_t one, std::size_t size,
                                        void* transfer) {
  return transfer == performing ? on_body(data, one, size, transfer) : size;
}

std::size_t Transfer::on_body(char* data, std::size_t /*one*/, std::size_t size, void* transfer) {
  auto& self = *static_cast<Transfer*>(transfer);
  if (size > self.request_.max_body - self.body_.size()) {
    return 0;
  }
  try {
    self.body_.append(data, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

// When a reused connection closes before any answer, libcurl sends the request again by itself,
// whatever its method. That is a resend if the redirect count has not changed: libcurl counts
// both redirects and authentication rounds, and each follows an answer from the origin. Counting
// received bytes would not work, because a proxy's bytes count too.
int Transfer::before_sending(void* transfer, char* /*remote*/, char* /*local*/, int /*remote_port*/,
                             int /*local_port*/) {
  auto& self = *static_cast<Transfer*>(transfer);
  const long round = info<long>(self.handle_, CURLINFO_REDIRECT_COUNT);
  const bool resend = std::exchange(self.round_sent_, round) == round;
  self.resend_stopped_ = resend && !self.attempt_.context().repeatable;
  return self.resend_stopped_ ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

int Transfer::on_progress(void* transfer, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                          curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return static_cast<Transfer*>(transfer)->attempt_.context().stop.stop_requested() ? 1 : 0;
}

}  // namespace seawall::adapters
