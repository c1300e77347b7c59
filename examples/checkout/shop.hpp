// What an application would write: a guard for each dependency, and an order that calls them all.
#pragma once

#include <array>
#include <bitset>
#include <string>
#include <vector>

#include <seawall/asio.hpp>

#include "stand_ins.hpp"

namespace checkout {

/// The services that make an order nicer, and that it can do without.
inline constexpr auto extras = std::to_array<std::string_view>(
    {"coupons",         "ads",           "badges",         "banners",
     "bundles",         "currency",      "delivery-dates", "donations",
     "experiments",     "financing",     "gift-cards",     "gift-wrap",
     "insurance",       "locale",        "loyalty",        "newsletter",
     "pickup-points",   "price-match",   "ratings",        "recently-viewed",
     "recommendations", "referrals",     "reviews",        "samples",
     "saved-items",     "subscriptions", "trade-in",       "upsell"});

inline seawall::Guard guard_for(std::string_view service, Duration deadline) {
  return seawall::Guard{{.name = std::string{service}, .deadline = deadline}}.with_classifiers(
      [](const Reply& reply) { return reply.outcome; });
}

/// Shared by all threads. Only the deadlines are set; the rest is the default protection.
struct Guards {
  Guards() {
    for (const std::string_view name : extras) {
      for_extras.push_back(guard_for(name, 100ms));
    }
  }

  void report_lag(Duration lag) const {
    inventory.report_lag(lag);
    payment.report_lag(lag);
    for (const seawall::Guard& guard : for_extras) {
      guard.report_lag(lag);
    }
  }

  seawall::Guard inventory = guard_for("inventory", 500ms);
  seawall::Guard payment = guard_for("payment", 1s);
  std::vector<seawall::Guard> for_extras;
};

/// A customer waits no longer than this.
inline constexpr Duration patience = 2s;

struct Receipt {
  bool paid = false;
  /// The extras that answered in time.
  std::bitset<extras.size()> served{};
};

/// Asks inventory, then all the extras at once, and then payment.
inline asio::awaitable<Receipt> place_order(const Guards& guards, StandIns& services) {
  const auto ask = [&services](std::string_view service) {
    return [&services, service](const seawall::Attempt& attempt) {
      return services.ask(service, attempt);
    };
  };
  Receipt receipt;
  co_await services.agenda().at(now() + services.work(2ms), true);

  seawall::CoFanOut fan{co_await asio::this_coro::executor, {.deadline = patience}};
  fan.required(guards.inventory, ask("inventory"), {.repeatable = true});
  const seawall::Result<void> in_stock = co_await fan.wait();
  if (!in_stock) {
    co_return receipt;
  }

  std::vector<seawall::Branch<seawall::Served<Reply>>> asked;
  asked.reserve(extras.size());
  for (std::size_t i = 0; i < extras.size(); ++i) {
    asked.push_back(fan.optional(guards.for_extras[i], ask(extras[i]), Reply{}));
  }
  std::ignore = co_await fan.wait();
  for (std::size_t i = 0; i < extras.size(); ++i) {
    receipt.served[i] = !asked[i].result().degraded();
  }
  asked.clear();

  // Payment deduplicates, so it may be repeated.
  fan.required(guards.payment, ask("payment"), {.repeatable = true});
  const seawall::Result<void> paid = co_await fan.wait();
  receipt.paid = paid.ok();
  co_return receipt;
}

}  // namespace checkout
