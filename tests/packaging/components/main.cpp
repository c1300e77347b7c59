// Runs a little of each adapter, to show that it compiles and links outside the project.
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

#include <seawall/asio.hpp>
#include <seawall/curl.hpp>
#include <seawall/grpc.hpp>

namespace {

boost::asio::awaitable<int> seven() { co_return 7; }

boost::asio::awaitable<void> fetch(seawall::Guard guard, int& value) {
  value = (co_await seawall::co_call(guard, seven)).value();
}

}  // namespace

int main() {
  const seawall::Guard guard;
  int value = 0;
  boost::asio::io_context io;
  boost::asio::co_spawn(io, fetch(guard, value), boost::asio::detached);
  io.run();

  CURL* handle = curl_easy_init();
  const seawall::Guard open{{.breaker = {.force = seawall::BreakerForce::open}}};
  const auto refused = seawall::curl_perform(open, handle, {.url = "http://127.0.0.1/"});
  curl_easy_cleanup(handle);

  const auto status =
      seawall::grpc_call(guard, [](grpc::ClientContext&) { return grpc::Status{}; });
  return value == 7 && refused.error().reason == seawall::Reason::breaker_open && status ? 0 : 1;
}
