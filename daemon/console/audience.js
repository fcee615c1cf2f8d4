// A segment table's segments, and the size and members of an audience made of them.
import { getJson, requestText, tablePath } from "./api.js";
import { element, show } from "./dom.js";
import { downloader } from "./download.js";
import { count, counted } from "./format.js";
import { outcome } from "./outcome.js";
import { badge, card, code, grid, notice, quiet, searchBox } from "./widgets.js";

const MOST_SHOWN = 100;
const ROLES = { "": "–", all: "in all of", any: "in any of", none: "in none of" };

export function audiencePanel({ name }) {
  const path = tablePath(name, "/audience");
  const listing = outcome();
  const total = outcome();
  const roles = new Map();
  let listed = { sizes: new Map() };

  function terms() {
    const byRole = {};
    for (const [segment, role] of roles) (byRole[role] ??= []).push(segment);
    return byRole;
  }

  const download = downloader("Download ids", () => ({
    method: "POST", path, query: { members: true, version: listed.version },
    body: JSON.stringify(terms()), file: `${name}-audience.txt`,
  }));

  // To count without a segment that has gone would give another audience than the one chosen.
  const showTotal = total.follow(async (signal, version, chosen, gone) => {
    download.hidden = true;
    if (!roles.size) return quiet("Give segments a role to count an audience.");
    if (gone.length) {
      return notice("warn", "This audience cannot be counted",
        `The serving version lacks ${gone.join(", ")}. Clear the role to go on without it.`);
    }
    const body = JSON.stringify(chosen);
    const answer = await requestText("POST", path, { query: { version }, body, signal });
    download.hidden = false;
    const described = Object.entries(chosen)
      .map(([role, names]) => `${ROLES[role]}: ${names.join(", ")}`);
    return [element("p", { class: "total" }, counted(JSON.parse(answer).count, "id")),
      quiet(described.join("; "))];
  });

  const recount = () => showTotal(listed.version, terms(),
    [...roles.keys()].filter((segment) => !listed.sizes.has(segment)));

  function segmentRow(segment) {
    function onchange({ target }) {
      if (target.value) roles.set(segment, target.value);
      else roles.delete(segment);
      recount();
    }
    const ids = listed.sizes.get(segment);
    return [code(segment), ids === undefined ? badge("warn", "gone") : count(ids),
      element("select", { "aria-label": `Role of ${segment}`, onchange },
        Object.entries(ROLES).map(([role, label]) =>
          element("option", { value: role, selected: role === roles.get(segment) }, label)))];
  }

  // Those with a role stay in view, whatever the filter says.
  function segmentGrid() {
    const wanted = filter.value.trim().toLowerCase();
    const others = [...listed.sizes.keys()].filter((segment) =>
      !roles.has(segment) && segment.toLowerCase().includes(wanted));
    const shown = [...roles.keys(), ...others.slice(0, MOST_SHOWN)];
    const present = shown.filter((segment) => listed.sizes.has(segment)).length;
    return [
      grid("Segments", ["Segment", "Ids", "Role"], shown.map(segmentRow)),
      quiet(`${count(present)} of ${counted(listed.sizes.size, "segment")}, largest first.`),
    ];
  }

  const filter = searchBox("Filter segments", () => show(listing.node, segmentGrid()));

  const load = listing.follow(async (signal, version) => {
    const sizes = await getJson(tablePath(name, "/segments"), { query: { version }, signal });
    listed = { version, sizes: new Map(Object.entries(sizes).sort((a, b) => b[1] - a[1])) };
    recount();
    return segmentGrid();
  });

  const node = card("audience", "Audience", total.node, download, filter, listing.node);
  node.classList.add("wide");
  return {
    node,
    update(status) {
      load(status.version);
      recount();
    },
  };
}
