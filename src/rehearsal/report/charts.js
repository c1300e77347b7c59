// Charts over the time of one run, with its faults shaded.
"use strict";

const palette = [
  "#2f7de1", "#e08a1e", "#8a5cd6", "#17a2a8", "#d6549a", "#7f8f2a",
  "#a9714b", "#62b5f0", "#d0b400", "#1d9e5e", "#f08a7a", "#7d8796",
];
const colours = new Map([
  ["offered", "#8b95a540"], ["goodput", "#1d9e5e"], ["refused", "#e08a1e"],
  ["timed out", "#d9463d"], ["failed", "#8a5cd6"],
  ["closed", "#1d9e5e55"], ["half_open", "#e08a1e"], ["open", "#d9463d"],
]);
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

Chart.defaults.color = theme("--faint");
Chart.defaults.borderColor = theme("--rule");
Chart.defaults.font.family = "system-ui, sans-serif";

function shading(faults) {
  return {
    id: "faults",
    beforeDatasetsDraw({ ctx, chartArea, scales }) {
      for (const fault of faults) {
        const left = scales.x.getPixelForValue(fault.from);
        const width = Math.max(2, scales.x.getPixelForValue(fault.until) - left);
        ctx.fillStyle = `rgba(217, 70, 61, ${width > 2 ? 0.04 + 0.08 * fault.share : 0.6})`;
        ctx.fillRect(left, chartArea.top, width, chartArea.height);
      }
    },
  };
}

// Round times, in the units in which the faults are listed.
function timeTicks(duration) {
  const steps = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
  const stepSize = steps.find((step) => duration <= 8 * step);
  const [size, unit] = stepSize >= 3600 ? [3600, "h"] : stepSize >= 120 ? [60, "min"] : [1, "s"];
  const callback = (at) => `${+(at / size).toFixed(1)} ${unit}`;
  return { stepSize, callback, includeBounds: false, maxRotation: 0, autoSkipPadding: 8 };
}

// Every chart gives its y axis the same width, so that moments line up down the page.
function draw(canvas, run, duration, { type, datasets, y, options }) {
  return new Chart(canvas, {
    type,
    data: { datasets },
    plugins: [shading(run.faults)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      scales: {
        x: {
          type: "linear", min: 0, max: duration, grid: { display: false },
          ticks: timeTicks(duration),
        },
        y: { ...y, afterFit: (axis) => { axis.width = 84; } },
      },
      plugins: {
        legend: { position: "bottom", labels: { boxWidth: 14, boxHeight: 6 } },
        tooltip: { callbacks: { title: ([item]) => `${item.parsed.x.toFixed(1)} s` } },
      },
      ...options,
    },
  });
}

// `lines` holds { label, values, colour, dashed, area }. An area lies under every line. A value is
// drawn as a step at the end of its slice, so that nothing shows before it has happened.
function drawLines(canvas, run, duration, lines, y) {
  const endOf = (slice) => Math.min((slice + 1) * run.width, duration);
  const datasets = lines.map(({ label, values, colour, dashed, area }) => ({
    label,
    data: values.map((value, slice) => ({ x: endOf(slice), y: value })),
    stepped: true,
    borderColor: colour,
    backgroundColor: colour,
    fill: area ? "origin" : false,
    order: area ? 1 : 0,
    borderWidth: area ? 0 : 1.6,
    borderDash: dashed ? [4, 3] : [],
    // A value between two gaps has no line to show it.
    pointRadius: ({ dataIndex: at }) => (values[at - 1] == null && values[at + 1] == null ? 1 : 0),
  }));
  const options = { interaction: { mode: "index", intersect: false } };
  return draw(canvas, run, duration, { type: "line", datasets, y, options });
}

// The stretches in which `states` holds `state`. A slice with no reading continues the one before.
function stretches(states, state, width) {
  const found = [];
  let current = null;
  states.forEach((seen, slice) => {
    if ((seen ?? current) === state) {
      if (current !== state) found.push([slice * width, 0]);
      found.at(-1)[1] = (slice + 1) * width;
    }
    current = seen ?? current;
  });
  return found;
}

function drawBreakers(canvas, run, duration, names) {
  const datasets = ["closed", "half_open", "open"].map((state) => ({
    label: state.replace("_", "-"),
    data: names.flatMap((y) => stretches(run.breaker[y], state, run.width).map((x) => ({ x, y }))),
    backgroundColor: colours.get(state),
    grouped: false,
    barThickness: 14,
  }));
  const y = { type: "category", labels: names, grid: { display: false } };
  return draw(canvas, run, duration, { type: "bar", datasets, y, options: { indexAxis: "y" } });
}
