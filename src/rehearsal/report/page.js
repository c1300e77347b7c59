// Lays out the report: a column for each variant, and a row for each kind of chart.
"use strict";

const figures = JSON.parse(document.getElementById("figures").textContent);
const { runs, duration } = figures;
// Two charts name services, and each may have half of the palette.
const mostLines = palette.length / 2;

// Children that are strings become text, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });
const peak = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
const namesIn = (field) => [...new Set(runs.flatMap((run) => Object.keys(run[field])))];
const valuesOf = (field, name) =>
  runs.flatMap((run) => (Object.hasOwn(run[field], name) ? run[field][name] : []));
const highest = (names, score) => names.sort((a, b) => score(b) - score(a)).slice(0, mostLines);

// A service and the upstream that guards it have one name, and so one colour in every chart.
const serviceColours = new Map();
function colourOfService(name) {
  if (!serviceColours.has(name)) serviceColours.set(name, palette[serviceColours.size]);
  return serviceColours.get(name);
}

function heading() {
  const [tone, summary] = {
    passed: ["good", "Every variant did as expected."],
    failed: ["bad", "A variant did not do as expected."],
    inconclusive: ["unsure", "Inconclusive: this run proves nothing."],
  }[figures.conclusion];
  const kind = figures.seed === null ? "Drill" : `Simulation with seed ${figures.seed}`;
  return element("header", "",
    element("div", "faint",
      ["Seawall", kind, `${number(duration, 1)} s`, figures.scale].filter(Boolean).join(" · ")),
    element("h1", "", figures.name),
    element("p", "", figures.description),
    element("p", `summary ${tone}`, summary));
}

function verdict(run) {
  const tone = { held: "good", inconclusive: "unsure" }[run.verdict] ?? "bad";
  const facts = run.succeeded === null ? [] : [
    ["succeeded", run.succeeded],
    ["goodput", run.goodput],
    ["amplification", `${number(run.amplification, 2)}×`],
    ["recovered", run.recovered],
  ];
  if (run.highestLoad !== null) facts.push(["recovers up to", run.highestLoad]);
  const check = ({ claim, measured, passed, tooFew }) =>
    element("tr", "", element("td", "", claim),
      tooFew ? element("td", "unsure", "too few")
        : element("td", passed ? "good" : "bad", `${measured} ${passed ? "✓" : "✗"}`));
  const fault = ({ what, when, share }) =>
    element("li", "", `${when}: ${what}`,
      share < 1 ? ` (${number(100 * share, 3)}% of attempts)` : "");
  const load = ({ name, succeeded }) =>
    element("tr", "", element("td", "", `${name} succeeded`), element("td", "", succeeded ?? "-"));
  const reasons = ["inconclusive", "aborted"].includes(run.verdict) ? run.reasons : [];
  return element("section", "card",
    element("h2", "", element("span", "", run.name), element("span", tone, run.verdict)),
    element("div", run.asExpected || tone === "unsure" ? "faint" : "bad",
      `expected to ${run.expected}`),
    ...reasons.map((reason) => element("p", tone, reason)),
    element("p", "period faint", figures.period),
    element("dl", "", ...facts.map(([name, value]) =>
      element("div", "", element("dt", "", name), element("dd", "", value)))),
    element("table", "", ...(run.byLoad.length > 1 ? run.byLoad.map(load) : []),
      ...run.checks.map(check)),
    element("ul", "faint", ...run.faults.map(fault)));
}

// `fill` is given a run and a way to get a canvas. It returns a sentence if it has nothing to draw.
function row(title, note, fill) {
  const cards = element("div", "row");
  document.body.append(element("h3", "", title, element("small", "", note)), cards);
  const all = runs.map((run) => element("div", "card", element("h4", "", run.name)));
  cards.append(...all);
  runs.forEach((run, index) => {
    const plot = () => {
      const canvas = element("canvas", "", `${title}, ${run.name}`);
      all[index].append(element("div", "plot", canvas));
      return canvas;
    };
    const result = fill(run, plot);
    if (typeof result === "string") all[index].append(element("p", "faint", result));
  });
}

// Arrivals are random, so a rate over one short slice is mostly noise. A rate is drawn as the mean
// of up to five slices and one second. They are the ones before it, or harm would show too early.
const sliceSeconds = runs[0]?.width ?? 1;
const slicesInMean = Math.max(1, Math.min(5, Math.round(1 / sliceSeconds)));
const meanNote = `each point is the mean of the ${number(slicesInMean * sliceSeconds, 1)} s before it`;
const smoothed = (values) => values.map((_, at) => {
  const last = values.slice(Math.max(0, at + 1 - slicesInMean), at + 1);
  return last.reduce((sum, value) => sum + value) / last.length;
});
for (const lines of runs.flatMap((run) => [run.requests, run.attempts])) {
  for (const name of Object.keys(lines)) lines[name] = smoothed(lines[name]);
}

