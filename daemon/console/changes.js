// The changes between any two versions, a page at a time.
import { diff, KINDS, totalsText } from "./diff.js";
import { element, show } from "./dom.js";
import { members } from "./exact.js";
import { count, counted } from "./format.js";
import { outcome } from "./outcome.js";
import { actions, badge, button, card, chooser, grid, quiet, searchBox, value } from "./widgets.js";

const PAGE = 100;
const MOST_COLUMNS_SHOWN = 20;
// Comparing may read both versions whole, so larger tables wait to be asked.
const MOST_ROWS_UNASKED = 500_000;

// The cells for Before and After. Of whole rows they hold only the columns that differ.
function sides(change, kind, { column, columns }) {
  const texts = [kind !== "added" && change.get("before"),
    kind !== "removed" && change.get("after")];
  if (column) return texts.map((text) => text && value(text));
  const rows = texts.map((text) => (text ? members(text) : new Map()));
  const differing = [...new Set(rows.flatMap((row) => [...row.keys()]))]
    .filter((name) => rows[0].get(name) !== rows[1].get(name));
  const isTheOnly = (name) => columns.length === 1 && name === columns[0];
  const shown = differing.slice(0, MOST_COLUMNS_SHOWN);
  const rest = differing.length - shown.length;
  return rows.map((row, side) => texts[side] && [
    shown.map((name) =>
      element("div", { class: "cell" }, !isTheOnly(name) && element("small", {}, `${name}: `),
        row.has(name) ? value(row.get(name)) : "–")),
    rest && quiet(`and ${counted(rest, "more column")}`),
  ]);
}

function changeRow(change, shape) {
  const kind = JSON.parse(change.get("change"));
  return [badge(kind), value(change.get("key")), ...sides(change, kind, shape)];
}

export function changesPanel({ name, versionsListed, comparisonWanted }) {
  const result = outcome();
  let status;
  let offset = 0;
  // Until a person chooses, the panel follows the table to whatever is newest.
  let isChosen = false;

  const range = element("span", { class: "quiet" });
  const earlier = button("Previous", () => turnTo(Math.max(0, offset - PAGE)));
  const later = button("Next", () => turnTo(offset + PAGE));
  const pager = actions(earlier, later, range);

  const load = result.follow(async (signal, query, columns, isWanted) => {
    if (query.from === query.to || !isWanted) pager.hidden = true;
    if (query.from === query.to) {
      return quiet(to.node.length > 1
        ? "Choose two different versions." : "There is no other version to compare with.");
    }
    if (!isWanted) return actions(button("Compare", () => turnTo(0)));
    const { totals, changes } = await diff(name, { ...query, limit: PAGE }, signal);
    const total = totals[query.change] ?? totals.added + totals.changed + totals.removed;
    pager.hidden = total <= PAGE;
    earlier.disabled = !query.offset;
    later.disabled = query.offset + PAGE >= total;
    show(range, `${count(query.offset + 1)} to ${count(query.offset + changes.length)} of ${
      count(total)}`);
    return [
      element("p", { class: "totals" }, totalsText(totals),
        query.column && ` in ${query.column}`, query.key_contains && " among the keys that match"),
      changes.length && grid("Changes", ["Change", "Key", "Before", "After"],
        changes.map((change) => changeRow(change, { column: query.column, columns }))),
    ];
  });

  function refresh() {
    if (!to.node.length) return;
    load({
      from: from.node.value, to: to.node.value, column: column.node.value, change: kind.node.value,
      key_contains: filter.value.trim(), offset,
    }, status.columns, isChosen || status.rows <= MOST_ROWS_UNASKED);
  }

  function turnTo(first) {
    offset = first;
    isChosen = true;
    refresh();
  }

  const restart = () => turnTo(0);
  const from = chooser("From version", restart);
  const to = chooser("To version", restart);
  const column = chooser("Columns to compare", restart);
  const kind = chooser("Kind of change", restart);
  const filter = searchBox("Filter keys", restart);
  kind.offer([["", "All changes"], ...KINDS.map((one) => [one, `Only ${one}`])]);
  pager.hidden = true;

  const node = card("changes", "Changes",
    actions(element("label", { class: "inline" }, "From", from.node),
      element("label", { class: "inline" }, "to", to.node)),
    actions(filter, kind.node, column.node), result.node, pager);
  node.classList.add("wide");

  versionsListed.listen((options, newestPair) => {
    const isKept = (side) => options.some(([version]) => version === side.node.value);
    isChosen &&= isKept(from) && isKept(to);
    from.offer(options);
    to.offer(options);
    if (!isChosen) [from.node.value, to.node.value, offset] = [...newestPair, 0];
    refresh();
  });

  comparisonWanted.listen((...pair) => {
    [from.node.value, to.node.value] = pair;
    filter.value = kind.node.value = column.node.value = "";
    restart();
    to.node.focus({ preventScroll: true });
    node.scrollIntoView();
  });

  return {
    node,
    update(latest) {
      status = latest;
      column.offer([["", "All columns"], ...status.columns.map((one) => [one, one])]);
      refresh();
    },
  };
}
