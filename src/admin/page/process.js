// The header, and the banners that say that the process is not answering or has restarted.
import { $, element, fill } from "./dom.js";
import { count, duration, percent, plural } from "./format.js";

const CONTROLS = ["breaker_forced", "fault_injected", "held_back", "replica_drained"];

/** The process is the proxy, or a program that uses the library. */
export const processName = (data) => (data?.proxy === false ? data.name : "Seawall");

function showReadiness(tone, text) {
  Object.assign($("#readiness"), { className: `badge ${tone}`, hidden: false });
  fill($("#readiness"), text);
}

export function showProcess(data) {
  $("#silence").hidden = true;
  document.body.classList.remove("stale");
  showReadiness(data.readiness === "ready" ? "notice" : "warning", data.readiness);
  const uptime = duration(Math.round(data.uptime / 1000));
  const facts = [data.name !== "seawall" && data.name, `up ${uptime}`];
  // A program that uses the library has none of these figures.
  if (data.proxy) {
    facts.push(plural(data.connections, "connection"), `${count(data.memory_bytes / 2 ** 20)} MiB`,
      `${percent(data.busy)} busy`);
  }
  fill($("#process"), facts.filter(Boolean).join(" · "));
}

/** `last` is the last answer, and `heardAt` its time. Both are null if there was none. */
export function showSilence(last, heardAt) {
  const words = `${processName(last)} is not answering`;
  showReadiness("critical", "not answering");
  fill($("#process"));
  fill($("#silence"), element("div", "",
    element("h1", "", words),
    element("p", "", "It is down, or cannot be reached from here. ",
      heardAt && `What follows is how things stood at ${heardAt.toLocaleTimeString()}.`)));
  $("#silence").hidden = false;
  document.body.classList.add("stale");
  document.title = words;
}

export function showRestart(before, after) {
  const lasts = (control) => after.findings.some((finding) =>
    finding.upstream === control.upstream && finding.cause === control.cause);
  const cleared = before.findings.filter((each) =>
    CONTROLS.includes(each.cause) && each.severity !== "notice" && !lasts(each));
  const at = new Date(Date.now() - after.uptime).toLocaleTimeString();
  fill($("#restart div"),
    element("h2", "", `${processName(after)} restarted at ${at}`),
    element("p", "", cleared.length > 0 ? "That cleared its counts, and these controls:" :
      "That cleared its counts, and would have cleared any control."),
    element("ul", "", ...cleared.map(({ upstream, summary }) =>
      element("li", "", element("b", "", upstream), `: ${summary}`))));
  $("#restart").hidden = false;
}

$("#restart button").addEventListener("click", () => { $("#restart").hidden = true; });
