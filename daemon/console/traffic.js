// Lookups a second and hit rate, from the counters in successive statuses, and their charts.
import { element, svg } from "./dom.js";
import { rough } from "./format.js";

const SAMPLES = 60;
const FEWEST_SHOWN = 12;
const HEIGHT = 100;
let histories = new Map();

function extended(history, { lookups, misses }, now) {
  // Counters that went back are those of a restarted daemon or a redefined table.
  if (!history || lookups < history.lookups) return { lookups, misses, at: now, samples: [] };
  if (now - history.at < 500) return history;
  const asked = lookups - history.lookups;
  const sample = {
    rate: asked / ((now - history.at) / 1000),
    hits: asked ? Math.max(0, 1 - (misses - history.misses) / asked) : null,
  };
  return { lookups, misses, at: now, samples: [...history.samples, sample].slice(-SAMPLES) };
}

export function recordTraffic(statuses) {
  const now = performance.now();
  histories = new Map(statuses.map((status) =>
    [status.name, extended(histories.get(status.name), status, now)]));
}

// The newest value is at the right edge. A null is a gap.
function plot(values, top) {
  const width = Math.max(values.length, FEWEST_SHOWN) - 1;
  const runs = [[]];
  values.forEach((value, i) => {
    if (value === null) runs.push([]);
    else runs.at(-1).push([width - (values.length - 1 - i), HEIGHT * (1 - value / top)]);
  });
  const drawn = runs.filter((run) => run.length);
  const line = drawn.map((run) => `M${run[0]}L${run.join("L")}`);
  const area = drawn.map((run, i) => `${line[i]}V${HEIGHT}H${run[0][0]}Z`);
  return svg("svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "area", d: area.join("") }),
    svg("path", { class: "line", d: line.join("") }));
}

function chart(tone, figure, label, values, top) {
  return element("figure", { class: `chart ${tone}` },
    element("figcaption", {}, element("b", {}, figure), ` ${label}`), plot(values, top));
}

export const lookupRate = (name) => histories.get(name)?.samples.at(-1)?.rate ?? 0;

export function trafficCharts(name) {
  const samples = histories.get(name)?.samples ?? [];
  const rates = samples.map((sample) => sample.rate);
  const hits = samples.map((sample) => sample.hits);
  const lastHits = hits.findLast((share) => share !== null);
  const percent = lastHits === undefined ? "–" : `${Math.floor(lastHits * 1000) / 10}%`;
  return element("div", { class: "charts" },
    chart("info", rough(lookupRate(name)), "lookups/s", rates, 1.1 * Math.max(1, ...rates)),
    chart("good", percent, "hit rate", hits, 1));
}
