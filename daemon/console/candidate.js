// What serving a version would do: one that a guard holds back, or one that waits under a pin.
import { diff, totalsText } from "./diff.js";
import { element } from "./dom.js";
import { counted } from "./format.js";
import { outcome } from "./outcome.js";

// Counting may read both versions whole, which for so rare an event is worth some seconds.
const MOST_ROWS_UNASKED = 20_000_000;

export async function effectOf(name, candidate, { version, rows }, signal) {
  const { totals } = await diff(name, { from: version, to: candidate, limit: 0 }, signal);
  const after = rows + totals.added - totals.removed;
  return `Version ${candidate} has ${after ? counted(after, "row") : "no rows at all"}. ` +
    `Against the ${counted(rows, "row")} now served: ${totalsText(totals)}.`;
}

export function effectView(name) {
  const result = outcome();
  const load = result.follow(async (signal, candidate, serving) =>
    candidate && serving.rows <= MOST_ROWS_UNASKED &&
      element("p", { class: "totals" }, await effectOf(name, candidate, serving, signal)));
  return {
    node: result.node,
    update: (candidate, { version, rows }) => load(candidate, candidate && { version, rows }),
  };
}
