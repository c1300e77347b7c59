// Draws live/data once a second. Names reach the page only as text nodes.
"use strict";

const SECONDS_SHOWN = 120;
const MOST_ROWS = 12;

const $ = (selector, root = document) => root.querySelector(selector);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const sum = (items, part) => items.reduce((total, item) => total + part(item), 0);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);

function meter(tone, share) {
  const fill = element("i", "");
  fill.style.width = `${Math.min(share, 1) * 100}%`;
  return element("span", `meter ${tone}`, fill);
}

/** Leaves alone what has not changed, so that it can be selected and clicked. */
function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) {
      parent.append(child);
    } else if (old !== child && !old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
  while (parent.children.length > children.length) {
    parent.lastElementChild.remove();
  }
}

// Numbers

const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const plural = (value, noun) => `${count(value)} ${noun}${count(value) === "1" ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${count(share * 100)}%`);

function duration(seconds) {
  if (seconds > 0 && seconds < 0.001) {
    return `${count(seconds * 1e6)} µs`;
  }
  return seconds < 1 ? `${count(seconds * 1000)} ms` : `${count(seconds)} s`;
}

// What is being refused, and why

const CAUSES = {
  failed: "The upstream answers with errors, too late or not at all",
  expired: "Too little of the deadline was left to send them",
  rate_limited: "Over a rate limit",
  never_fits: "Heavier than a rate limit can ever grant",
  missing_key: "The header that a limit goes by is missing",
  bulkhead_full: "A fixed concurrency limit is full",
  shed: "Overloaded",
  throttled: "The upstream says that it is overloaded",
  breaker_open: "The upstream's circuit breaker is open",
  no_endpoint: "There is no replica to try",
  held_back: "An operator admits only a share",
  connection_ceiling: "The proxy has as many connections as it may",
  memory_ceiling: "The proxy is short of memory",
  bad_request: "Malformed, ambiguous or too slow to arrive",
  no_route: "No route matches their host and path",
  loop: "They have passed through too many proxies",
  body_too_large: "The body is too large to keep with its key",
  store_unavailable: "The store of idempotency keys is not answering",
  idempotency_key_missing: "The route requires an Idempotency-Key",
  idempotency_key_invalid: "The Idempotency-Key is malformed",
  idempotency_key_in_flight: "A request with the same key is still under way",
  idempotency_key_reused: "The key was used for a different request",
  idempotency_key_of_other_caller: "The key was first used with other headers or from another address",
  idempotency_outcome_unknown: "Nobody knows what became of the key's first request",
};

const isLimited = (operation) => operation.limit !== null;
const isBroken = (operation) => operation.breaker !== "closed";
const isThrottled = (operation) => operation.throttled;

/** The one operation that passes `test`, or how many do. Empty if none does. */
function operationsThat(upstream, test) {
  const found = upstream?.operations.filter(test) ?? [];
  return found.length > 1 ? plural(found.length, "operation") : found[0]?.name ?? "";
}

function cause(reason, upstream) {
  const limited = operationsThat(upstream, isLimited);
  if (reason === "shed" && limited && upstream.limit && !upstream.operations.every(isLimited)) {
    return `Overloaded by ${limited}, held to ${plural(upstream.limit, "request")} at a time`;
  }
  const broken = operationsThat(upstream, isBroken);
  if (reason === "breaker_open" && broken && upstream.breaker === "closed") {
    return `The breaker is open for ${broken}`;
  }
  if (reason === "shed" && upstream?.limit) {
    return `Overloaded, so it is held to ${plural(upstream.limit, "request")} at a time`;
  }
  if (reason === "breaker_open" && upstream?.breaker_forced && upstream.breaker === "open") {
    return "The breaker has been forced open";
  }
  if (reason === "breaker_open" && upstream?.breaker === "closed") {
    return "The breaker has just closed, and traffic is returning gradually";
  }
  if (reason === "no_endpoint" && upstream?.replicas.length === 0) {
    return "Its DNS name has no address";
  }
  if (reason === "failed" && upstream?.fault_injected) {
    return "A fault is being injected";
  }
  if (reason === "held_back" && upstream?.overrides.admission) {
    return `An operator admits only ${percent(upstream.overrides.admission.share)}`;
  }
  return CAUSES[reason] ?? "";
}

