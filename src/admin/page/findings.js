// How findings are grouped and shown, at the top of the page and in a card.
import { badge, element } from "./dom.js";
import { count, percent } from "./format.js";

/** From each upstream's name, or null for the process, to its findings. The worst is first. */
export function byUpstream(findings) {
  const groups = new Map();
  for (const finding of findings) {
    groups.set(finding.upstream, [...groups.get(finding.upstream) ?? [], finding]);
  }
  return groups;
}

function subjects(noun, names) {
  return names.length > 0 && element("span", "subject", `${noun}${names.length > 1 ? "s" : ""}`,
    ...names.flatMap((name) => [" ", element("code", "", name)]));
}

export function findingItem(finding) {
  const { severity, summary, evidence, operations, routes, caller, share, upstream } = finding;
  const where = [subjects("operation", operations), subjects("route", routes),
    subjects("caller", caller ? [caller] : [])];
  const item = element("li", `finding ${severity}`,
    badge(severity, severity),
    element("b", "summary", summary),
    share !== null && element("p", "harm", "affects ", element("b", "", percent(share)),
      ` of ${upstream === null ? "all" : "its"} requests, ${count(finding.per_second)}/s`),
    where.some(Boolean) && element("p", "where", ...where),
    element("p", "evidence", evidence.join(" ")));
  item.dataset.cause = finding.cause;
  return item;
}
