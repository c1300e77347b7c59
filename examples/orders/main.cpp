// orders FILE PORT: an order service, with its protection in FILE. docs/service.md explains it.
#include <chrono>
#include <csignal>
#include <iostream>
#include <memory>
#include <string>
#include <thread>

#include <httplib.h>
#include <libpq-fe.h>

#include <seawall/admin_listener.hpp>
#include <seawall/curl.hpp>
#include <seawall/fan_out.hpp>
#include <seawall/http.hpp>
#include <seawall/settings.hpp>
#include <seawall/store.hpp>

namespace {

using namespace std::chrono_literals;
namespace store = seawall::store;

struct Shop {
  seawall::Settings settings;
  seawall::Admission admission = settings.admission("orders");
  seawall::Guard inventory = settings.guard("inventory");
  seawall::Guard pricing = settings.guard("pricing");
  seawall::Guard coupons = settings.guard("coupons");
  seawall::Guard bank = settings.guard("bank");
  seawall::Operation levels = settings.operation("/levels");
  store::Store database{{.url = settings.store()}};
  seawall::CurlClient http{};
  seawall::ThreadPool pool{{.threads = 64}};
};

seawall::HttpResponse order(Shop& shop, const httplib::Request& request) {
  // The tenant goes with the context, so every limit and queue below knows whose order this is.
  const auto ticket = shop.admission.admit(
      {.parent = seawall::http_context_of(request.headers, {.caller_header = "X-Tenant"})});
  if (!ticket) {
    return seawall::http_response_to(ticket.error());
  }
  const seawall::Context& context = ticket->context();

  const auto about_basket = [&](const std::string& url) {
    return shop.http.request({.url = url, .method = "POST", .body = request.body});
  };
  const seawall::CallOptions read{.repeatable = true};
  seawall::FanOut fan{shop.pool, {.parent = context}};
  fan.required(shop.inventory, about_basket("http://inventory/stock"), read);
  const auto price = fan.required(shop.pricing, about_basket("http://pricing/prices"), read);
  const auto coupon = fan.optional(shop.coupons, about_basket("http://coupons/coupons"), {}, read);
  if (const auto done = fan.wait(); !done) {
    return seawall::http_response_to(done.error());
  }

  // However often the order is sent, and to whichever replica, the bank is asked once.
  const auto charge = shop.http.request({.url = "http://bank/charges",
                                         .external = true,
                                         .method = "POST",
                                         .body = price->body + '\n' + coupon->body});
  return http_response_to(
      run_once(shop.database,
               {.id = request.get_header_value("Idempotency-Key"),
                .scope = context.caller,
                .fingerprint = request.body},
               {.perform = [&] { return shop.bank.call(charge, {.parent = context}); }}, context));
}

bool execute(PGconn* connection, const char* sql, const char* value = nullptr) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> result{
      PQexecParams(connection, sql, value != nullptr ? 1 : 0, nullptr, &value, nullptr, nullptr, 0),
      PQclear};
  return PQresultStatus(result.get()) == PGRES_COMMAND_OK;
}

// One replica at a time has the lease. The fence stops one that was paused past the end of its turn
// from writing old levels over its successor's.
void copy_stock_levels(Shop& shop, const store::Lease& lease) {
  const std::unique_ptr<PGconn, decltype(&PQfinish)> owner{
      PQconnectdb(shop.settings.store().c_str()), PQfinish};
  PGconn* sql = owner.get();
  const seawall::Context term{.stop = lease.stop_token()};
  for (; !term.stop.stop_requested(); std::this_thread::sleep_for(1s)) {
    const auto levels = shop.levels.call(shop.http.request({.url = "http://inventory/levels"}),
                                         {.parent = term, .repeatable = true});
    if (!levels) {
      continue;
    }
    execute(sql, "BEGIN");
    const auto write = store::Fence{"stock"}.raise(store::Transaction{sql}, lease.token());
    if (!write.ok() || *write != store::Write::applied ||
        !execute(sql, "UPDATE stock SET levels = $1", levels->body.c_str()) ||
        !execute(sql, "COMMIT")) {
      std::cerr << "orders: the stock levels were not written\n" << PQerrorMessage(sql);
      return;  // That rolls back and resigns. The next term has a new connection.
    }
  }
}

int serve(const char* file, int port) {
  sigset_t stop_signals{};
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  Shop shop{seawall::Settings{file, {.watch = true}}};
  const seawall::AdminListener admin{shop.settings};
  const std::jthread job{[&](const std::stop_token& stop) {
    const auto term = [&](const store::Lease& lease) { copy_stock_levels(shop, lease); };
    if (const auto led = store::Leases{shop.database}.lead("stock", stop, term); !led) {
      std::cerr << "orders: " << led.error().message << '\n';
    }
  }};

  httplib::Server server;
  // Enough threads that requests wait in the admission's queue, where it can see and shed them.
  server.new_task_queue = [] { return new httplib::ThreadPool{256}; };
  server.Post("/orders", [&](const httplib::Request& request, httplib::Response& response) {
    const seawall::HttpResponse answer = order(shop, request);
    response.status = answer.status;
    response.headers.insert(answer.headers.begin(), answer.headers.end());
    response.body = answer.body;
  });
  server.set_tcp_nodelay(true).set_payload_max_length(65'536);
  if (!server.bind_to_port("127.0.0.1", port)) {
    throw std::runtime_error{"cannot listen on port " + std::to_string(port)};
  }
  const std::jthread serving{[&] { server.listen_after_bind(); }};
  while (!server.is_running()) {  // Until then, stop() would do nothing.
    std::this_thread::yield();
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  server.stop();  // The orders that are under way finish.
  return 0;
}

}  // namespace

int main(int count, char** arguments) try {
  return count == 3 ? serve(arguments[1], std::stoi(arguments[2]))
                    : throw std::invalid_argument{"usage: orders FILE PORT"};
} catch (const std::exception& error) {
  std::cerr << "orders: " << error.what() << '\n';
  return 1;
}
