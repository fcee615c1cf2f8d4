// The first few rows of the serving version, and a download of them all.
import { getLines, tablePath } from "./api.js";
import { downloader } from "./download.js";
import { members } from "./exact.js";
import { outcome } from "./outcome.js";
import { card, chooser, grid, quiet, value } from "./widgets.js";

const ROWS = 8;
const MOST_COLUMNS_IN_A_HALF = 4;
const FORMATS = [
  ["csv", "CSV for a spreadsheet"], ["csv_exact", "CSV for a program"], ["jsonl", "JSON lines"],
];

// `lines` are JSON objects.
export function rowsGrid(columns, lines) {
  return grid("Sample rows", columns, lines.map(members).map((row) =>
    columns.map((column) => row.has(column) && value(row.get(column)))));
}

export function samplePanel({ name }) {
  const path = tablePath(name, "/rows");
  const result = outcome();
  const load = result.follow(async (signal, version, columns) => {
    const lines = await getLines(path, { query: { version, limit: ROWS }, signal });
    return lines.length ? rowsGrid(columns, lines) : quiet("The table has no rows.");
  });

  const format = chooser("Format");
  format.offer(FORMATS);
  const download = downloader("Download all rows", () => ({
    method: "GET", path, query: { format: format.node.value },
    file: `${name}.${format.node.value.replace("_exact", "")}`,
  }), format.node);

  const node = card("sample", "Sample rows", result.node, download);
  return {
    node,
    update(status) {
      const columns = [...status.key, ...status.columns];
      node.classList.toggle("wide", columns.length > MOST_COLUMNS_IN_A_HALF);
      load(status.version, columns);
    },
  };
}
