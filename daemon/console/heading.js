// A table's name and state, what is wrong with it, and what an admin can do about that.
import { change, tablePath } from "./api.js";
import { effectOf, effectView } from "./candidate.js";
import { behindPin } from "./diff.js";
import { element, show, whenChanged } from "./dom.js";
import { editTable } from "./editor.js";
import { timeOfDay } from "./format.js";
import { outcome } from "./outcome.js";
import { actions, badge, button, notice, quiet } from "./widgets.js";

// The problems that a status does not tell of by itself.
const PROBLEM_TITLES = { too_old: "The data is too old", slow_poll: "A poll does not end" };

export function headingPanel({ name, defined_over_http, comparisonWanted }) {
  const result = outcome();
  const act = (label, work, attributes) => button(label, () => result.run(work), attributes);
  const heldEffect = effectView(name);
  const waitingEffect = effectView(name);
  let status;

  async function reload() {
    const { newest, held } = status;
    const after = await change("POST", tablePath(name, "/reload"));
    const isSame = after.newest === newest && after.held === held && !after.error;
    return quiet(`Polled the source at ${timeOfDay()}${isSame ? " and found nothing new" : ""}.`);
  }

  async function accept(held, signal) {
    const effect = await effectOf(name, held, status, signal).catch((error) =>
      (error.passing ? Promise.reject(error) : `Its changes cannot be counted: ${error.message}`));
    const when = `It will serve ${status.pinned ? "once the table is unpinned" : "at once"}.`;
    if (!confirm(`Accept this version of ${name}?\n\n${effect}\n\n${when}`)) return;
    await change("POST", tablePath(name, "/reload"), { query: { force: true, version: held } });
  }

  async function unpin() {
    await change("DELETE", tablePath(name, "/pin"));
  }

  async function drop() {
    if (!confirm(`Drop ${name} and erase all its versions?`)) return;
    await change("DELETE", tablePath(name));
    location.hash = "";
  }

  const review = (candidate) => candidate && status.version &&
    button("Show the changes", () => comparisonWanted.tell(status.version, candidate));

  const noticesOf = ({ error, held, pinned, byPublisher, next, waiting, problems,
    serving }) => [
    error && notice(serving ? "warn" : "bad",
      `${error.code}: ${serving ? "the last good version is serving" : "nothing to serve"}`,
      error.message,
      held && [heldEffect.node, actions(review(held),
        act("Accept…", (signal) => accept(held, signal), { "aria-label": `Accept ${held}` }))]),
    byPublisher && notice("info", "Pinned by the publisher",
      `Version ${pinned} is served until the publisher unpins it.`),
    pinned && !byPublisher && notice("info", next ? "Pinned, and newer data is waiting" : "Pinned",
      `Version ${pinned} is served until it is unpinned.`,
      waitingEffect.node, actions(review(next), act("Unpin", unpin))),
    waiting && !next && notice("info", "Newer data is waiting", waiting),
    problems.map(({ code, message }) =>
      PROBLEM_TITLES[code] && notice("warn", PROBLEM_TITLES[code], message)),
  ];

  const stateBadge = element("span");
  const description = element("p", { id: "description" });
  const notices = element("div", { id: "notices", class: "stack" });
  const showState = whenChanged((text) => show(stateBadge, badge(text)));
  const showDescription = whenChanged((text) => { show(description, text).hidden = !text; });
  const showNotices = whenChanged((state) => show(notices, noticesOf(state)));
  const clearResult = whenChanged(() => show(result.node));

  return {
    node: element("div", { class: "stack wide" },
      element("a", { class: "back", href: "#" }, "← All tables"),
      element("div", { class: "spread heading" },
        actions(element("h1", { tabindex: -1 }, name), stateBadge),
        actions(act("Reload", reload), defined_over_http &&
          [act("Edit", (signal) => editTable(name, signal)), act("Drop", drop)])),
      description, notices, result.node),
    update(latest) {
      status = latest;
      const { error, held, pinned, waiting, problems, version } = status;
      const next = behindPin(status);
      showState(status.state);
      showDescription(status.description);
      showNotices({ error, held, pinned, byPublisher: status.pinned_by_publisher, next, waiting,
        problems, serving: Boolean(version) });
      heldEffect.update(held, status);
      waitingEffect.update(next, status);
      clearResult(version, pinned, held, status.outages);
    },
  };
}
