// One upstream in detail: its charts, operations and replicas. It is fetched only while it is open.
import { getCard } from "./api.js";
import { Charts, SECONDS_SHOWN } from "./charts.js";
import { $, badge, element, fill } from "./dom.js";
import { findingItem } from "./findings.js";
import { count, duration, percent, spaced } from "./format.js";

const BREAKER_TONES = { closed: "notice", half_open: "warning", open: "critical" };
const REPLICA_TONES = { healthy: "good", unknown: "notice", drained: "warning" };

const breakerBadge = (state) => badge(BREAKER_TONES[state], `breaker ${spaced(state)}`);
const facts = (...all) => element("span", "quiet", all.filter(Boolean).join(" · "));
const rest = (listed, all) =>
  all > listed.length && element("li", "quiet", `and ${all - listed.length} more`);

function operationItem(operation) {
  const { name, per_second, success, latency, in_flight, limit, breaker, throttled, cause } =
    operation;
  return element("li", "",
    element("code", "", name || "(default)"),
    facts(`${count(per_second)} req/s`,
      success !== null && `${percent(success)} succeeded`,
      latency !== null && `answered in ${duration(latency)}`,
      in_flight > 0 && `${count(in_flight)} in flight`),
    limit !== null && badge("warning", `limited to ${count(limit)}`),
    breaker !== "closed" && breakerBadge(breaker),
    throttled && badge("warning", "throttled"),
    cause && facts(limit !== null ? `last decision: ${cause}` : cause));
}

function replicaItem({ address, zone, state, in_flight, phi }) {
  const tone = REPLICA_TONES[state] ?? "critical";
  return element("li", tone,
    element("span", "key", element("b", "", address)),
    badge(tone, state === "unknown" ? "no recent answer" : state),
    facts(zone, `${count(in_flight)} in flight`, phi !== null && `phi ${phi.toFixed(1)}`));
}

export class Card {
  root = $("#card").content.firstElementChild.cloneNode(true);
  #name;
  #samples = [];
  #charts = new Charts($(".panels", this.root));

  constructor(name) {
    this.#name = name;
  }

  showFindings(findings) {
    fill($(".findings", this.root), ...findings.map(findingItem));
  }

  async refresh() {
    const data = await getCard(this.#name, this.#knownUntil);
    if (data === null) {
      return;
    }
    // Two refreshes may be under way, and bring the same samples.
    this.#samples.push(...data.samples.filter(({ at }) => at > this.#knownUntil));
    this.#samples = this.#samples.filter(({ at }) => this.#knownUntil - at <= SECONDS_SHOWN * 1000);
    this.#charts.show(this.#samples);
    fill($(".badges", this.root),
      breakerBadge(data.breaker), data.observe && badge("main", "only observing"));
    fill($(".operations", this.root),
      ...data.operations.map(operationItem), rest(data.operations, data.all_operations));
    fill($(".replicas", this.root),
      ...data.replicas.map(replicaItem), rest(data.replicas, data.all_replicas));
  }

  /** Frees the charts. The next refresh starts afresh. */
  clear() {
    this.#samples = [];
    this.#charts.clear();
  }

  get #knownUntil() {
    return this.#samples.at(-1)?.at ?? 0;
  }
}
