// What an application would write: a guard for each dependency, and an order that calls them all.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include <seawall/guard.hpp>
#include <seawall/retry_budget.hpp>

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

/// A service that an order cannot do without. Payment deduplicates, so both may be repeated.
struct Required {
  std::string_view name;
  Duration deadline;
  seawall::Guard guard{{.name = std::string{name}}};
  seawall::RetryBudget budget{};
};

/// Shared by all threads. Only the deadlines are set; the rest is the default protection.
struct Guards {
  Guards() {
    for (const std::string_view name : extras) {
      for_extras.emplace_back(seawall::GuardOptions{.name = std::string{name}, .deadline = 100ms});
    }
  }

  void report_lag(Duration lag) const {
    inventory.guard.report_lag(lag);
    payment.guard.report_lag(lag);
    for (const seawall::Guard& guard : for_extras) {
      guard.report_lag(lag);
    }
  }

  Required inventory{"inventory", 500ms};
  Required payment{"payment", 1s};
  std::vector<seawall::Guard> for_extras;
};

struct Receipt {
  bool paid = false;
  /// The extras that answered in time.
  std::bitset<extras.size()> served{};
};

/// Asks inventory, then all the extras at once, and then payment.
class Order {
 public:
  Order(const Guards& guards, StandIns& services) : guards_(guards), services_(services) {}

  /// Nothing uses the order after `done`, which gets a task of its own.
  void place(std::function<void()> done) {
    done_ = std::move(done);
    services_.agenda().after(services_.work(2ms), [this] { require(guards_.inventory); });
  }

  [[nodiscard]] const Receipt& receipt() const { return receipt_; }

 private:
  static constexpr seawall::RetryOptions retry{};

  void require(const Required& service) {
    terms_ = {.deadline = now() + service.deadline};
    service.budget.deposit();
    attempt(service);
  }

  void attempt(const Required& service) {
    auto permit = service.guard.try_acquire({.parent = terms_, .repeatable = true});
    if (!permit) {
      // `try_acquire` has no queue. A call that was shed was not sent, so it may ask again.
      return permit.error().reason == seawall::Reason::shed ? back_off(service) : finish();
    }
    const seawall::Attempt& sent = required_.emplace(*std::move(permit)).attempt();
    services_.ask(service.name, sent,
                  [this, &service](Outcome outcome) { heard(service, outcome); });
  }

  void heard(const Required& service, Outcome outcome) {
    required_->settle(outcome);
    if (outcome == Outcome::success && &service == &guards_.inventory) {
      gather_extras();
    } else if (outcome == Outcome::transient && terms_.attempt < retry.attempts &&
               service.budget.try_withdraw()) {
      ++terms_.attempt;
      back_off(service);
    } else {
      receipt_.paid = outcome == Outcome::success;
      finish();
    }
  }

  void back_off(const Required& service) {
    const Duration longest = retry.base * terms_.attempt;
    services_.agenda().after(Duration{services_.random()() % longest.count()},
                             [this, &service] { attempt(service); });
  }

  /// Each gets one attempt. One that its guard refuses is left out at once.
  void gather_extras() {
    const seawall::CallOptions options{.criticality = seawall::Criticality::sheddable};
    for (std::size_t i = 0; i < extras.size(); ++i) {
      if (auto permit = guards_.for_extras[i].try_acquire(options)) {
        ++awaited_;
        const seawall::Attempt& sent = optional_[i].emplace(*std::move(permit)).attempt();
        services_.ask(extras[i], sent, [this, i](Outcome outcome) { heard_extra(i, outcome); });
      }
    }
    if (awaited_ == 0) {
      require(guards_.payment);
    }
  }

  void heard_extra(std::size_t extra, Outcome outcome) {
    optional_[extra]->settle(outcome);
    receipt_.served[extra] = outcome == Outcome::success;
    if (--awaited_ == 0) {
      require(guards_.payment);
    }
  }

  void finish() { services_.agenda().after(0s, std::move(done_)); }

  const Guards& guards_;
  StandIns& services_;
  std::function<void()> done_;
  seawall::Context terms_;
  std::optional<seawall::Permit> required_;
  std::array<std::optional<seawall::Permit>, extras.size()> optional_;
  int awaited_ = 0;
  Receipt receipt_;
};

}  // namespace checkout
