// The top of the page: what needs attention, in the order that the server ranked it.
import { $, arrange, badge, element, fill } from "./dom.js";
import { count, percent, plural } from "./format.js";
import { linkTo } from "./links.js";
import { outcomesIn, requestRate, totalRates } from "./outcomes.js";

/** More would push the overview far down. The rest are a click away. */
const GROUPS_AT_FIRST = 5;
const PROCESS = "Seawall itself";

let boxes = new Map();
let expanded = false;

/** From each upstream's name, or null for the process, to its findings. The worst is first. */
export function byUpstream(findings) {
  const groups = new Map();
  for (const finding of findings) {
    groups.set(finding.upstream, [...groups.get(finding.upstream) ?? [], finding]);
  }
  return groups;
}

function headline(troubled, upstreams) {
  if (troubled.length <= 1) {
    return `${troubled.length === 0 ? "Nothing" : troubled[0] ?? PROCESS} needs attention`;
  }
  const named = troubled.filter((name) => name !== null);
  const some = named.length === 1 ? named[0] : `${named.length} of ${upstreams.length} upstreams`;
  return `${some}${named.length < troubled.length ? ` and ${PROCESS}` : ""} need attention`;
}

function totals(data) {
  const rates = totalRates(data);
  const shares = outcomesIn(rates).map(({ share, label }) => `${percent(share)} ${label}`);
  return shares.length === 0 ? "No request has ended in the last 5 s." :
    `${plural(requestRate(rates), "request")} a second in the last 5 s: ${shares.join(", ")}.`;
}

function subjects(noun, names) {
  return names.length > 0 && element("span", "subject", `${noun}${names.length > 1 ? "s" : ""}`,
    ...names.flatMap((name) => [" ", element("code", "", name)]));
}

function findingItem(finding) {
  const { severity, summary, evidence, operations, routes, caller, share, upstream } = finding;
  const where = [subjects("operation", operations), subjects("route", routes),
    subjects("caller", caller ? [caller] : [])];
  const item = element("li", `finding ${severity}`,
    badge(severity, severity),
    element("b", "summary", summary),
    share !== null && element("p", "harm", element("b", "", percent(share)),
      ` of ${upstream === null ? "all" : "its"} requests, ${count(finding.per_second)}/s`),
    where.some(Boolean) && element("p", "where", ...where),
    element("p", "evidence", evidence.join(" ")));
  item.dataset.cause = finding.cause;
  return item;
}

function groupBox(name, findings) {
  const box = boxes.get(name) ?? element("section", "group",
    element("h2", "", name === null ? PROCESS : linkTo(name)), element("ul", ""));
  fill($("ul", box), ...findings.map(findingItem));
  return box;
}

function showFirstGroups() {
  const all = [...boxes.values()];
  arrange($("#findings"), expanded ? all : all.slice(0, GROUPS_AT_FIRST));
  $("#more").hidden = all.length <= GROUPS_AT_FIRST;
  fill($("#more"), expanded ? "Show fewer" : `Show ${all.length - GROUPS_AT_FIRST} more`);
}

export function showAttention(data) {
  const groups = [...byUpstream(data.findings)];
  const troubled = groups.filter(([, [worst]]) => worst.severity !== "notice");
  const worst = troubled.length > 0 ? data.findings[0] : null;
  $("#attention").className = `box ${worst?.severity ?? "good"}`;
  fill($("#headline"), headline(troubled.map(([name]) => name), data.upstreams));
  fill($("#totals"), totals(data));
  document.title = worst ? `${worst.upstream ?? PROCESS}: ${worst.summary} · ${data.name}` :
    `Nothing needs attention · ${data.name}`;
  boxes = new Map(groups.map(([name, findings]) => [name, groupBox(name, findings)]));
  showFirstGroups();
}

$("#more").addEventListener("click", () => {
  expanded = !expanded;
  showFirstGroups();
});
