#include "rehearsal/report/report.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "rehearsal/scenario/load.hpp"
#include "rehearsal/scenario/scaling.hpp"
#include "rehearsal/simulator/simulate.hpp"
#include "rehearsal/verdict/print.hpp"
#include "support/browser.hpp"

namespace seawall::rehearsal {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Rehearsal outage() {
  const std::string yaml = R"(
name: outage
duration: 12s
services: {db: {workers: 4, work: 5ms}}
load: {to: db, rate: 200/s, timeout: 1s}
faults: {kind: error, service: db, at: 2s, for: 5s}
hypothesis: {from: 2s, until: 7s, amplification: 0.9}
variants: {bare: {expect: collapse}, guarded: {expect: hold, seawall: g.yaml}}
)";
  const std::string file =
      "listeners: {address: 8080, routes: {upstream: db}}\n"
      "upstreams: {db: {endpoints: [9000], breaker: {window: 1s}}}\n";
  Rehearsal rehearsal{.scenario = parse_scenario(yaml, "s.yaml", {}, {{"g.yaml", file}}),
                      .seed = 7};
  rehearsal.runs = {simulate(rehearsal.scenario, 0, 7), simulate(rehearsal.scenario, 1, 7)};
  return rehearsal;
}

Rehearsal played(const std::string& yaml, double scale = 1) {
  Rehearsal rehearsal{.scenario = scaled(parse_scenario(yaml, "s.yaml"), scale), .seed = 1};
  rehearsal.runs = {simulate(rehearsal.scenario, 0, 1)};
  return rehearsal;
}

/// What a test's expression may use. Charts are numbered down the page.
constexpr auto chart_probes = R"(
const chart = (number) => Object.values(Chart.instances)[number];
const line = (number, label) => chart(number).data.datasets.find((it) => it.label === label);
// The first time at which a chart has a pixel of about that line's colour above its axis, and the
// share of the pixel columns from `from` seconds on that have one.
function painted(number, label, from = 0) {
  const { ctx, chartArea, scales, currentDevicePixelRatio: ratio } = chart(number);
  const colour = line(number, label).borderColor.match(/\w\w/g).map((hex) => parseInt(hex, 16));
  const times = [];
  const left = Math.ceil(scales.x.getPixelForValue(from));
  for (let x = left; x < chartArea.right; ++x) {
    const { data } = ctx.getImageData(x * ratio, 0, 1, (chartArea.bottom - 3) * ratio);
    const matches = (at) => data[at + 3] > 128 &&
      [0, 1, 2].every((part) => Math.abs(data[at + part] - colour[part]) < 20);
    if (data.some((_, at) => at % 4 === 0 && matches(at))) times.push(scales.x.getValueForPixel(x));
  }
  return { first: times[0], share: times.length / (chartArea.right - left) };
}
)";

/// What the page's scripts have put on it. The value of `expression` follows "found=".
test::Page shown(const Rehearsal& rehearsal, const std::string& expression = "0") {
  const std::string path = testing::TempDir() + "seawall-" + std::to_string(getpid()) + ".html";
  write_report(path, rehearsal);
  std::ofstream{path, std::ios::app} << "<script>" << chart_probes
                                     << "document.body.append('found=' + (" << expression
                                     << "));</script>";
  test::Page page = test::browse("file://" + path);
  std::filesystem::remove(path);
  const auto body = page.dom.find("<body");
  page.dom = page.dom.substr(body, page.dom.find('>', body) - body) +
             page.dom.substr(page.dom.rfind("<header>"));
  return page;
}

TEST(Report, ChromiumDrawsTheVariantsSideBySideWithNothingFromOutside) {
  const test::Page page = shown(outage());
  EXPECT_THAT(page.console, IsEmpty());
  // Goodput, latency and load for both variants; concurrency and the breaker for the guarded one.
  EXPECT_THAT(page.dom, HasSubstr(R"(data-charts="8")"));
  EXPECT_THAT(page.dom, HasSubstr("Simulation with seed 7"));
  EXPECT_THAT(page.dom, HasSubstr(R"(<span>bare</span><span class="bad">collapsed</span>)"));
  EXPECT_THAT(page.dom, HasSubstr(R"(<span>guarded</span><span class="good">held</span>)"));
  EXPECT_THAT(page.dom, HasSubstr("<td>amplification at most 0.9x, 2 s to 7 s</td>"));
  EXPECT_THAT(page.dom, HasSubstr("<li>2 s to 7 s: db"));
}

