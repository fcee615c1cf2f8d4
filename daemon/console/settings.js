// A field for each setting of a draft, made from the config's schema.
import { getJson } from "./api.js";
import { element } from "./dom.js";
import { actions, button, chooser, code } from "./widgets.js";

// The dialog has fields of its own for these.
export const OWN_FIELDS = ["source", "text", "map", "description"];
let schemas = new Map();

export async function loadSchemas(signal) {
  if (schemas.size) return;
  const { properties } = (await getJson("console/schema.json", { signal })).$defs.table;
  schemas = new Map(Object.entries(properties).filter(([name]) => !OWN_FIELDS.includes(name)));
}

// A message puts a setting between backquotes, unless its underscore sets it apart.
const namedIn = (message) => [...message.matchAll(/`(\w+)|(\w+_\w+)/g)]
  .map(([, quoted, bare]) => quoted ?? bare).filter((name) => schemas.has(name));

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// JSON is taken as it is typed. Text needs no quotes, and a list of names needs only commas.
function toJson(typed, { type, $ref }) {
  const json = parsed(typed);
  const isList = $ref?.endsWith("/texts");
  if (typeof json === "string" || (isList && Array.isArray(json))) return typed;
  if (isList) return JSON.stringify(typed.split(",").map((name) => name.trim()));
  return json === undefined || type === "string" ? JSON.stringify(typed) : typed;
}

function toTyped(json, schema) {
  const plain = [parsed(json)].flat().join(", ");
  return !/\p{C}/u.test(plain) && toJson(plain, schema) === json ? plain : json;
}

function control(schema, typed) {
  const usual = String(schema.default ?? "");
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  if (!choices) return element("input", { value: typed, placeholder: usual });
  return element("select", {}, ["", ...choices].map((choice) => element("option",
    { value: choice, selected: choice === typed }, choice || `default${usual && ` (${usual})`}`)));
}

export function settingFields(draft, onchange) {
  const { settings } = draft;
  const fields = new Map();
  let shownElsewhere = [];
  const list = element("div", { class: "stack" });
  const adder = chooser("Add a setting", () => {
    const name = adder.node.value;
    adder.node.value = "";
    if (name) add(name).querySelector("input, select").focus();
  });

  function remove(name) {
    fields.get(name).node.remove();
    fields.delete(name);
  }

  function set(name, typed) {
    draft.set(name, typed && toJson(typed, schemas.get(name) ?? {}));
    fields.get(name).json = settings.get(name);
    onchange();
  }

  function add(name) {
    if (fields.has(name)) return fields.get(name).node;
    const schema = schemas.get(name) ?? {};
    const json = settings.get(name);
    const input = control(schema, json ? toTyped(json, schema) : "");
    input.addEventListener("change", () => set(name, input.value));
    const node = element("div", { class: "setting", "data-name": name },
      element("label", {}, code(name), input),
      button("Remove", () => { set(name, ""); remove(name); }, { "aria-label": `Remove ${name}` }),
      element("small", { class: "quiet" }, schema.description));
    fields.set(name, { node, json });
    return list.appendChild(node);
  }

  // Shows the draft's settings and those that an error's `message` names, but for `others`. A field
  // that agrees with the draft is left alone, because someone may be typing in it.
  function update(message, others = shownElsewhere) {
    shownElsewhere = others;
    for (const [name, { json }] of fields) if (json !== settings.get(name)) remove(name);
    [...settings.keys(), ...namedIn(message)].filter((name) => !others.includes(name)).forEach(add);
    adder.offer([["", "Add a setting…"], ...[...schemas.keys()].sort().map((one) => [one, one])]);
    adder.node.hidden = false;
  }

  adder.node.hidden = true;
  return { node: element("div", { class: "stack" }, list, actions(adder.node)), update };
}
