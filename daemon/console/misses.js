// The keys that callers have missed most. They are the callers' data, so only an admin sees them.
import { getJson, tablePath } from "./api.js";
import { count } from "./format.js";
import { outcome } from "./outcome.js";
import { tokens } from "./token.js";
import { actions, button, card, code, grid, quiet } from "./widgets.js";

const MOST_SHOWN = 50;
// A list that moved at every poll could not be read or copied.
const REFRESH_MS = 10_000;

// A key often misses because of what cannot be seen: a space, a byte order mark, a line's end.
function spelledOut(key) {
  const escape = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  const visible = key.replace(/(?! )[\p{C}\p{Z}]/gu, escape);
  return key && visible === key.trim() ? key : `"${visible}"`;
}

export function missesPanel({ name, keysSuggested }) {
  const result = outcome();
  let noted = { at: -Infinity };

  async function list(options) {
    const { misses } = await getJson(tablePath(name, "/misses"),
      { ...options, admin: true, query: { limit: MOST_SHOWN } });
    if (!misses.length) return quiet("No key has missed of late.");
    const whole = misses.filter(({ truncated }) => !truncated).map(({ key }) => key);
    return [
      grid("Missed keys", ["Key", "Times, about"], misses.map(({ key, truncated, count: times }) =>
        [code(spelledOut(key) + (truncated ? "…" : "")), count(times)])),
      actions(button("Try these keys", () => keysSuggested.tell(whole))),
    ];
  }

  const offer = () => [quiet("The keys that callers miss most are shown to an admin."),
    actions(button("Show missed keys", () => result.run((signal) =>
      list({ signal }).catch((error) => [quiet(error.message), offer().at(-1)]))))];

  const load = result.follow(async (signal, token) => {
    if (!token) return offer();
    return list({ signal, unasked: true })
      .catch((error) => (error.passing ? Promise.reject(error) : offer()));
  });

  return {
    node: card("misses", "Missed keys", result.node),
    update({ misses }) {
      const now = performance.now();
      if (misses !== noted.misses && (!noted.misses || now - noted.at > REFRESH_MS)) {
        noted = { misses, at: now };
      }
      const token = tokens().admin?.token;
      load(token, token && noted.misses);
    },
  };
}
