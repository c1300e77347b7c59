#include "proxy/tracing/collector_client.hpp"

#include <algorithm>
#include <new>

#include <curl/curl.h>
#include <zlib.h>

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t largest_collector_answer = std::size_t{4} << 20;
/// Spreads five attempts over a few seconds, which covers a collector's restart.
constexpr RetryOptions export_retries{.attempts = 5, .base = 500ms, .cap = 4s};

std::string gzipped(std::string plain) {
  constexpr int window_with_gzip_header = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc{};
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end{&stream, deflateEnd};
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

struct CollectorClient::Connection {
  explicit Connection(const CollectorSettings& settings) {
    add_header(settings.encoding == OtlpEncoding::json ? "Content-Type: application/json"
                                                       : "Content-Type: application/x-protobuf");
    add_header("Expect:");
    if (settings.gzip) {
      add_header("Content-Encoding: gzip");
    }
    for (const auto& [name, value] : settings.headers) {
      add_header(std::string{name}.append(": ").append(value));
    }
    set(CURLOPT_URL, settings.url.c_str());
    set(CURLOPT_USERAGENT, "seawall");
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_WRITEFUNCTION, &discard);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &is_stopped);
    set(CURLOPT_XFERINFODATA, this);
    set_path(CURLOPT_CAINFO, settings.certificate);
    set_path(CURLOPT_SSLCERT, settings.client_certificate);
    set_path(CURLOPT_SSLKEY, settings.client_key);
  }

  Verdict post(const std::string& body, const Attempt& attempt) {
    received = 0;
    stop = attempt.context().stop;
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(attempt.timeout_ms()));
    if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK) {
      fault = curl_easy_strerror(code);
      return {.outcome = Outcome::transient};
    }
    long status = 0;
    curl_off_t wait = 0;
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &wait);
    fault = "it answered " + std::to_string(status);
    if (status == 429 || (status >= 502 && status <= 504)) {
      const std::chrono::seconds asked{std::min<curl_off_t>(wait, std::chrono::days{1} / 1s)};
      return {.outcome = Outcome::transient,
              .retry_after = asked > 0s ? std::optional<Duration>{asked} : std::nullopt};
    }
    return {.outcome = status / 100 == 2 ? Outcome::success : Outcome::permanent};
  }

  void set(CURLoption option, auto value) const { curl_easy_setopt(handle.get(), option, value); }
  void set_path(CURLoption option, const std::string& path) const {
    if (!path.empty()) {
      set(option, path.c_str());
    }
  }
  void add_header(const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  }

  static std::size_t discard(char* /*bytes*/, std::size_t /*one*/, std::size_t size, void* self) {
    return (static_cast<Connection*>(self)->received += size) > largest_collector_answer ? 0 : size;
  }
  static int is_stopped(void* self, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                        curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    return static_cast<Connection*>(self)->stop.stop_requested() ? 1 : 0;
  }

  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  std::size_t received = 0;
  std::stop_token stop;
  /// Of the last attempt.
  std::string fault;
};

CollectorClient::CollectorClient(CollectorSettings settings)
    : settings_(std::move(settings)),
      guard_({.deadline = settings_.timeout,
              .retry = export_retries,
              .breaker = off,
              .concurrency = off}),
      connection_(std::make_unique<Connection>(settings_)) {}

CollectorClient::~CollectorClient() = default;

std::optional<std::string> CollectorClient::post(std::string batch, const std::stop_token& stop) {
  const std::string body = settings_.gzip ? gzipped(std::move(batch)) : std::move(batch);
  connection_->fault = "the proxy is stopping";
  const auto result =
      guard_.call([&](const Attempt& attempt) { return connection_->post(body, attempt); },
                  {.parent = Context{.stop = stop}, .repeatable = true},
                  [](const Verdict& verdict) { return verdict; });
  return result ? std::nullopt : std::optional{connection_->fault};
}

}  // namespace seawall::proxy
