// The list of upstreams, the worst first, and its filter. Each is a line that opens into a card.
import { Card } from "./card.js";
import { $, arrange, element, fill } from "./dom.js";
import { byUpstream } from "./findings.js";
import { plural } from "./format.js";
import { showLine } from "./line.js";
import { isLinkedTo, onLinkFollowed } from "./links.js";

/** With no more upstreams than this, cards start open, and the top has room for all findings. */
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

/** What the filter looks through. */
const wordsOf = (upstream, findings) => [upstream.name, ...findings.flatMap((each) =>
  [each.severity, each.summary, each.caller, ...each.operations, ...each.routes])]
  .join(" ").toLowerCase();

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
  const few = upstreams.length <= FEW_UPSTREAMS;
  for (const upstream of upstreams) {
    if (!rows.has(upstream.name)) {
      rows.set(upstream.name, makeRow(upstream.name, few));
    }
    const row = rows.get(upstream.name);
    const own = groups.get(upstream.name) ?? [];
    showLine(row.root, upstream, own);
    row.card.showFindings(few ? [] : own);
    row.words = wordsOf(upstream, own);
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
