// The server's side of HTTP, for any framework: a request's headers to a `Context`, and an `Error`
// to a response.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <seawall/clock.hpp>
#include <seawall/context.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

struct HttpContextOptions {
  /// The header whose value is the caller. Left empty, the caller is a digest of the request's
  /// credentials and tenant headers, or else of its session cookie.
  std::string_view caller_header{};
  /// The caller of a request whose headers name none. Leave the port out.
  std::string_view client_address{};
  /// Whether the client may raise its criticality. Anybody may lower it, or shorten the deadline.
  bool trusted = false;
  /// It must be the clock of the guards that the context is used with.
  Clock clock{};
};

namespace detail {

class HttpContextReader {
 public:
  explicit HttpContextReader(const HttpContextOptions& options)
      : options_(options), now_(options.clock.now()) {}

  void read(std::string_view name, std::string_view value);
  [[nodiscard]] Context finish() &&;

 private:
  const HttpContextOptions& options_;
  TimePoint now_;
  Context context_;
  /// The values of `caller_header`, or else the credentials and tenants.
  std::vector<std::string> caller_parts_;
  std::string session_;
};

template <class String>
std::string_view view_of(const String& text) {
  if constexpr (std::is_convertible_v<const String&, std::string_view>) {
    return text;
  } else {
    return {text.data(), text.size()};
  }
}

}  // namespace detail

/// The terms of an incoming request: the `parent` for `Admission::admit`. It reads the deadline,
/// criticality, attempt number and caller as the proxy does. A value that cannot be understood
/// counts as absent. `stop` is left empty.
///
/// `headers` is any range of pairs, or of elements with a `name` and a `value`, or Beast's fields.
template <class Headers = HttpHeaders>
[[nodiscard]] Context http_context_of(const Headers& headers,
                                      const HttpContextOptions& options = {}) {
  using detail::view_of;
  detail::HttpContextReader reader{options};
  for (const auto& header : headers) {
    if constexpr (requires { header.first, header.second; }) {
      reader.read(view_of(header.first), view_of(header.second));
    } else if constexpr (requires { header.name_string(); }) {
      reader.read(view_of(header.name_string()), view_of(header.value()));
    } else if constexpr (requires { header.name(); }) {
      reader.read(view_of(header.name()), view_of(header.value()));
    } else {
      reader.read(view_of(header.name), view_of(header.value));
    }
  }
  return std::move(reader).finish();
}

struct HttpResponse {
  int status = 0;
  /// `Content-Type` is among them.
  HttpHeaders headers{};
  std::string body{};
};

/// The response that tells a client of `error`, be that a refusal by an `Admission` or the failure
/// of a call made on its behalf. The body is an RFC 9457 problem with the reason's name, and has
/// no guard's name or exception's text. Only an `Admission`'s refusal tells the client that its
/// request had no effect.
[[nodiscard]] HttpResponse http_response_to(const Error& error);

}  // namespace seawall
