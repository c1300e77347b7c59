// One line for each upstream, the worst first, and the filter. A line opens into a card.
import { byUpstream } from "./attention.js";
import { Card } from "./card.js";
import { $, arrange, element, fill } from "./dom.js";
import { count, duration, percent, plural } from "./format.js";
import { isLinkedTo, onLinkFollowed } from "./links.js";
import { outcomesIn, requestRate } from "./outcomes.js";

/** With no more upstreams than this, their cards start open. */
const FEW_UPSTREAMS = 3;
const RANKS = { critical: 2, warning: 1 };

/** From each upstream's name to { root, card, words }. */
const rows = new Map();

function makeRow(name, open) {
  const card = new Card(name);
  const root = element("details", "upstream", element("summary", ""), card.root);
  root.open = open;
  root.addEventListener("toggle", () => (root.open ? card.refresh() : card.clear()));
  return { root, card, words: "" };
}

function outcomeBar(outcomes) {
  return element("span", "bar", ...outcomes.map(({ tone, share }) => {
    const part = element("i", tone);
    part.style.flexGrow = share.toFixed(2);
    return part;
  }));
}

function showLine(row, upstream, findings) {
  const worst = findings.find(({ severity }) => severity !== "notice");
  const rate = requestRate(upstream);
  const tone = worst?.severity ?? (upstream.goodput > 0 ? "good" : "notice");
  const figure = (value, label) => element("span", "figure", element("b", "", value), " ", label);
  const none = () => element("span", "figure none");
  row.root.className = `upstream ${tone}`;
  fill($("summary", row.root),
    element("span", "name key", upstream.name),
    element("span", "state", worst?.summary ?? (rate > 0 || upstream.in_flight > 0 ? "" : "Idle")),
    element("span", "figures",
      figure(count(rate), "a second"),
      outcomeBar(outcomesIn(upstream)),
      rate > 0 ? figure(percent(upstream.goodput / rate), "served") : none(),
      upstream.p99 !== null ? figure(duration(upstream.p99), "p99") : none(),
      figure(count(upstream.in_flight), "in flight"),
      upstream.replicas > 0 ?
        figure(`${upstream.replicas_up} of ${upstream.replicas}`, "in service") : none()));
  row.words = [upstream.name, ...findings.flatMap((each) =>
    [each.severity, each.summary, each.caller, ...each.operations, ...each.routes])]
    .join(" ").toLowerCase();
}

function applyFilter() {
  const terms = $("#filter").value.toLowerCase().split(" ");
  let shown = 0;
  for (const { root, words } of rows.values()) {
    root.hidden = !terms.every((term) => words.includes(term));
    shown += root.hidden ? 0 : 1;
  }
  fill($("#shown"), shown < rows.size && `${shown} of ${plural(rows.size, "upstream")} shown`);
}

export async function followLink() {
  const row = rows.get([...rows.keys()].find(isLinkedTo));
  if (!row) {
    return;
  }
  if (row.root.hidden) {
    $("#filter").value = "";
    applyFilter();
  }
  row.root.open = true;
  $("summary", row.root).focus({ preventScroll: true });
  await row.card.refresh(); // The page may be too short to scroll until the card has its height.
  row.root.scrollIntoView();
}

export function forgetSamples() {
  rows.forEach(({ card }) => card.clear());
}

export function showOverview({ upstreams, findings }) {
  const groups = byUpstream(findings);
  for (const [name, { card }] of rows) {
    if (!upstreams.some((each) => each.name === name)) {
      card.clear();
      rows.delete(name);
    }
  }
  for (const upstream of upstreams) {
    if (!rows.has(upstream.name)) {
      rows.set(upstream.name, makeRow(upstream.name, upstreams.length <= FEW_UPSTREAMS));
    }
    showLine(rows.get(upstream.name), upstream, groups.get(upstream.name) ?? []);
  }
  // Within a severity the order is the file's, so that lines do not change places each second.
  const rank = ({ name }) => RANKS[groups.get(name)?.[0].severity] ?? 0;
  const worstFirst = [...upstreams].sort((a, b) => rank(b) - rank(a));
  arrange($("#upstreams"), worstFirst.map(({ name }) => rows.get(name).root));
  applyFilter();
}

export const refreshOpenCards = () => Promise.all([...rows.values()]
  .filter(({ root }) => root.open && !root.hidden).map(({ card }) => card.refresh()));

$("#filter").addEventListener("input", applyFilter);
onLinkFollowed(followLink);
