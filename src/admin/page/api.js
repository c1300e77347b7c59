// Asks the admin listener.

const TIMEOUT_MS = 5000;

/** Null if there is no good answer in time. */
async function get(path) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

export const getOverview = () => get("live/data");

/** With only the samples from after `knownUntil`. */
export const getCard = (name, knownUntil) =>
  get(`live/card?${knownUntil},${encodeURIComponent(name)}`);
