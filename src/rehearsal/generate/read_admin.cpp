#include "rehearsal/generate/read_admin.hpp"

#include <chrono>
#include <optional>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "config/address.hpp"
#include "http/http1/client.hpp"
#include "proxy/upstream/cluster.hpp"
#include "rehearsal/drill/http_call.hpp"

namespace seawall::rehearsal {
namespace {

constexpr std::chrono::seconds admin_patience{10};

/// Unset if no whole response came.
std::optional<drill::HttpResponse> get_workload(const config::Address& address) {
  net::Loop loop;
  std::optional<drill::HttpResponse> answer;
  drill::HttpCall call{[&](drill::CallResult result, drill::HttpResponse& response) {
    if (result == drill::CallResult::answered) {
      answer = std::move(response);
    }
    loop.stop();
  }};
  const auto client = http::make_http1_client(loop, proxy::socket_address(address), {});
  net::Timer give_up{loop, [&] {
                       call.cancel();
                       loop.stop();
                     }};
  give_up.set(std::chrono::steady_clock::now() + admin_patience);
  call.send(*client, {.target = "/workload", .authority = config::authority_of(address)});
  loop.run();
  return answer;
}

}  // namespace

workload::Workload read_admin(const config::Address& address) {
  const auto answer = get_workload(address);
  if (!answer) {
    throw std::runtime_error{
        fmt::format("nothing answers at {}; give the address that follows the proxy's --admin",
                    config::to_string(address))};
  }
  auto workload = answer->status == 200 ? workload::from_document(answer->body) : std::nullopt;
  if (!workload) {
    throw std::runtime_error{fmt::format(
        "{} has no workload to give (status {}); it must be a proxy's admin listener, of this "
        "version of Seawall, or else use --access-log",
        config::to_string(address), answer->status)};
  }
  return std::move(*workload);
}

}  // namespace seawall::rehearsal