TEST(Report, NamesStayTextAndARunWithNoSamplesIsStillDrawn) {
  Rehearsal rehearsal = outage();
  const std::string markup = "</script><!--<i>\xff";
  Scenario& scenario = rehearsal.scenario;
  scenario.name = scenario.description = scenario.variants[0].name = markup;
  scenario.services[0].name = markup;
  const RunRecording nothing{scenario};
  rehearsal.runs = {{0, nothing, evaluate(scenario, scenario.variants[0], nothing)}};

  const test::Page page = shown(rehearsal);
  EXPECT_THAT(page.console, IsEmpty());
  EXPECT_THAT(page.dom, HasSubstr("<h1>&lt;/script&gt;&lt;!--&lt;i&gt;"));
  EXPECT_THAT(page.dom, Not(HasSubstr("<i>")));
  EXPECT_THAT(page.dom, HasSubstr("Inconclusive"));
  EXPECT_THAT(page.dom, HasSubstr(R"(<td class="unsure">too few</td>)"));
  EXPECT_THAT(page.dom, Not(HasSubstr(R"(class="bad")")));
}

double number_in(const Rehearsal& rehearsal, const std::string& expression) {
  const std::string dom = shown(rehearsal, expression).dom;
  return std::stod(dom.substr(dom.rfind("found=") + 6));
}

// Slices are 20 s long, and the fault begins in the middle of one.
constexpr auto slow_hour = R"(
duration: 1h
services: {db: {work: 5ms}}
load: {to: db, rate: 21/min, timeout: 1s}
faults: {kind: black_hole, service: db, at: 1810s}
steady: off
hypothesis: {success: 99%})";

constexpr auto quick_hang = R"(
duration: 10s
services: {db: {work: 5ms}}
load: {to: db, rate: 500/s, timeout: 1s}
faults: {kind: black_hole, service: db, at: 5s}
hypothesis: {success: 99%})";

TEST(Report, HarmIsNeverDrawnBeforeItsCause) {
  EXPECT_NEAR(number_in(played(slow_hour), "painted(0, 'timed out').first"), 1830, 20);
  EXPECT_NEAR(number_in(played(quick_hang), "painted(0, 'timed out').first"), 5.15, 0.15);
}

TEST(Report, WhatIsOfferedDoesNotHideWhatTimedOutAndTheSmoothingIsStated) {
  const test::Page page = shown(played(quick_hang), "painted(0, 'timed out', 6).share > 0.95");
  EXPECT_THAT(page.dom, HasSubstr("found=true"));
  EXPECT_THAT(page.dom, HasSubstr("each point is the mean of the 0.5 s before it"));
}

TEST(Report, ALowRateIsNotShownAsNoneAndALongRunIsInMinutes) {
  Rehearsal rehearsal = played(slow_hour);
  rehearsal.runs[0].evaluation.goodput = 0.35;
  rehearsal.runs[0].highest_load = 0.004;
  const test::Page page = shown(rehearsal, "chart(0).scales.x.ticks[1].label");
  EXPECT_THAT(page.dom, HasSubstr("found=10 min"));
  EXPECT_THAT(page.dom, HasSubstr("<dt>goodput</dt><dd>0.35/s</dd>"));
  EXPECT_THAT(page.dom, HasSubstr("<dd>0.004/s</dd>"));
}

TEST(Report, ALastSliceThatIsCutShortShowsNoFallInTheRate) {
  const Rehearsal rehearsal = played(R"(
duration: 301s
services: {db: {}}
load: {to: db, rate: 100/s}
hypothesis: {success: 99%})");
  EXPECT_NEAR(number_in(rehearsal, "line(0, 'offered').data.at(-1).y"), 100, 25);
}

