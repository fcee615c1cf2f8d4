// The chosen table. Each panel is {node, update(status)}, and lasts while the table is chosen.
import { audiencePanel } from "./audience.js";
import { changesPanel } from "./changes.js";
import { channel } from "./channel.js";
import { byId, show, whenChanged } from "./dom.js";
import { factsPanel } from "./facts.js";
import { headingPanel } from "./heading.js";
import { missesPanel } from "./misses.js";
import { abandonRequests } from "./outcome.js";
import { samplePanel } from "./sample.js";
import { tryPanel } from "./try.js";
import { versionsPanel } from "./versions.js";
import { card, quiet } from "./widgets.js";

const main = byId("detail");
let panels = [];

function panelsOf(table) {
  const served = [table.hasSegments && audiencePanel, tryPanel, samplePanel, versionsPanel,
    missesPanel, changesPanel];
  const shared = {
    ...table, versionsListed: channel(), comparisonWanted: channel(), keysSuggested: channel(),
  };
  return [headingPanel, factsPanel, ...table.serving ? served : []]
    .filter(Boolean).map((panel) => panel(shared));
}

const arrange = whenChanged((table, absence) => {
  abandonRequests(main);
  panels = table ? panelsOf(table) : [];
  show(main, panels.map((panel) => panel.node), absence && card("absent", absence,
    quiet("Tables come from the config file, or from the Add table button.")));
});

export function showDetail(status) {
  const { name, kind, columns, defined_over_http, version } = status;
  const hasSegments = kind === "segments" && columns.includes("segments");
  arrange({ name, hasSegments, defined_over_http, serving: Boolean(version) });
  for (const panel of panels) panel.update(status);
}

// Shows no table, with the reason if one is given.
export const showNoDetail = (reason) => arrange(null, reason);
