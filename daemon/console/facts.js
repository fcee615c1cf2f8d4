// A table's figures, charts and settings.
import { element, show, whenChanged } from "./dom.js";
import { age, count, dataAge, duration, size, skippedRows } from "./format.js";
import { loadProgress } from "./progress.js";
import { trafficCharts } from "./traffic.js";
import { code } from "./widgets.js";

function fact(term, description, long) {
  return element("div", { class: long && "long" },
    element("dt", {}, term), element("dd", {}, description));
}

function figures(status) {
  const served = (text) => (status.version ? text : "–");
  return element("dl", { class: "facts large" },
    fact("Rows", served(count(status.rows))),
    fact("Size", served(size(status.bytes))),
    fact("Age of data", dataAge(status)),
    fact("Since last poll", age(status.checked_at)),
    fact("Load time", served(duration(status.load_seconds))),
    fact("Keys looked up", count(status.lookups)),
    status.unreadable_keys > 0 && fact("Unreadable keys", count(status.unreadable_keys)));
}

function settledFacts({ source, selected, version, published, key, key_type, range, value,
  skipped }) {
  return [
    fact("Source", source ? code(source) : "given with the table", true),
    selected && fact("Selected", code(selected)),
    fact("Version", code(version ?? "–")),
    published && fact("Published", code(published)),
    fact(key_type ? `Key (${key_type})` : "Key", code(key.join(", ") || "–")),
    range && fact(`Range (${range.type})`, code([range.from, range.to].filter(Boolean).join(", "))),
    fact("Value", value ? code(value) : "the row"),
    fact("Skipped", skippedRows(skipped) || "nothing"),
  ];
}

export function factsPanel({ name }) {
  const live = element("div", { class: "stack" });
  const settled = element("dl", { class: "facts" });
  const showSettled = whenChanged((facts) => show(settled, settledFacts(facts)));
  return {
    node: element("section", { id: "facts", class: "card wide", "aria-label": "Figures" },
      live, settled),
    update(status) {
      const { source, selected, version, published, key, key_type, range, value, skipped } = status;
      show(live, figures(status), loadProgress(status), version && trafficCharts(name));
      showSettled({ source, selected, version, published, key, key_type, range, value, skipped });
    },
  };
}
