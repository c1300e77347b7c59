// A card's three charts, drawn by Chart.js.
import { element, fill } from "./dom.js";
import { count, duration, spaced } from "./format.js";
import { OUTCOMES } from "./outcomes.js";

export const SECONDS_SHOWN = 120;
/** The width grows in these steps, so that a young process's few seconds can be seen. */
const SECONDS_STEP = 30;

const line = (figure, tone) => ({ figure, label: spaced(figure), tone });
const PANELS = [
  { title: "Requests a second", format: count, least: 1, stacked: true, lines: OUTCOMES },
  { title: "Latency", format: duration, least: 0.001,
    lines: [line("p50", "main"), line("p99", "tail")] },
  { title: "Concurrency", format: count, least: 4,
    lines: [line("in_flight", "main"), line("queued", "tail"), line("limit", "ink")] },
];

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const ago = (seconds) => (seconds === 0 ? "now" : `${Math.round(-seconds)} s ago`);

/** Shades the seconds in which the breaker was not closed. */
const breakerBands = {
  id: "breakerBands",
  beforeDatasetsDraw({ ctx, data, chartArea: { top, left, height }, scales }) {
    const pixel = (seconds) => Math.round(Math.max(left, scales.x.getPixelForValue(seconds)));
    ctx.save();
    ctx.fillStyle = `${colour("critical")}1c`;
    data.datasets[0].data.forEach(({ x, breaker }, index, points) => {
      if (breaker !== "closed") {
        const from = pixel(points[index - 1]?.x ?? x - 1);
        ctx.fillRect(from, top, pixel(x) - from, height);
      }
    });
    ctx.restore();
  },
};

// Colours are functions, so that the next update follows a change between light and dark.
function dataset({ figure, label, tone }, index, { stacked }) {
  return {
    label,
    data: [],
    borderColor: () => colour(tone),
    backgroundColor: () => `${colour(tone)}${stacked ? "8c" : "ff"}`,
    borderWidth: stacked ? 0 : 1.5,
    borderDash: figure === "limit" ? [4, 3] : [],
    fill: stacked ? (index === 0 ? "origin" : "-1") : false,
    // A line needs two points, so one that stands alone is drawn as a dot.
    pointRadius: ({ dataset: { data }, dataIndex: at }) =>
      (data[at - 1]?.y ?? data[at + 1]?.y ?? null) === null ? 1.5 : 0,
    order: figure === "limit" ? -1 : 0,
  };
}

function makeChart(canvas, panel) {
  const ticks = { color: () => colour("quiet"), font: { size: 11 }, maxRotation: 0 };
  return new Chart(canvas, {
    type: "line",
    data: { datasets: panel.lines.map((each, index) => dataset(each, index, panel)) },
    plugins: [breakerBands],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          type: "linear",
          max: 0,
          grid: { display: false, drawBorder: false },
          ticks: { ...ticks, align: "inner", callback: ago },
        },
        y: {
          stacked: panel.stacked,
          min: 0,
          suggestedMax: panel.least,
          grid: { color: () => colour("line"), drawBorder: false, tickLength: 0 },
          ticks: { ...ticks, maxTicksLimit: 5, padding: 6, callback: panel.format },
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: {
            title: ([item]) => `${ago(item.parsed.x)}, breaker ${spaced(item.raw.breaker)}`,
            label: (item) => `${item.dataset.label} ${panel.format(item.parsed.y)}`,
          },
        },
      },
    },
  });
}

function makeFigure(parent, panel) {
  const canvas = element("canvas", "");
  Object.assign(canvas, { role: "img", ariaLabel: panel.title });
  const caption = element("figcaption", "");
  parent.append(element("figure", "", caption, element("div", "plot", canvas)));
  return { panel, caption, chart: makeChart(canvas, panel) };
}

/** Lines after the first are drawn only if they show anything. */
const isDrawn = ({ figure }, index, samples) =>
  index === 0 || samples.some((sample) => sample[figure] > 0);

/** The latest value of each line. */
function showCaption({ panel, caption }, samples) {
  const drawn = panel.lines.filter((each, index) => isDrawn(each, index, samples));
  fill(caption, element("h3", "", panel.title), ...drawn.map(({ figure, label, tone }) => {
    const value = samples.at(-1)?.[figure] ?? null;
    return element("span", `key ${tone}`, `${label} `,
      element("b", "", value === null ? "none" : panel.format(value)));
  }));
}

function showLines({ panel, chart }, samples) {
  const secondsOf = (sample) => (sample.at - samples.at(-1).at) / 1000;
  panel.lines.forEach((each, index) => {
    // An area is filled up from the one below it, so none of those can be left out.
    chart.setDatasetVisibility(index, panel.stacked || isDrawn(each, index, samples));
    chart.data.datasets[index].data = samples.map((sample) =>
      ({ x: secondsOf(sample), y: sample[each.figure], breaker: sample.breaker }));
  });
  const oldest = samples.length > 1 ? -secondsOf(samples[0]) : 1;
  const span = Math.ceil(oldest / SECONDS_STEP) * SECONDS_STEP;
  chart.options.scales.x.min = -span;
  chart.options.scales.x.ticks.stepSize = span / 3;
  chart.update();
}

/** The charts are made when they are first shown. */
export class Charts {
  #parent;
  #figures = null;

  constructor(parent) {
    this.#parent = parent;
  }

  show(samples) {
    this.#figures ??= PANELS.map((panel) => makeFigure(this.#parent, panel));
    for (const figure of this.#figures) {
      showCaption(figure, samples);
      showLines(figure, samples);
    }
  }

  clear() {
    this.#figures?.forEach(({ chart }) => chart.destroy());
    this.#figures = null;
    this.#parent.replaceChildren();
  }
}
