// The list of tables. An item lasts as long as its table, so the list keeps its place and focus.
import { byId, element, show, whenChanged } from "./dom.js";
import { count, counted, dataAge, rough, size } from "./format.js";
import { progressText } from "./progress.js";
import { lookupRate, trafficCharts } from "./traffic.js";
import { badge, chooser, quiet } from "./widgets.js";

// A longer list is for finding a table, and drawing its charts at each poll would block the page.
const MOST_WITH_CHARTS = 12;
const TONES = { pinned: "info", problem: "warn", held: "warn", "too old": "warn" };

const list = byId("tables");
const filter = byId("filter");
const state = chooser("State", () => render());
const items = new Map();
let statuses = [];
let chosen;

export const linkTo = (name) => `#${encodeURIComponent(name)}`;

// The words for a table's state, with the one that says most first.
function statesOf({ state: own, held, pinned, problems }) {
  return [held && "held", own !== "ready" && own,
    problems.some(({ code }) => code === "too_old") && "too old", problems.length && "problem",
    pinned && "pinned", own === "ready" && own].filter(Boolean);
}

function isWanted(status) {
  const states = statesOf(status);
  const text = [status.name, status.description, ...states].join(" ").toLowerCase();
  return (!state.node.value || states.includes(state.node.value)) &&
    filter.value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

function summaryOf(status, hasCharts) {
  if (status.progress) return progressText(status.progress);
  if (!status.version) return "Nothing to serve yet";
  const rows = counted(status.rows, "row");
  const age = dataAge(status);
  if (hasCharts) return `${rows} · ${size(status.bytes)} · ${age} old`;
  // An age in seconds would have every item of a long list laid out again at each poll.
  return `${rows} · ${rough(lookupRate(status.name))}/s · ${age.replace(/\d+ s/, "< 2 min")} old`;
}

function newItem(name) {
  const heading = element("div", { class: "spread" });
  const summary = quiet();
  const charts = element("div");
  const link = element("a", { href: linkTo(name) }, heading, summary, charts);
  const showHeading = whenChanged((word, description, isChosen) => {
    show(heading, element("strong", {}, name), badge(TONES[word] ?? word, word));
    link.title = description ? `${name}: ${description}` : name;
    link.ariaCurrent = isChosen ? "page" : null;
  });
  const showSummary = whenChanged((text) => show(summary, text));
  function update(status, hasCharts) {
    showHeading(statesOf(status)[0], status.description, name === chosen);
    showSummary(summaryOf(status, hasCharts));
    show(charts, hasCharts && status.version && trafficCharts(name));
  }
  return { node: element("li", {}, link), link, update };
}

// The names come in order, so the items that stay need not move.
const arrange = whenChanged((names) => {
  const present = new Set(names);
  for (const [name, item] of items) {
    if (!present.has(name) && items.delete(name)) item.node.remove();
  }
  let next = null;
  for (const name of names.toReversed()) {
    if (!items.has(name)) list.insertBefore(items.set(name, newItem(name)).get(name).node, next);
    next = items.get(name).node;
  }
});

// The chosen state stays on offer when no table has it any more.
function offerStates() {
  const tallies = new Map([["problem", 0]]);
  for (const word of statuses.flatMap(statesOf)) tallies.set(word, (tallies.get(word) ?? 0) + 1);
  if (state.node.value) tallies.set(state.node.value, tallies.get(state.node.value) ?? 0);
  state.offer([["", `all (${count(statuses.length)})`],
    ...[...tallies].sort().map(([word, tables]) => [word, `${word} (${count(tables)})`])]);
}

function render() {
  const wanted = new Set(statuses.filter(isWanted));
  for (const status of statuses) {
    const item = items.get(status.name);
    item.node.hidden = !wanted.has(status);
    if (wanted.has(status)) item.update(status, wanted.size <= MOST_WITH_CHARTS);
  }
  byId("no-match").hidden = wanted.size > 0 || !statuses.length;
}

// Scrolls only the list, and only if the item is out of its view.
const reveal = whenChanged((name) => {
  const item = items.get(name)?.node;
  const top = item?.offsetTop - list.scrollTop;
  if (top + item?.offsetHeight <= 0 || top >= list.clientHeight) {
    list.scrollTop += top - list.clientHeight / 2;
  }
});

export function showList(latest, name) {
  statuses = latest;
  chosen = name;
  arrange(statuses.map((status) => status.name));
  offerStates();
  render();
  reveal(name);
}

export function listOnly(word) {
  filter.value = "";
  state.node.value = word;
  render();
}

export const focusChosen = () => items.get(chosen)?.link.focus({ preventScroll: true });

filter.after(state.node);
filter.addEventListener("input", render);
