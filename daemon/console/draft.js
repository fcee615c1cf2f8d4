// A table's settings while they are being chosen. Each is held as JSON text, so that what is sent
// back is spelled as it was read.
import { requestText } from "./api.js";
import { members } from "./exact.js";

// A table loads without these, and they change its answers. So a guess at them can be declined, and
// none is made for a table that exists.
const NEEDLESS = ["value", "key_type"];

export const objectOf = (settings) =>
  `{${[...settings].map(([name, json]) => `${JSON.stringify(name)}:${json}`)}}`;

// Spreadsheets copy with tabs, however many commas the cells hold.
function delimiterToInsistOn({ settings, delimiter }, given) {
  const hasTabs = /^[^[{\s][^\n]*\t/.test(JSON.parse(given.get("text") ?? '""').trimStart());
  return hasTabs && delimiter !== "\t" && !settings.delimiter && !settings.format && "\t";
}

// A repeated key is for a person to decide on, and a first guess may avoid it: by collecting the
// rows, or by taking the second of two pasted columns for the key.
function keyToInsistOn({ settings, columns, key_to_value }, given) {
  if (given.has("key") || key_to_value) return undefined;
  if (given.has("text") && columns.length === 2 && !columns[0].unique) return columns[0].name;
  return settings.on_duplicate && !given.has("on_duplicate") ? settings.key : undefined;
}

export function newDraft(settings = new Map()) {
  const guessed = new Set();
  const declined = new Set(settings.has("key") || settings.has("range") ? NEEDLESS : []);

  // Without `json` the setting is left out. Only an empty `header` keeps one from being guessed.
  function set(name, json) {
    guessed.delete(name);
    if (json || name === "header") settings.set(name, json || "[]");
    else if (settings.delete(name) && NEEDLESS.includes(name)) declined.add(name);
  }

  function guessAgain(...names) {
    for (const name of names) {
      settings.delete(name);
      declined.delete(name);
    }
  }

  // Has the daemon read the `origin` with what a person has chosen, and takes its guesses for the
  // rest. Resolves to its findings.
  async function inspect(origin, options) {
    const given = new Map([...origin, ...[...settings].filter(([name]) => !guessed.has(name))]);
    const asked = new Map(given);
    const ask = () =>
      requestText("POST", "v1/inspect", { ...options, admin: true, body: objectOf(asked) });
    let answer = await ask();
    for (const [name, insistOn] of [["delimiter", delimiterToInsistOn], ["key", keyToInsistOn]]) {
      const value = insistOn(JSON.parse(answer), given);
      if (!value) continue;
      asked.set(name, JSON.stringify(value));
      answer = await ask();
    }

    guessAgain(...guessed);
    guessed.clear();
    for (const [name, json] of members(members(answer).get("settings"))) {
      if (given.has(name) || declined.has(name)) continue;
      settings.set(name, json);
      guessed.add(name);
    }
    return JSON.parse(answer);
  }

  const names = (name) => [JSON.parse(settings.get(name) ?? "[]")].flat();
  return { settings, names, set, guessAgain, inspect };
}