// The variants share one scale. `styleOf` is given a line's name and its place among `names`.
function lineRow(title, note, field, names, styleOf, y = {}) {
  const suggestedMax = peak(names.flatMap((name) => valuesOf(field, name)));
  row(title, note, (run, plot) => {
    const lines = names.map((label, index) =>
      ({ label, values: run[field][label], ...styleOf(label, index) }));
    return drawLines(plot(), run, duration, lines, { suggestedMin: 0, suggestedMax, ...y });
  });
}

const inTurn = (_, index) => ({ colour: palette[index] });

// What was offered is an area, since any one outcome can be all of it and would lie under its line.
function goodputRow() {
  const names = ["goodput", "offered", "refused", "timed out", "failed"].filter(
    (name, index) => index < 2 || peak(valuesOf("requests", name)) > 0);
  lineRow("Goodput", `requests a second, by when each was due; ${meanNote}; faults are shaded`,
    "requests", names, (name) => ({ colour: colours.get(name), area: name === "offered" }));
}

function successRow() {
  const groups = namesIn("success").filter((name) =>
    valuesOf("success", name).some((percent) => percent !== null));
  if (groups.length > 1) {
    lineRow("Success", "percent of each group", "success", groups, inTurn, { max: 100 });
  }
}

function latencyRow() {
  const all = ["p50", "p99"].flatMap((name) => valuesOf("latency", name)).filter((ms) => ms > 0);
  const power = (round, ms) => 10 ** round(Math.log10(ms));
  const label = (ms) => (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`);
  lineRow("Latency", "of the requests that succeeded, from when each was due", "latency",
    ["p50", "p99"], inTurn, {
      type: "logarithmic",
      min: power(Math.floor, Math.min(1000, ...all)),
      max: power(Math.ceil, Math.max(10, ...all) * 1.01),
      ticks: { callback: (ms) => (Number.isInteger(Math.log10(ms)) ? label(ms) : null) },
    });
}

// Of many services, those whose load rose the most above its median.
function attemptsRow() {
  const rise = (name) => {
    const sorted = valuesOf("attempts", name).sort((a, b) => a - b);
    return sorted.at(-1) - sorted[sorted.length >> 1];
  };
  const all = namesIn("attempts");
  const which = all.length > mostLines ? `; the ${mostLines} of ${all.length} that rose most` : "";
  lineRow("Load on the services", `attempts a second; ${meanNote}${which}`, "attempts",
    highest([...all], rise), (name) => ({ colour: colourOfService(name) }));
}

function guardRows() {
  const unguarded = "No guard in this variant.";
  const guardsOf = (run, names) => names.filter((name) => Object.hasOwn(run.limit, name));
  const all = namesIn("limit");
  const limited = all.filter((name) => peak(valuesOf("limit", name)) > 0);
  const candidates = all.length > mostLines && limited.length > 0 ? limited : [...all];
  const busiest = highest(candidates, (name) => peak(valuesOf("inFlight", name)));
  const which = busiest.length < all.length ? `; ${busiest.length} of ${all.length} upstreams` : "";
  row("Concurrency", `attempts in flight, and dashed, the limit while there is one${which}`,
    (run, plot) => {
      const lines = guardsOf(run, busiest).flatMap((name) => {
        const colour = colourOfService(name);
        const limit = { label: `${name} limit`, values: run.limit[name], colour, dashed: true };
        const flying = { label: name, values: run.inFlight[name], colour };
        return peak(limit.values) > 0 ? [flying, limit] : [flying];
      });
      if (lines.length > 0) return drawLines(plot(), run, duration, lines, { min: 0 });
      return guardsOf(run, all).length ? "No limit was imposed." : unguarded;
    });

  const tripped = (states) => states.filter((state) => state && state !== "closed").length;
  row("Breakers", "those that opened", (run, plot) => {
    const present = guardsOf(run, all);
    const opened = present.filter((name) => tripped(run.breaker[name]) > 0);
    if (opened.length === 0) return present.length ? "Every breaker stayed closed." : unguarded;
    const canvas = plot();
    canvas.parentElement.style.height = `${80 + 24 * opened.length}px`;
    return drawBreakers(canvas, run, duration, opened);
  });
}

document.title = `${figures.name} · Seawall report`;
document.body.append(heading(), element("div", "row", ...runs.map(verdict)));
goodputRow();
successRow();
latencyRow();
attemptsRow();
guardRows();
document.body.dataset.charts = Object.keys(Chart.instances).length;
