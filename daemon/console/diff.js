// Asks what differs between two versions, and puts it in words.
import { getLines, tablePath } from "./api.js";
import { members } from "./exact.js";
import { count } from "./format.js";

export const KINDS = ["added", "changed", "removed"];

// The version that has passed the guards and would serve but for a pin, if there is one.
export const behindPin = ({ pinned, pinned_by_publisher, newest }) =>
  (pinned && !pinned_by_publisher && newest !== pinned ? newest : null);

// Compares whole rows, unless the query names a column.
export async function diff(name, query, signal) {
  const lines = await getLines(tablePath(name, "/diff"),
    { query: { ...query, whole_rows: !query.column, totals: true }, signal });
  return { totals: JSON.parse(lines.pop()).totals, changes: lines.map(members) };
}

export const totalsText = (totals) =>
  KINDS.map((kind) => `${count(totals[kind])} ${kind}`).join(", ");
