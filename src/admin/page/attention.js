// The top of the page: what needs attention, in the order that the server ranked it.
import { $, arrange, element, fill } from "./dom.js";
import { byUpstream, findingItem } from "./findings.js";
import { percent, plural } from "./format.js";
import { linkTo } from "./links.js";
import { outcomesIn, requestRate, totalRates } from "./outcomes.js";
import { processName } from "./process.js";

/** More would push the overview far down. The rest are a click away. */
const GROUPS_AT_FIRST = 5;

let boxes = new Map();
let expanded = false;

function headline(troubled, upstreams, itself) {
  if (troubled.length <= 1) {
    return `${troubled.length === 0 ? "Nothing" : troubled[0] ?? itself} needs attention`;
  }
  const named = troubled.filter((name) => name !== null);
  const some = named.length === 1 ? named[0] : `${named.length} of ${upstreams.length} upstreams`;
  return `${some}${named.length < troubled.length ? ` and ${itself}` : ""} need attention`;
}

function totals(data) {
  const rates = totalRates(data);
  const shares = outcomesIn(rates).map(({ share, label }) => `${percent(share)} ${label}`);
  return shares.length === 0 ? "No request has ended in the last 5 s." :
    `${plural(requestRate(rates), "request")} a second in the last 5 s: ${shares.join(", ")}.`;
}

function groupBox(name, findings, itself) {
  const box = boxes.get(name) ?? element("section", "group",
    element("h2", "", name === null ? itself : linkTo(name)), element("ul", ""));
  fill($("ul", box), ...findings.map(findingItem));
  return box;
}

function showFirstGroups() {
  const all = [...boxes.values()];
  arrange($("#findings"), expanded ? all : all.slice(0, GROUPS_AT_FIRST));
  const rest = all.slice(GROUPS_AT_FIRST);
  const critical = rest.filter((box) => $(".critical", box)).length;
  $("#more").hidden = rest.length === 0;
  fill($("#more"), expanded ? "Show fewer" :
    `Show ${rest.length} more${critical > 0 ? `, ${critical} of them critical` : ""}`);
}

export function showAttention(data) {
  const itself = `${processName(data)} itself`;
  const groups = [...byUpstream(data.findings)];
  const troubled = groups.filter(([, [worst]]) => worst.severity !== "notice");
  const worst = troubled.length > 0 ? data.findings[0] : null;
  $("#attention").className = `box ${worst?.severity ?? "good"}`;
  fill($("#headline"), headline(troubled.map(([name]) => name), data.upstreams, itself));
  fill($("#totals"), totals(data));
  document.title = worst ? `${worst.upstream ?? itself}: ${worst.summary} · ${data.name}` :
    `Nothing needs attention · ${data.name}`;
  boxes = new Map(groups.map(([name, findings]) => [name, groupBox(name, findings, itself)]));
  showFirstGroups();
}

$("#more").addEventListener("click", () => {
  expanded = !expanded;
  showFirstGroups();
});
