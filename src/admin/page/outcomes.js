// What callers got. Each request is in exactly one of these.

export const OUTCOMES = [
  { figure: "goodput", label: "served", tone: "good" },
  { figure: "fallback", label: "by fallback", tone: "main" },
  { figure: "failed", label: "failed", tone: "critical" },
  { figure: "refused", label: "refused", tone: "warning" },
  { figure: "hung_up", label: "hung up", tone: "notice" },
];

export const requestRate = (rates) => OUTCOMES.reduce((all, { figure }) => all + rates[figure], 0);

/** Those that occurred, each with its `share`. */
export const outcomesIn = (rates) => OUTCOMES
  .filter(({ figure }) => rates[figure] > 0)
  .map((outcome) => ({ ...outcome, share: rates[outcome.figure] / requestRate(rates) }));

/** Of all the upstreams, and of the requests that were refused before they reached one. */
export function totalRates({ upstreams, rejected }) {
  const total = {};
  for (const { figure } of OUTCOMES) {
    total[figure] = upstreams.reduce((all, upstream) => all + upstream[figure], 0);
  }
  total.refused += rejected;
  return total;
}
