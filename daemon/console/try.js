// The box for trying keys in any version, and for a key's history.
import { historyPath, lookupPath, requestText } from "./api.js";
import { element } from "./dom.js";
import { elements, members } from "./exact.js";
import { count, counted, utc } from "./format.js";
import { entries, keysIn } from "./keys.js";
import { outcome } from "./outcome.js";
import { actions, badge, button, card, chooser, code, grid, quiet, value } from "./widgets.js";

const MOST_SHOWN = 500;
const POINT_HINTS = { time: "At: now, or 2026-03-01", number: "At: a number", ip: "At: an address" };
// Asked for as the default, to tell a miss from a value that is null.
const MISS = `miss-${Math.random()}`;
const isFound = ({ key, answer }) => answer && answer !== JSON.stringify(MISS) && key !== "null";
const notFound = () => badge("bad", "not found");

// Gives {key, answer} or {key, refused} for each key. One key that is too long, or an object with
// the wrong members, has the whole batch refused, so that key is found by halving the batch.
async function lookUp(name, keys, options) {
  try {
    const body = `[${keys}]`;
    const answers = elements(await requestText("POST", lookupPath(name), { ...options, body }));
    return keys.map((key, i) => ({ key, answer: answers[i] }));
  } catch (error) {
    const isAboutAKey = error.code === "too_large" ||
      (error.code === "bad_request" && keys.some((key) => key.startsWith("{")));
    if (!isAboutAKey) throw error;
    if (keys.length === 1) return [{ key: keys[0], refused: error.message }];
    return [...await lookUp(name, keys.slice(0, keys.length >> 1), options),
      ...await lookUp(name, keys.slice(keys.length >> 1), options)];
  }
}

// Any text can be a key, so each entry is first asked for as it stands.
async function lookUpText(name, text, shape, options) {
  const typed = entries(text);
  const whole = await lookUp(name, typed.map((entry) => JSON.stringify(entry)), options);
  if (whole.every(isFound)) return whole;
  const keys = whole.flatMap((pair, i) => (isFound(pair) ? [pair.key] : keysIn(typed[i], shape)));
  return lookUp(name, keys, options);
}

// The columns of a row's own key, in a table whose keys match more than themselves.
function ownColumns({ key, key_type, range }) {
  return key_type || range ? [...key, range?.from, range?.to].filter(Boolean) : [];
}

// Adds to each pair that was found the own key of the row that answered, as `own`.
async function addOwnKeys(name, pairs, shape, { query, signal }) {
  const columns = ownColumns(shape);
  const found = pairs.filter(isFound);
  if (!columns.length || !found.length) return;
  const rows = await lookUp(name, found.map((pair) => pair.key),
    { query: { ...query, column: "", columns: columns.join() }, signal });
  rows.forEach(({ answer }, i) => {
    const cells = members(answer.startsWith("[") ? elements(answer)[0] : answer);
    const parts = columns.map((column) => keyText(cells.get(column)));
    const ends = parts.splice(shape.key.length);
    found[i].own = [...parts.length ? [parts.join(shape.key_separator)] : [], ...ends].join("/");
  });
}

function keyText(json, shape) {
  if (json.startsWith('"')) return JSON.parse(json);
  if (!json.startsWith("{")) return json;
  return shape.key.map((column) => keyText(members(json).get(column) ?? ""))
    .join(shape.key_separator);
}

async function keyHistory(name, key, column, signal) {
  const query = { key, column, limit: MOST_SHOWN };
  const answer = members(await requestText("GET", historyPath(name), { query, signal }));
  const rows = elements(answer.get("history")).map(members).map((change) => [
    change.get("found") === "true" ? value(change.get("value")) : notFound(),
    [value(change.get("version")),
      element("small", {}, utc(JSON.parse(change.get("served_from"))))]]);
  return [element("h3", {}, "History of ", code(key)),
    grid("History", ["Answer", "Since"], rows)];
}

export function tryPanel({ name, versionsListed, keysSuggested }) {
  const result = outcome();
  const history = outcome();
  history.node.id = "history";
  result.node.id = "answers";
  let status;
  let asked = { text: "", times: 0 };
  let traced = null;

  function answerRow(pair, shape) {
    const matches = ownColumns(shape).length > 0;
    const row = (answer, ...rest) => [value(pair.key), answer, ...rest.slice(matches ? 0 : 1)];
    if (pair.refused) return row(quiet(pair.refused), null, null);
    if (matches && !isFound(pair)) return row(notFound(), null, null);
    const own = pair.own ?? keyText(pair.key, shape);
    function trace() {
      traced = own;
      refresh();
    }
    return row(isFound(pair) ? value(pair.answer) : notFound(), code(own),
      button("History", trace, { "aria-label": `History of ${own}` }));
  }

  const showAnswers = result.follow(async (signal, { text, at }, version, column, shape) => {
    if (!text.trim()) return null;
    const query = { version, column, at, default: MISS, counted: "false" };
    const pairs = await lookUpText(name, text, shape, { query, signal });
    const missed = pairs.filter((pair) => !isFound(pair));
    const isCut = pairs.length > MOST_SHOWN;
    const shown = isCut ? [...missed, ...pairs.filter(isFound)].slice(0, MOST_SHOWN) : pairs;
    await addOwnKeys(name, shown, shape, { query, signal });
    const headings = ["Key", "Answer", ...ownColumns(shape).length ? ["Matched"] : [], ""];
    return [
      grid("Answers", headings, shown.map((pair) => answerRow(pair, shape))),
      quiet(`Found ${count(pairs.length - missed.length)} of ${counted(pairs.length, "key")} ` +
        `in version ${version}.${isCut ? ` ${MOST_SHOWN} are shown, misses first.` : ""}`),
    ];
  });

  const showHistory = history.follow(async (signal, key, column) =>
    key !== null && keyHistory(name, key, column, signal));

  function refresh() {
    const { key, key_separator, key_type, range } = status;
    showAnswers(asked, version.node.value || status.version, column.node.value,
      { key, key_separator, key_type, range });
    showHistory(traced, column.node.value, status.version, status.history_from);
  }

  function onsubmit(event) {
    event.preventDefault();
    asked = { text: keys.value, at: point.value.trim(), times: asked.times + 1 };
    traced = null;
    refresh();
  }

  const column = chooser("Column", refresh);
  const version = chooser("Version", refresh);
  const point = element("input", { type: "text", spellcheck: "false", "aria-label": "At" });
  const keys = element("textarea", {
    rows: 2, required: true, spellcheck: "false", "aria-label": "Keys",
    placeholder: "A key a line, a basket like 0001, 0002, or JSON. Shift+Enter starts a line.",
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      keys.form.requestSubmit();
    },
  });

  const offerVersions = (options) => version.offer([["", "Serving version"], ...options]);
  offerVersions([]);
  versionsListed.listen(offerVersions);
  keysSuggested.listen((suggested) => {
    keys.value = JSON.stringify(suggested);
    keys.focus();
    keys.form.requestSubmit();
  });

  return {
    node: card("try", "Try keys",
      element("form", { class: "stack", onsubmit }, keys,
        actions(element("button", { class: "primary" }, "Look up"), point, column.node,
          version.node)),
      result.node, history.node),
    update(latest) {
      status = latest;
      point.hidden = !(status.range && status.key.length);
      point.placeholder = POINT_HINTS[status.range?.type] ?? "";
      const others = status.columns.filter((other) => other !== status.value);
      column.offer([["", status.value ?? "Whole row"], ...others.map((other) => [other, other])]);
      refresh();
    },
  };
}
