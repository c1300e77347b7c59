// One upstream in one line: its worst finding, and its figures.
import { $, element, fill } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { outcomesIn, requestRate } from "./outcomes.js";

const figure = (value, label) => element("span", "figure", element("b", "", value), " ", label);
const none = () => element("span", "figure none");

function outcomeBar(outcomes) {
  return element("span", "bar", ...outcomes.map(({ tone, share }) => {
    const part = element("i", tone);
    part.style.flexGrow = share.toFixed(2);
    return part;
  }));
}

/** Where fallbacks are all that callers get, "0% served" would read as an outage. */
function answered({ goodput, fallback }, rate) {
  return element("span", "answered",
    (goodput > 0 || fallback === 0) && figure(percent(goodput / rate), "served"),
    fallback > 0 && figure(percent(fallback / rate), "by fallback"));
}

export function showLine(root, upstream, findings) {
  const { name, goodput, p99, in_flight, replicas_up, replicas } = upstream;
  const worst = findings.find(({ severity }) => severity !== "notice");
  const rate = requestRate(upstream);
  root.className = `upstream ${worst?.severity ?? (goodput > 0 ? "good" : "notice")}`;
  fill($("summary", root),
    element("span", "name key", name),
    element("span", "state", worst?.summary ?? (rate > 0 || in_flight > 0 ? "" : "Idle")),
    element("span", "figures",
      figure(count(rate), "req/s"),
      outcomeBar(outcomesIn(upstream)),
      rate > 0 ? answered(upstream, rate) : none(),
      p99 !== null ? figure(duration(p99), "p99") : none(),
      figure(count(in_flight), "in flight"),
      replicas > 0 ? figure(`${replicas_up}/${replicas}`, "replicas up") : none()));
}
