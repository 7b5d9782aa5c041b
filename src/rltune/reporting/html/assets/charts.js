"use strict";
// Draws each figure's template with Plotly, in the page's colours, and keeps its zoom.

const PLOT = { displaylogo: false, responsive: true, showSendToCloud: false };
const DARK = matchMedia("(prefers-color-scheme: dark)");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A report holds Plotly compressed. Its policy allows the script by its hash.
async function unpackPlotly() {
  const packed = document.getElementById("plotly");
  if (!packed) return;
  const text = atob(packed.textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(stream).text();
  packed.replaceWith(script);
}

function theme() {
  const { color, backgroundColor } = getComputedStyle(document.body);
  const clear = "rgba(0,0,0,0)";
  const annotationdefaults = { bgcolor: backgroundColor };
  return { layout: { font: { color }, paper_bgcolor: clear, plot_bgcolor: clear, annotationdefaults } };
}

function draw(figure) {
  const chart = figure.querySelector(".chart");
  const source = figure.querySelector("template").content.textContent;
  const dragged = document.querySelector(".dragcover");
  if (dragged || (chart.source === source && chart.dark === DARK.matches)) return;
  const { data, layout } = JSON.parse(source);
  for (const axis of ["xaxis", "yaxis"]) {
    const shown = chart.layout?.[axis];
    if (shown?.autorange === false) Object.assign(layout[axis], { range: shown.range, autorange: false });
  }
  Object.assign(chart, { source, dark: DARK.matches });
  return Plotly.react(chart, data, { ...layout, template: theme(), uirevision: 1 }, PLOT);
}

async function drawCharts() {
  for (const figure of all("figure")) {
    if (figure.isConnected && draw(figure)) await new Promise((done) => setTimeout(done));
  }
}

// How far each key moves the two ends of the x axis, in its widths.
const MOVES = { "+": [0.25, -0.25], "-": [-0.5, 0.5], ArrowLeft: [-0.25, -0.25], ArrowRight: [0.25, 0.25] };

addEventListener("keydown", (event) => {
  const chart = event.target.matches?.("figure") && event.target.querySelector(".chart");
  if (!chart?.layout || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "0") Plotly.relayout(chart, { "xaxis.autorange": true });
  if (!Object.hasOwn(MOVES, event.key)) return;
  const ends = chart.layout.xaxis.range;
  const range = ends.map((end, side) => end + MOVES[event.key][side] * (ends[1] - ends[0]));
  Plotly.relayout(chart, { "xaxis.range": range });
  event.preventDefault();
});
DARK.addEventListener("change", drawCharts);
