// Guarded HTTP requests for libcurl 7.87 or later.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <curl/curl.h>

#include <seawall/guard.hpp>
#include <seawall/http.hpp>

namespace seawall {

struct CurlReply {
  CURLcode code = CURLE_OK;
  /// 0 if no response came.
  int status = 0;
  std::string body{};
  /// Those of the last response, in the order that they came.
  HttpHeaders headers{};
  /// What the reply means to a guard.
  Verdict verdict{};
  /// The server did not act on the request and asks for it again, as with a 401 or a 429. False
  /// after a redirect, or with a `Seawall-Outcome`, since an earlier step may have had an effect.
  bool asks_again = false;

  /// The value of the first header of that name, in any case. Empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const noexcept;
};

/// What an attempt has to set on the handle. TLS and all else are left as you set them.
struct CurlRequest {
  /// If the guard has endpoints, each is a `host:port` that is connected to in place of this host.
  /// `Host` and the name in the certificate stay those of the URL.
  std::string url{};
  /// Lines as for `CURLOPT_HTTPHEADER`, which libcurl cannot add to or read back.
  std::vector<std::string> headers{};
  /// A longer response fails for good, with `CURLE_WRITE_ERROR`.
  std::size_t max_body = std::size_t{64} << 20;
  /// A third party: Seawall's headers are neither sent to it nor believed from it.
  bool external = false;
  /// Runs just before each attempt. Rewind an upload here.
  std::function<void(const Attempt&)> before_attempt{};
  /// Judges each attempt. It is given the verdict that would stand without it.
  std::function<Verdict(const CurlReply&, const Verdict& usual)> classify{};
  /// Left empty, POST if there is a body, and otherwise the handle's, which is GET at first.
  std::string method{};
  std::optional<std::string> body{};
};

/// `Operation::call` around `curl_easy_perform`. After a failure, `Result::returned` has the last
/// reply. The handle's `curl_easy_header` and `curl_easy_getinfo` describe the last attempt.
///
/// It sets these options, and leaves them at libcurl's defaults: `HTTPHEADER`, `TIMEOUT_MS`, the
/// `WRITE` and `PREREQ` callbacks, `CONNECT_TO` if the guard has endpoints, the method and body if
/// the request has either, and the progress callback if the parent can be stopped. `URL`,
/// `NOSIGNAL` and `QUICK_EXIT` stay set.
///
/// Throws `std::invalid_argument` for a null handle, a URL that cannot be parsed, a method that is
/// not one word, or a header with a line break in it. Thread-safe, but a handle serves one thread
/// at a time.
[[nodiscard]] Result<CurlReply> curl_perform(const Operation& operation, CURL* handle,
                                             const CurlRequest& request,
                                             const CallOptions& options = {});

struct CurlClientOptions {
  /// Transfers under way at once. One more is refused as `bulkhead_full`.
  int max_transfers = 1024;
  /// Sets TLS, a proxy or anything else on each attempt's new handle. It runs on the thread that
  /// begins the attempt.
  std::function<void(CURL*)> prepare{};
};

namespace detail {
struct CheckedRequest;
struct CurlClientState;
}  // namespace detail

/// One request on a `CurlClient`, as the function of a guarded call. It owns all that it uses, may
/// be sent any number of times, and is thread-safe. A stop of the attempt ends its transfer at
/// once.
class CurlFunction {
 public:
  /// Makes one attempt, and blocks until it ends.
  [[nodiscard]] CurlReply operator()(const Attempt& attempt) const;

  /// Begins one attempt, and never blocks. `done` runs once, on the client's thread or on this one,
  /// and must neither block nor throw. The transfer keeps its own copy of `attempt`.
  void start(const Attempt& attempt, std::function<void(CurlReply)> done) const;

 private:
  friend class CurlClient;
  CurlFunction() = default;

  std::shared_ptr<detail::CurlClientState> client_;
  std::shared_ptr<const detail::CheckedRequest> request_;
};

/// An asynchronous HTTP client on libcurl's multi interface. One thread of its own carries all of
/// its transfers, which share their connections. Make one and keep it. A handle: copies share one
/// state, and all are thread-safe. When the last copy and the last of its functions have gone, the
/// transfers that are left are cancelled.
class CurlClient {
 public:
  /// Throws `std::invalid_argument`, naming the option, if one is out of range.
  explicit CurlClient(const CurlClientOptions& options);
  CurlClient() : CurlClient(CurlClientOptions{}) {}

  /// Sends nothing yet. Throws for a bad request as `curl_perform` does.
  [[nodiscard]] CurlFunction request(CurlRequest request) const;

 private:
  std::shared_ptr<detail::CurlClientState> state_;
};

}  // namespace seawall
