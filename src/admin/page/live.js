// Asks for the overview once a second, and hands it to each part of the page.
import { getOverview } from "./api.js";
import { showAttention } from "./attention.js";
import { followLink, forgetSamples, refreshOpenCards, showOverview } from "./overview.js";
import { showProcess, showRestart, showSilence } from "./process.js";

const REFRESH_MS = 1000;

let last = null;
let heardAt = null;

async function refresh() {
  const data = await getOverview();
  setTimeout(refresh, REFRESH_MS);
  if (data === null) {
    showSilence(last, heardAt);
    return;
  }
  const before = last;
  [last, heardAt] = [data, new Date()];
  if (before && before.run !== data.run) {
    showRestart(before, data);
    forgetSamples();
  }
  showProcess(data);
  showAttention(data);
  showOverview(data);
  await refreshOpenCards();
  if (!before) {
    await followLink();
  }
}

refresh();