TEST(Report, ThePeriodAndTheScaleAreStatedAndFaultsAreInOrder) {
  const Rehearsal rehearsal = played(R"(
duration: 12s
services: {db: {}}
load: {to: db, rate: 100/s}
faults:
  - {kind: reset, service: db, at: 8s, for: 1s}
  - {kind: error, service: db, at: 2s, for: 1s}
hypothesis: {success: 50%})",
                                     3);
  std::ostringstream table;
  print_table(rehearsal, table);
  const std::string dom = shown(rehearsal).dom;
  EXPECT_THAT(dom, HasSubstr("from the first fault on: 2 s to 12 s"));
  for (const std::string& text : {dom, table.str()}) {
    EXPECT_THAT(text, HasSubstr("load and services at 3 times the file's size"));
    EXPECT_THAT(text, testing::ContainsRegex("db answering 503.*db resetting"));
  }
}

TEST(Report, AServiceHasOneColourInEveryChart) {
  // The surge is on one service, and the other has more in flight.
  const Rehearsal rehearsal = played(R"(
duration: 8s
services: {quick: {work: 1ms}, slow: {work: 300ms}}
load: [{name: many, to: quick, rate: 100/s}, {to: slow, rate: 50/s}]
faults: {kind: surge, load: many, factor: 4, at: 3s, for: 2s}
hypothesis: {success: 99%}
variants: {guarded: {seawall: [{upstream: quick}, {upstream: slow}]}})");
  EXPECT_EQ(number_in(rehearsal,
                      "new Set(['quick', 'slow'].flatMap((name) => [2, 3].map((number) => "
                      "name + line(number, name).borderColor))).size + "
                      "10 * (line(2, 'quick').borderColor === line(2, 'slow').borderColor)"),
            2);
}

TEST(Report, ARunInWhichNothingSucceedsIsNeverCalledUnharmedOrRecovered) {
  const auto failing = [](const std::string& errors, const std::string& fault) {
    return played("duration: 20s\nservices: {db: {errors: " + errors + "}, cache: {}}\n" +
                  "load: [{name: reads, to: db, rate: 500/s}]\nsteady: off\n" +
                  "faults: {at: 5s, " + fault + "}\nhypothesis: {recovery: 1s}");
  };
  EXPECT_THAT(shown(failing("96%", "kind: error, service: db")).dom,
              HasSubstr("<dd>no: the fault goes on</dd>"));
  EXPECT_THAT(shown(failing("96%", "kind: delay, delay: 1ms, service: db")).dom,
              testing::ContainsRegex("<dd>no worse, from only [0-9.]+% before</dd>"));
  EXPECT_THAT(render_report(failing("99.9%", "kind: error, service: db")),
              HasSubstr(R"("recovered":"-")"));
}

TEST(Report, RecoveryThatConcernsSomeRequestsNamesThem) {
  const Rehearsal rehearsal = played(R"(
duration: 10s
services: {db: {}, cache: {}}
load: [{name: reads, to: db, rate: 500/s}, {name: hits, to: cache, rate: 50/s}]
faults: {kind: error, service: db, at: 5s}
hypothesis: {load: hits, recovery: 1s})");
  const std::string dom = shown(rehearsal).dom;
  EXPECT_THAT(dom, HasSubstr("<dd>never harmed (hits)</dd>"));
  EXPECT_THAT(dom, HasSubstr("<td>reads succeeded</td><td>0%</td>"));
}

TEST(Report, AFailureIsNeverRoundedAway) {
  Rehearsal rehearsal = outage();
  rehearsal.runs[0].evaluation.requests = {.succeeded = 99'999, .failed = 1};
  EXPECT_THAT(render_report(rehearsal), HasSubstr(R"("succeeded":"99.999%")"));
}

TEST(Report, AFullDiskIsAnError) {
  EXPECT_THROW(write_report("/dev/full", outage()), std::system_error);
}

}  // namespace
}  // namespace seawall::rehearsal
