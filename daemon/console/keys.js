// Finds the keys in what a person has typed or pasted. Each key is given as JSON text.
import { elements, values } from "./exact.js";

const STRING = /^"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"$/;
const BARE = /^(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false|null)$/i;
const QUOTED = /"(?:[^"\\]|\\.|"")*"|'(?:[^'\\]|\\.|'')*'/.source;
const CELL = new RegExp(`(?:${QUOTED})(?=[\\s,;]|$)|[^\\s,;][^,;\\t\\n]*`, "g");

const isArray = (text) => /^\[.*\]$/s.test(text);
const isObject = (text) => /^\{\s*".*\}$/s.test(text);

// JSON's own types are kept, because a bare number is also found by its value.
function jsonKeys(text) {
  if (STRING.test(text) || BARE.test(text) || isObject(text)) return [text];
  const keys = isArray(text) ? elements(text).flatMap(jsonKeys) : [null];
  return keys.includes(null) ? [null] : keys;
}

// Takes off the quotes of JSON, CSV, SQL or Python.
function unquoted(cell) {
  if (STRING.test(cell)) return JSON.parse(cell);
  const [, quote, inside] = /^(["'])(.*)\1$/s.exec(cell) ?? [];
  return quote ? inside.replaceAll(quote + quote, quote).replaceAll(`\\${quote}`, quote) : cell;
}

// Spaces separate ids, which hold digits, and not the words of a name.
function cells(text) {
  const found = (text.match(CELL) ?? []).map((cell) => cell.trim());
  const words = text.split(/\s+/);
  const areIds = found.length === 1 && words.every((word) => /^[^"']*\d[^"']*$/.test(word));
  return areIds ? words : found.map(unquoted);
}

// The lines of the text, unless it is one JSON array or object that is spread over them.
export function entries(text) {
  const whole = text.trim();
  if ((isArray(whole) || isObject(whole)) && values(whole).length === 1) return [whole];
  return text.split("\n").filter((line) => line.trim());
}

// What an entry stands for if it is no key as it is: a list of keys, or a composite key's cells.
export function keysIn(entry, { key, key_separator }) {
  const text = entry.trim();
  const json = /^[[{]/.test(text) ? values(text).flatMap(jsonKeys) : [null];
  if (json.length && !json.includes(null)) return json;
  const parts = entry.split("\t");
  if (key.length > 1 && parts.length === key.length) {
    return [JSON.stringify(parts.map((part) => unquoted(part.trim())).join(key_separator))];
  }
  const isList = /^[[(].*[,'].*[\])]$/s.test(text);
  const keys = cells(isList ? text.slice(1, -1).trim() : text);
  return (keys.length ? keys : [text]).map((cell) => JSON.stringify(cell));
}