function refusalRow(refusal, data) {
  const upstream = data.upstreams.find((each) => each.name === refusal.upstream);
  const place = upstream ? element("a", "", upstream.name) : element("span", "quiet", "the proxy");
  if (upstream) {
    place.href = `#${anchor(upstream.name)}`;
  }
  const namesakes = upstream?.routes.filter((route) => route.name === refusal.route) ?? [];
  const known = refusal.share !== null;
  const tone = refusal.waived ? "plain" : refusal.reason === "failed" ? "bad" : "warn";
  return element("tr", "",
    element("td", "", place),
    element("td", "", refusal.route, namesakes.length > 1 ? ` on ${refusal.listener}` : ""),
    element("td", "", element("code", "", refusal.reason)),
    element("td", "", refusal.waived ? "Only observed, and let through: " : "",
      cause(refusal.reason, upstream)),
    element("td", "number", count(refusal.per_second)),
    element("td", "number", known ? percent(refusal.share) : ""),
    element("td", "", known ? meter(tone, refusal.share) : ""));
}

/** Over the same seconds as the refusals, so that the figures add up. */
function lately(upstream, figure) {
  const recent = upstream.samples.slice(-3);
  return sum(recent, (sample) => sample[figure] / recent.length);
}

/** In the shape of a refusal, for all of the upstream's routes together. */
function failuresOf(upstream) {
  const failed = lately(upstream, "failed");
  const share = failed / (failed + lately(upstream, "goodput") + lately(upstream, "refused"));
  return { upstream: upstream.name, route: "", reason: "failed", per_second: failed, share };
}

function showSummary(data) {
  const [goodput, failed] = ["goodput", "failed"].map((figure) =>
    sum(data.upstreams, (upstream) => lately(upstream, figure)));
  const refused = sum(data.refusals, (each) => (each.waived ? 0 : each.per_second));
  const all = goodput + failed + refused;

  let headline = failed > 0 ? `${percent(failed / all)} of requests are failing` :
    "Nothing is being refused";
  if (refused > 0) {
    const also = failed > 0 ? `, and ${percent(failed / all)} are failing` : "";
    headline = `Refusing ${percent(refused / all)} of requests${also}`;
  }
  $("#headline").textContent = headline;
  $("#subline").textContent = all === 0 ? "No request has ended in the last 3 seconds." :
    `${plural(all, "request")} a second over the last 3 seconds: ${count(goodput)} served, ` +
    `${count(refused)} refused, ${count(failed)} failed.`;
  const tone = failed > Math.max(refused, all / 100) ? "bad" : "warn";
  $("#summary").className = `card ${refused + failed > 0 ? tone : "good"}`;
  document.title = `${data.name}: ${headline}`;

  const failures = data.upstreams.map(failuresOf).filter((each) => each.per_second > 0);
  const losses = [...data.refusals, ...failures].sort((a, b) => b.per_second - a.per_second);
  const rows = losses.slice(0, MOST_ROWS).map((each) => refusalRow(each, data));
  if (losses.length > MOST_ROWS) {
    const more = `and ${losses.length - MOST_ROWS} more`;
    rows.push(element("tr", "", element("td", "quiet", more)));
  }
  fill($("#refusals tbody"), rows);
  $("#refusals").hidden = rows.length === 0;
}

// Charts

const PANELS = [
  { format: count, stacked: true, least: 1,
    lines: [["goodput", "good"], ["failed", "bad"], ["refused", "warn"]] },
  { format: duration, least: 0.001, lines: [["p50", "main"], ["p99", "tail"]] },
  { format: count, least: 4, lines: [["in_flight", "main"], ["queued", "tail"], ["limit", "ink"]] },
];

/** Shades the seconds in which the breaker was not closed. */
const breakerBands = (card) => ({
  id: "breakerBands",
  beforeDatasetsDraw({ ctx, chartArea: { top, left, height }, scales: { x } }) {
    ctx.save();
    ctx.fillStyle = `${colour("bad")}1c`;
    card.samples.forEach(({ age, breaker }, index) => {
      if (breaker !== "closed") {
        const before = card.samples[index - 1]?.age ?? age + 1;
        const from = Math.round(Math.max(left, x.getPixelForValue(-before)));
        ctx.fillRect(from, top, Math.max(Math.round(x.getPixelForValue(-age)) - from, 0), height);
      }
    });
    ctx.restore();
  },
});

