#include "rehearsal/what_if/print_what_if.hpp"

#include <array>
#include <cmath>
#include <ostream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/time.hpp"
#include "config/quantities.hpp"
#include "rehearsal/verdict/columns.hpp"
#include "rehearsal/verdict/format.hpp"

namespace seawall::rehearsal {
namespace {

/// An entry is named if its success is this far below that of the rest together.
constexpr double notably_worse = 0.02;

std::string_view trouble_name(OperationTrouble trouble) {
  return std::array{"slow", "hangs", "fails"}[static_cast<std::size_t>(trouble)];
}

/// In tenths of a point, since one seed gives no more. It is rounded down.
std::string rough_percent(double share) { return percent(std::floor(share * 1000 + 1e-9) / 1000); }

std::string rough_success(const RequestCounts& counts) {
  return counts.ended() > 0 ? rough_percent(counts.success()) : "-";
}

void print_headroom(const WhatIf& answer, std::ostream& out) {
  Rows rows{{"How much more load can it take?", "now", "up to", "times as much", "p99 then"}};
  for (const Headroom& each : answer.headroom) {
    const std::string over = each.at_least ? "over " : "";
    rows.push_back({each.load.empty() ? "  all of the load" : "  " + each.load + " alone",
                    per_second(each.rate),
                    each.factor > 0 ? over + per_second(each.rate * each.factor) : "none",
                    each.factor > 0
                        ? fmt::format("{}{:.{}f}", over, each.factor, each.factor < 10 ? 2 : 0)
                        : "-",
                    each.p99 ? config::format_duration(*each.p99) : "-"});
  }
  print_columns(rows, out);
  out << fmt::format(
      "Up to there, {} of each kind succeeds, and its p99 at most doubles or grows by {}.\n",
      percent(coping_success), config::format_duration(coping_delay));
  if (answer.headroom.front().factor < 1) {
    out << "It cannot take the load that it has now.\n";
  }
}

void print_spillover(const WhatIf& answer, std::ostream& out) {
  if (answer.spillover.empty()) {
    out << R"(To ask what one operation's trouble does to the rest, give the load an "operation".)"
        << '\n';
    return;
  }
  Rows rows{
      {"What succeeds if", "of its own", "of the rest", "p99 of the rest", "the rest, unguarded"}};
  for (const Spillover& each : answer.spillover) {
    std::string rest = rough_success(each.rest);
    if (each.worst_success < each.rest.success() - notably_worse) {
      rest += fmt::format(" ({}: {})", each.worst, rough_percent(each.worst_success));
    }
    const std::string what = each.trouble == OperationTrouble::slow
                                 ? fmt::format("is {:g} times slower", answer.question.slowdown)
                                 : std::string{trouble_name(each.trouble)};
    rows.push_back({fmt::format("  {} {}", each.operation, what), rough_success(each.own), rest,
                    latency(each.rest, 99), rough_success(each.rest_unguarded)});
  }
  print_columns(rows, out);
  if (answer.left_out > 0 && answer.question.operations.empty()) {
    out << fmt::format("For the {} that do less work, use --operation NAME.\n", answer.left_out);
  }
}

nlohmann::ordered_json span_or_null(std::optional<Duration> span) {
  return span ? nlohmann::ordered_json(engine::in_seconds(*span)) : nullptr;
}

nlohmann::ordered_json success_and_p99(const RequestCounts& counts) {
  return {{"offered", counts.offered},
          {"success", counts.ended() > 0 ? nlohmann::ordered_json(counts.success()) : nullptr},
          {"p99", span_or_null(counts.latency.at({99}))}};
}

}  // namespace

void print_what_if(const WhatIf& answer, std::ostream& out) {
  out << fmt::format(
      "{}: variant {}, seed {}; each change is simulated for {}\nNow {} succeeds, with a p99 of "
      "{}.\n\n",
      answer.scenario, answer.variant, answer.question.seed,
      config::format_duration(answer.measured), rough_success(answer.usual),
      latency(answer.usual, 99));
  print_headroom(answer, out);
  out << '\n';
  print_spillover(answer, out);
}

void print_what_if_json(const WhatIf& answer, std::ostream& out) {
  using Ordered = nlohmann::ordered_json;
  Ordered headroom = Ordered::array();
  for (const Headroom& each : answer.headroom) {
    headroom.push_back({{"load", each.load.empty() ? nullptr : Ordered(each.load)},
                        {"rate", each.rate},
                        {"factor", each.factor},
                        {"at_least", each.at_least},
                        {"p99", span_or_null(each.p99)}});
  }
  Ordered troubles = Ordered::array();
  for (const Spillover& each : answer.spillover) {
    troubles.push_back({{"operation", each.operation},
                        {"trouble", trouble_name(each.trouble)},
                        {"own", success_and_p99(each.own)},
                        {"rest", success_and_p99(each.rest)},
                        {"rest_unguarded", success_and_p99(each.rest_unguarded)}});
  }
  const Ordered all{{"scenario", answer.scenario},
                    {"variant", answer.variant},
                    {"seed", answer.question.seed},
                    {"duration", engine::in_seconds(answer.measured)},
                    {"slowdown", answer.question.slowdown},
                    {"usual", success_and_p99(answer.usual)},
                    {"headroom", headroom},
                    {"troubles", troubles}};
  out << all.dump(2, ' ', false, Ordered::error_handler_t::replace) << '\n';
}

}  // namespace seawall::rehearsal
