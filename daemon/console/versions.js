// The timeline of versions, with pinning. It tells the other panels which versions there are.
import { change, getJson, tablePath } from "./api.js";
import { behindPin } from "./diff.js";
import { element, show, whenChanged } from "./dom.js";
import { counted, size, utc } from "./format.js";
import { outcome } from "./outcome.js";
import { actions, badge, button, card, code, quiet } from "./widgets.js";

const MOST_VERSIONS = 500;

// Each version once, as [id, label], starting with those that are not served yet.
function options(periods, { held, waiting }) {
  const labels = new Map();
  const note = (version, remark) => version && !labels.has(version) &&
    labels.set(version, `${version.slice(0, 8)}, ${remark}`);
  note(held, "held back");
  note(waiting, "waiting");
  periods.forEach(({ version, served_from }, index) =>
    note(version, index ? utc(served_from) : "serving"));
  return [...labels];
}

// What would happen next or, failing that, what happened last.
function newestPair(periods, { version, held, waiting }) {
  if (held ?? waiting) return [version, held ?? waiting];
  return [periods.find((period) => period.version !== version)?.version ?? version, version];
}

function diskUse(bytes, isCutShort) {
  const lack = " Some were dropped early for lack of room: see the setting history_bytes.";
  return `The versions take ${size(bytes)} on disk.${isCutShort ? lack : ""}`;
}

export function versionsPanel({ name, versionsListed }) {
  const timeline = outcome();
  const pinning = outcome();
  const disk = quiet();

  const pin = (version) => pinning.run(async () => {
    await change("PUT", tablePath(name, "/pin"), { body: JSON.stringify({ version }) });
  });

  function item({ version, served_from, rows }, index, pinned) {
    return element("li", { class: "spread" },
      element("div", {},
        actions(code(version), !index && badge("good", pinned ? "pinned" : "serving")),
        quiet(`${counted(rows, "row")}, from ${utc(served_from)}`)),
      version !== pinned && button("Pin", () => pin(version), { "aria-label": `Pin ${version}` }));
  }

  const load = timeline.follow(async (signal, state) => {
    const query = { limit: MOST_VERSIONS };
    const { versions } = await getJson(tablePath(name, "/versions"), { query, signal });
    versionsListed.tell(options(versions, state), newestPair(versions, state));
    return element("ul", { class: "scroller", "aria-label": "Timeline", tabindex: 0 },
      versions.map((period, index) => item(period, index, state.pinned)));
  });

  const showDiskUse = whenChanged((...use) => show(disk, diskUse(...use)));
  const clearPinning = whenChanged(() => show(pinning.node));
  return {
    node: card("versions", "Versions", timeline.node, pinning.node, disk),
    update(status) {
      const { version, pinned, held, history_from, history_bytes, outages } = status;
      load({ version, pinned, held, waiting: behindPin(status), history_from, history_bytes });
      showDiskUse(history_bytes, status.history_cut_short);
      clearPinning(version, pinned, outages);
    },
  };
}
