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

function headerChoice({ length }, draft, pick) {
  return checkbox("The first row names the columns", !draft.names("header").length, (isHeader) => {
    const names = length === 2
      ? ["key", "value"] : Array.from({ length }, (_, index) => `column${index + 1}`);
    draft.guessAgain("key", "value", "columns");
    pick("header", isHeader ? undefined : names);
  });
}

// An example shows at a glance when a guess has made a key that no caller would ask for.
function keyExample([row], draft) {
  const parts = draft.names("key").map((column) => row?.[column]);
  const [separator = "-"] = draft.names("key_separator");
  return parts.length && parts.every(Boolean) && `A key looks like "${parts.join(separator)}".`;
}

function verdict({ error, table, sample }, draft) {
  if (error) return notice("bad", "It does not load yet", error.message);
  const skipped = skippedRows(table.skipped);
  return notice("good", "It loads", [`${counted(table.rows, "row")} in ${size(table.bytes)}.`,
    skipped && `Skipped: ${skipped}.`, keyExample(sample, draft)].filter(Boolean).join(" "));
}

const hasColumns = ({ columns, key_to_value }) => columns.length > 0 && !key_to_value;
const hasCells = (found) => hasColumns(found) && ["csv", "tsv", "xlsx"].includes(found.format);

// The settings that the preview's controls show in full.
export function settingsIn(found, draft) {
  const needsNames = draft.names("header").length || found.error?.settings.includes("header");
  return [...hasColumns(found) ? ["key", "value", "columns"] : [],
    ...hasCells(found) && !needsNames ? ["header"] : []];
}

// `pick(setting, value)` is called with each choice.
export function preview(found, draft, pick) {
  const { columns, sample, notes } = found;
  return [
    hasCells(found) && headerChoice(columns, draft, pick),
    sample.length &&
      rowsGrid(columns.map(({ name }) => name), sample.map((row) => JSON.stringify(row))),
    hasColumns(found) && [keyChoice(columns, draft, pick), valueChoices(columns, draft, pick)],
    notes.map(quiet), verdict(found, draft),
  ];
}
