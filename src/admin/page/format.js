// Figures as a person reads them.

/** Two digits, or as many as come before the point, so that a small rate never reads as 0. */
export const count = (value) => value.toLocaleString("en",
  value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

export const plural = (value, noun) => `${count(value)} ${noun}${count(value) === "1" ? "" : "s"}`;

/** Never 0% for some, nor 100% for less than all. */
export function percent(share) {
  if (share > 0 && share < 0.001) {
    return "<0.1%";
  }
  return share > 0.99 && share < 1 ? ">99%" : `${count(share * 100)}%`;
}

export function duration(seconds) {
  if (seconds < 1) {
    return `${count(seconds * 1000)} ms`;
  }
  if (seconds < 120) {
    return `${count(seconds)} s`;
  }
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}

export const spaced = (name) => name.replaceAll("_", " ");
