// A program that uses the library, for page_test.py. It calls until it is killed. One operation of
// "stock" fails, and the calls to "prices" never return.
#include <chrono>
#include <system_error>
#include <thread>
#include <vector>

#include <seawall/admin_listener.hpp>

using namespace std::chrono_literals;

int main() {
  const seawall::Registry registry{"orders"};
  const seawall::Guard stock = registry.add(seawall::Guard{{.name = "stock"}});
  const seawall::Guard prices = registry.add(seawall::Guard{{.name = "prices"}});
  const seawall::AdminListener admin{registry, {.address = "0"}};
  admin.set_ready(false);

  constexpr int stuck_calls = 12;
  std::vector<std::jthread> stuck;
  stuck.reserve(stuck_calls);
  while (stuck.size() < stuck_calls) {
    stuck.emplace_back([&] { (void)prices.call([] { std::this_thread::sleep_for(1h); }); });
  }

  const seawall::Operation look_up = stock.operation({.name = "look up"});
  const seawall::Operation reserve = stock.operation({.name = "reserve"});
  for (;;) {
    (void)look_up.call([] { std::this_thread::sleep_for(50ms); });
    (void)reserve.call([] { return std::errc::io_error; });
  }
}
