// How far a load has come.
import { element } from "./dom.js";
import { count, counted, rough } from "./format.js";
import { quiet } from "./widgets.js";

function share({ bytes, bytes_done, files, files_done }) {
  if (bytes) return bytes_done / bytes;
  return files > 1 ? files_done / files : null;
}

export function progressText({ files, files_done, lines, lines_per_second }) {
  const ofFiles = files > 1 ? `${count(files_done)} of ${count(files)} files, ` : "";
  return `Loading: ${ofFiles}${counted(lines, "line")}, ${rough(lines_per_second)}/s`;
}

export function loadProgress({ progress }) {
  return progress && [
    element("progress", { value: share(progress), "aria-label": "Load progress" }),
    quiet(progressText(progress)),
  ];
}