function makeChart(canvas, panel, card) {
  const datasets = panel.lines.map(([figure, tone], index) => ({
    label: figure.replace("_", " "),
    data: [],
    borderColor: colour(tone),
    backgroundColor: `${colour(tone)}${panel.stacked ? "8c" : "ff"}`,
    borderWidth: panel.stacked ? 0 : 1.5,
    borderDash: figure === "limit" ? [4, 3] : [],
    fill: panel.stacked ? (index === 0 ? "origin" : "-1") : false,
    // A line needs two points, so one that stands alone is drawn as a dot.
    pointRadius: ({ dataset: { data }, dataIndex: at }) =>
      (data[at - 1]?.y ?? data[at + 1]?.y ?? null) === null ? 1.5 : 0,
    order: figure === "limit" ? -1 : 0,
  }));
  const ago = (seconds) => (seconds === 0 ? "now" : `${Math.round(-seconds)} s ago`);
  const ticks = { color: colour("quiet"), font: { size: 11 }, maxRotation: 0 };
  return new Chart(canvas, {
    type: "line",
    data: { datasets },
    plugins: [breakerBands(card)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          type: "linear",
          max: 0,
          grid: { display: false, drawBorder: false },
          ticks: { ...ticks, align: "inner", callback: ago },
        },
        y: {
          stacked: panel.stacked,
          min: 0,
          suggestedMax: panel.least,
          grid: { color: colour("line"), drawBorder: false, tickLength: 0 },
          ticks: { ...ticks, maxTicksLimit: 5, padding: 6, callback: panel.format },
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: {
            title: ([item]) => `${ago(item.parsed.x)}, breaker ${item.raw.breaker}`,
            label: (item) => `${item.dataset.label} ${panel.format(item.parsed.y)}`,
          },
        },
      },
    },
  });
}

// Upstreams

const cards = new Map();
const anchor = (name) => `upstream-${encodeURIComponent(name)}`;

function makeCard(name) {
  const root = $("#upstream").content.firstElementChild.cloneNode(true);
  root.id = anchor(name);
  $("h2", root).textContent = name;
  $("#upstreams").append(root);
  const card = { root, samples: [] };
  const canvases = root.querySelectorAll("canvas");
  card.charts = PANELS.map((panel, index) => makeChart(canvases[index], panel, card));
  return card;
}

function dropCard(name) {
  cards.get(name).charts.forEach((chart) => chart.destroy());
  cards.get(name).root.remove();
  cards.delete(name);
}

function badgesOf(upstream) {
  const { breaker, breaker_forced: forced, overrides: { fault, admission } } = upstream;
  const tone = { closed: forced ? "warn" : "plain", half_open: "warn", open: "bad" }[breaker];
  const rising = admission?.step > 0 ?
    `, ${percent(admission.step)} more every ${duration(admission.every_seconds)}` : "";
  const left = fault ? `, ${duration(Math.ceil(fault.expires_in_seconds))} left` : "";
  return [
    badge(tone, `breaker ${forced ? "forced " : ""}${breaker.replace("_", " ")}`),
    upstream.under_pressure && badge("warn", "overloaded"),
    admission && badge("tail", `admitting ${percent(admission.share)}${rising}`),
    upstream.fault_injected && badge("tail", `fault injected${left}`),
    upstream.observe && badge("main", "only observing"),
  ].filter(Boolean);
}

function operationItem(operation) {
  const badges = [
    isLimited(operation) && badge("warn", `limited to ${count(operation.limit)}`),
    isBroken(operation) && badge("bad", `breaker ${operation.breaker.replace("_", " ")}`),
    isThrottled(operation) && badge("warn", "throttled"),
  ].filter(Boolean);
  const causes = [isLimited(operation) && operation.limit_cause, operation.refusal_cause];
  return element("li", "", element("code", "", operation.name), ...badges,
    element("span", "quiet", causes.filter(Boolean).join(" · ")));
}

