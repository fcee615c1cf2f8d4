// What the daemon has found in a source, and the choice of its columns.
import { element } from "./dom.js";
import { counted, size, skippedRows } from "./format.js";
import { rowsGrid } from "./sample.js";
import { actions, chooser, notice, quiet } from "./widgets.js";

function choice(label, options, chosen, onchange) {
  const { node, offer } = chooser(label, () => onchange(node.value));
  const isKnown = options.some(([option]) => option === chosen);
  offer(isKnown ? options : [...options, [chosen, chosen ? `${chosen} (not found)` : ""]]);
  node.value = chosen;
  return node;
}

function checkbox(label, checked, onchange) {
  return element("label", { class: "inline" }, element("input", {
    type: "checkbox", "aria-label": label, checked,
    onchange: ({ target }) => onchange(target.checked),
  }), label);
}

const line = (title, ...controls) => actions(element("span", { class: "title" }, title), controls);

// There is a list for each part of the key, and one more to add a part with.
function keyChoice(columns, draft, pick) {
  const key = draft.names("key");
  const options = columns.map(({ name, unique }) => [name, unique ? `${name} (unique)` : name]);
  function pickPart(index, name) {
    const parts = [...new Set(key.toSpliced(index, 1, name))].filter(Boolean);
    if (draft.names("value").includes(name)) draft.guessAgain("value");
    pick("key", parts.length > 1 ? parts : parts[0]);
  }
  return line("Key", [...key, ""].map((part, index) => choice(
    index ? `Key column ${index + 1}` : "Key column",
    index ? [["", part ? "leave out" : "and…"], ...options] : options,
    part, (name) => pickPart(index, name))));
}

function valueChoices(columns, draft, pick) {
  const key = draft.names("key");
  const others = columns.map(({ name }) => name).filter((name) => !key.includes(name));
  const [value = ""] = draft.names("value");
  const kept = draft.settings.has("columns") ? draft.names("columns") : others;
  function keep(name, isKept) {
    const now = isKept ? [...kept, name] : kept.filter((other) => other !== name);
    pick("columns", others.every((other) => now.includes(other)) ? undefined : now);
  }
  const optional = others.filter((name) => name !== value);
  return [
    line("A lookup gives", choice("Value column",
      [["", "the whole row"], ...others.map((name) => [name, name])], value,
      (name) => pick("value", name || undefined))),
    optional.length && line("Keep", optional.map((name) =>
      checkbox(name, kept.includes(name), (isKept) => keep(name, isKept)))),
  ];
}

// An empty `header` tells the daemon not to guess that the first row is data.
function headerChoice({ length }, draft, pick) {
  return checkbox("The first row names the columns", !draft.names("header").length, (isHeader) => {
    const names = length === 2
      ? ["key", "value"] : Array.from({ length }, (_, index) => `column${index + 1}`);
    draft.guessAgain("key", "value", "columns");
    pick("header", isHeader ? [] : names);
  });
}

function verdict({ error, table }) {
  if (error) return notice("bad", "It does not load yet", error.message);
  const skipped = skippedRows(table.skipped);
  return notice("good", "It loads", `${counted(table.rows, "row")} in ${size(table.bytes)}.${
    skipped && ` Skipped: ${skipped}.`}`);
}

// The settings that the preview has controls for.
export function settingsIn({ columns, key_to_value }, draft) {
  if (!columns.length || key_to_value) return [];
  return ["key", "value", "columns", ...draft.names("header").length ? [] : ["header"]];
}

// `pick(setting, value)` is called with each choice.
export function preview(found, draft, pick) {
  const { columns, sample, delimiter, format, notes } = found;
  return [
    (delimiter || format === "xlsx") && columns.length && headerChoice(columns, draft, pick),
    sample.length &&
      rowsGrid(columns.map(({ name }) => name), sample.map((row) => JSON.stringify(row))),
    settingsIn(found, draft).length &&
      [keyChoice(columns, draft, pick), valueChoices(columns, draft, pick)],
    notes.map(quiet), verdict(found),
  ];
}
