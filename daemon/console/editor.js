// The dialog that adds or edits a table. Nothing changes in the daemon until the table loads.
import { change, request, tablePath } from "./api.js";
import { byId, show } from "./dom.js";
import { newDraft, objectOf } from "./draft.js";
import { members, values } from "./exact.js";
import { failure, textOf } from "./http.js";
import { linkTo } from "./list.js";
import { outcome } from "./outcome.js";
import { preview, settingsIn } from "./preview.js";
import { loadSchemas, OWN_FIELDS, settingFields } from "./settings.js";
import { tokens } from "./token.js";

const dialog = byId("editor");
const form = dialog.querySelector("form");
const fields = form.elements;
const previewing = outcome(byId("preview"));
const saving = outcome(byId("saving"));
let draft;
let settings;
let edited; // The {name, etag, isMap} of the table, unless it is a new one.
let loads = false;

const optional = (name, text) => (text.trim() ? [[name, JSON.stringify(text)]] : []);

// The setting that says where the rows come from. A map stays one for as long as it is one object.
function origin() {
  if (fields.from.value === "source") return optional("source", fields.source.value.trim());
  const text = fields.text.value;
  const isMap = edited?.isMap && /^\s*\{.*\}\s*$/s.test(text) && values(text).length === 1;
  return isMap ? [["map", text]] : optional("text", text);
}

// A table that follows another daemon has no source to preview.
const follows = () => draft.settings.has("follow");
const canSave = () => loads || follows();

function showState() {
  for (const fieldset of form.querySelectorAll("fieldset")) {
    fieldset.hidden = fieldset.disabled = fieldset.name !== `from-${fields.from.value}`;
  }
  fields.source.required = !follows();
  show(fields.proceed, !canSave() ? "Preview" : edited ? "Save" : "Add");
  const allowed = tokens().admin?.allow_sources;
  show(byId("allowed"), allowed && (allowed.length ? `It must be under ${allowed.join(" or ")}`
    : "The daemon's config allows none: see allow_sources."));
}

async function inspect(signal) {
  await loadSchemas(signal);
  if (follows()) return settings.update("", []);
  if (!previewing.node.firstChild) show(previewing.node, "Reading the source…");
  try {
    const found = await draft.inspect(origin(), { query: { table: edited?.name }, signal });
    loads = !found.error;
    settings.update(found.error?.message ?? "", settingsIn(found, draft));
    return preview(found, draft, pick);
  } catch (error) {
    if (signal.aborted) throw error;
    loads = false;
    settings.update(error.message, []);
    throw error;
  }
}

// The preview is drawn anew after each choice, and the keyboard must keep its place in it.
async function runPreview() {
  const { activeElement } = document;
  const inUse = previewing.node.contains(activeElement) && activeElement.ariaLabel;
  saving.clear();
  await previewing.run(inspect);
  showState();
  if (!inUse || document.activeElement !== document.body) return;
  [...previewing.node.querySelectorAll("[aria-label]")]
    .find((control) => control.ariaLabel === inUse)?.focus();
}

function pick(name, value) {
  draft.set(name, JSON.stringify(value));
  runPreview();
}

async function define(name, signal) {
  const body = objectOf([...optional("description", fields.description.value), ...origin(),
    ...draft.settings]);
  const headers = edited ? { "If-Match": edited.etag } : { "If-None-Match": "*" };
  try {
    await change("PUT", tablePath(name), { query: { load: true }, headers, body, signal });
  } catch (error) {
    settings.update(error.message);
    if (error.code !== "precondition_failed") throw error;
    if (!edited) throw failure("Not added", `${name} exists already. Choose another name.`);
    const { etag } = await definitionOf(name, signal);
    if (!confirm(`${name} has been changed since you opened it. Overwrite that change?`)) {
      throw failure("Not saved", "To see the other change, press Cancel and then Edit.");
    }
    edited.etag = etag;
    await define(name, signal);
  }
}

async function save(signal) {
  const name = edited?.name ?? fields.table.value.trim();
  show(saving.node, "Loading the table…");
  await define(name, signal);
  closeEditor();
  location.hash = linkTo(name);
}

async function definitionOf(name, signal) {
  const response = await request("GET", tablePath(name, "/definition"), { admin: true, signal });
  return { etag: response.headers.get("ETag"), given: members(await textOf(response)) };
}

function start(table, given) {
  edited = table;
  draft = newDraft(given);
  settings = settingFields(draft, runPreview);
  loads = Boolean(table);
  form.reset();
  previewing.clear();
  saving.clear();
  fields.table.readOnly = Boolean(table);
  show(byId("editor-title"), table ? "Edit the table" : "Add a table");
  show(byId("settings"), settings.node);
}

export function closeEditor() {
  dialog.close();
  start();
}

export function addTable() {
  if (edited) start();
  showState();
  dialog.showModal();
}

export async function editTable(name, signal) {
  const { etag, given } = await definitionOf(name, signal);
  const { description, text, map, source } = Object.fromEntries(given);
  start({ name, etag, isMap: Boolean(map) },
    new Map([...given].filter(([setting]) => !OWN_FIELDS.includes(setting))));
  fields.table.value = name;
  fields.from.value = text ?? map ? "text" : "source";
  fields.description.value = JSON.parse(description ?? '""');
  fields.text.value = map ?? JSON.parse(text ?? '""');
  fields.source.value = JSON.parse(source ?? '""');
  showState();
  dialog.showModal();
  runPreview();
}

form.addEventListener("input", ({ target }) => {
  if (!target.matches("[name=from], fieldset *")) return;
  loads = false;
  previewing.clear();
  saving.clear();
  showState();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!canSave()) runPreview().then(() => settings.node.scrollIntoView({ block: "nearest" }));
  else if (!saving.node.ariaBusy) saving.run(save);
});
fields.cancel.addEventListener("click", closeEditor);
// Escape is easily pressed by mistake, so it keeps what has been entered for a new table.
dialog.addEventListener("cancel", () => {
  previewing.clear();
  saving.clear();
  loads = false;
});
start();