/** Those that are held back, the most refused first. */
function operationItems(upstream) {
  const held = upstream.operations
    .filter((each) => isLimited(each) || isBroken(each) || isThrottled(each))
    .sort((a, b) => b.refusals - a.refusals);
  const items = held.slice(0, MOST_ROWS).map(operationItem);
  if (held.length > MOST_ROWS) {
    items.push(element("li", "quiet", `and ${held.length - MOST_ROWS} more`));
  }
  return items;
}

function replicaItem(replica, threshold) {
  const suspected = replica.phi !== null && replica.phi >= threshold;
  const tone = replica.drained ? "tail" : replica.available ? "good" : "bad";
  const item = element("li", "", element("span", `key ${tone}`, element("b", "", replica.address)));
  if (!replica.available) {
    item.append(badge(tone, replica.drained ? "drained" : suspected ? "suspected" : "ejected"));
  }
  const facts = [replica.zone, `${count(replica.in_flight)} in flight`].filter(Boolean);
  if (replica.phi !== null) {
    facts.push(`phi ${replica.phi > 99 ? ">99" : replica.phi.toFixed(1)}`);
  }
  item.append(element("span", "quiet", facts.join(" · ")));
  if (replica.phi !== null) {
    const level = replica.phi / threshold;
    item.append(meter(level >= 1 ? "bad" : level >= 0.5 ? "warn" : "good", level));
  }
  return item;
}

function showUpstream(card, upstream, span) {
  card.samples = upstream.samples;
  const latest = upstream.samples.at(-1) ?? {};
  fill($(".badges", card.root), badgesOf(upstream));
  fill($(".operations", card.root), operationItems(upstream));
  fill($(".replicas", card.root),
    upstream.replicas.map((replica) => replicaItem(replica, upstream.phi_threshold)));
  PANELS.forEach((panel, index) => {
    const chart = card.charts[index];
    panel.lines.forEach(([figure], line) => {
      const value = latest[figure] ?? null;
      $(`[data-figure=${figure}] b`, card.root).textContent =
        value === null ? (figure === "limit" ? "none" : "–") : panel.format(value);
      chart.data.datasets[line].data = upstream.samples.map((sample) =>
        ({ x: -sample.age, y: sample[figure], breaker: sample.breaker.replace("_", " ") }));
    });
    chart.options.scales.x.min = -span;
    chart.options.scales.x.ticks.stepSize = span / 3;
    chart.update();
  });
}

function showUpstreams(upstreams) {
  for (const name of cards.keys()) {
    if (!upstreams.some((each) => each.name === name)) {
      dropCard(name);
    }
  }
  // A young proxy's few seconds get the whole width.
  const oldest = Math.max(1, ...upstreams.map((each) => each.samples[0]?.age ?? 0));
  const span = Math.min(Math.ceil(oldest / 30) * 30, SECONDS_SHOWN);
  for (const upstream of upstreams) {
    if (!cards.has(upstream.name)) {
      cards.set(upstream.name, makeCard(upstream.name));
    }
    showUpstream(cards.get(upstream.name), upstream, span);
  }
}

// The proxy

function showProxy(data) {
  $("#proxy").textContent = [
    data.name,
    plural(data.connections, "connection"),
    `${count(data.memory_bytes / 2 ** 20)} MiB`,
    `${Math.round(data.worker_busy_ratio * 100)}% busy`,
  ].join(" · ");
  fill($("#readiness"), [
    data.ready ? badge("good", "ready") : badge("bad", "draining"),
    data.bottleneck && badge("warn", "the proxy itself cannot keep up"),
    !data.last_reload_successful && badge("warn", "the last reload failed"),
  ].filter(Boolean));
}

let heardAt = new Date();

async function fetchData() {
  try {
    const response = await fetch("live/data", { signal: AbortSignal.timeout(5000) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const data = await fetchData();
  setTimeout(refresh, 1000);
  $("#silence").hidden = data !== null;
  if (data === null) {
    $("#silence").textContent =
      `The proxy is not answering. This is how things stood at ${heardAt.toLocaleTimeString()}.`;
    document.title = "Seawall: no answer";
    return;
  }
  heardAt = new Date();
  showProxy(data);
  showSummary(data);
  showUpstreams(data.upstreams);
}

// A chart keeps the colours that it was made with.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => location.reload());
refresh();
