// One attempt of an HTTP request on a libcurl handle.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <seawall/curl.hpp>

namespace seawall::adapters {

template <auto Free>
struct Freeing {
  void operator()(auto* pointer) const noexcept { Free(pointer); }
};

/// The `host:port` that the request's URL names. Throws `std::invalid_argument` for a request that
/// cannot be sent as it is.
[[nodiscard]] std::string checked_authority(const CurlRequest& request);

/// The handle points into it for as long as it exists.
class Transfer {
 public:
  using List = std::unique_ptr<curl_slist, Freeing<curl_slist_free_all>>;

  Transfer(CURL* handle, const CurlRequest& request, const Attempt& attempt)
      : handle_(handle), request_(request), attempt_(attempt) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  /// Sets the handle's options, for a multi handle or for `perform`.
  void prepare(const std::string& authority);
  /// `curl_easy_perform`, which also watches the attempt's stop token.
  [[nodiscard]] CURLcode perform();
  /// Call it once, when libcurl has ended the transfer with `code`.
  [[nodiscard]] CurlReply finish(CURLcode code);

 private:
  void set_headers();
  void set_method();
  static std::size_t on_body(char* data, std::size_t one, std::size_t size, void* transfer);
  static std::size_t on_body_or_header(char* data, std::size_t one, std::size_t size,
                                       void* transfer);
  static int before_sending(void* transfer, char* remote, char* local, int remote_port,
                            int local_port);
  static int on_progress(void* transfer, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent);

  [[nodiscard]] Verdict verdict_on(const CurlReply& reply) const;
  [[nodiscard]] Outcome outcome_of(CURLcode failure) const;
  [[nodiscard]] bool sent() const { return round_sent_.has_value(); }
  [[nodiscard]] bool used_all_time() const;

  CURL* handle_;
  const CurlRequest& request_;
  const Attempt& attempt_;
  List headers_;
  List connect_to_;
  std::string body_;
  /// libcurl's count of redirects when a request last left. Unset until one has.
  std::optional<long> round_sent_;
  bool resend_stopped_ = false;
  bool watches_stop_ = false;
};

}  // namespace seawall::adapters
