// Polls the daemon and shows what it says. The address's fragment names the chosen table.
import { changed, getJson } from "./api.js";
import { showDetail, showNoDetail } from "./detail.js";
import { byId, show, whenChanged } from "./dom.js";
import { addTable, closeEditor } from "./editor.js";
import { counted, timeOfDay } from "./format.js";
import { focusChosen, linkTo, listOnly, showList } from "./list.js";
import { abandonRequests } from "./outcome.js";
import { askForToken, tokenReplaced } from "./token.js";
import { recordTraffic } from "./traffic.js";
import { badge, button } from "./widgets.js";

// A frozen daemon accepts connections and never answers. The page says so soon, and waits on in
// case the daemon is only slow.
const SILENCE_MS = 5_000;
const GIVE_UP_MS = 30_000;

let statuses = null;
let shownName;
let heardAt;
let outages = 0;
let polling;
let timer;
let tokenAskedFor = false;

function chosenName() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

function render() {
  if (!statuses) return;
  const name = chosenName();
  const named = (wanted) => statuses.find((table) => table.name === wanted);
  const status = name ? named(name) : named(shownName) ?? statuses[0];
  shownName = status?.name;
  byId("panes").className = name ? "chosen" : statuses.length ? "" : "empty";
  document.title = name ? `${name} · lookupd` : "lookupd";
  showList(statuses, shownName);
  if (status) showDetail(status);
  else showNoDetail(name ? `There is no table ${name}` : "There are no tables yet");
}

function clearPage() {
  statuses = null;
  recordTraffic([]);
  showList([]);
  listOnly("");
  showNoDetail();
  byId("panes").className = "blank";
}

function goToProblems() {
  const troubled = statuses.filter(({ problems }) => problems.length);
  listOnly("problem");
  shownName = troubled[0]?.name;
  location.hash = troubled.length === 1 ? linkTo(shownName) : "";
  render();
}

const showHealth = whenChanged((tone, text, trouble) => {
  show(byId("health"), tone === "warn"
    ? button(text, goToProblems, { class: "badge warn" }) : badge(tone, text));
  show(byId("trouble"), trouble).hidden = !trouble;
  document.body.classList.toggle("out-of-date", Boolean(trouble));
});

function showAnswers(tables, problems) {
  const byTable = Map.groupBy(problems, ({ table }) => table);
  statuses = tables.map((status) =>
    ({ ...status, problems: byTable.get(status.name) ?? [], outages }));
  heardAt = timeOfDay();
  tokenAskedFor = false;
  recordTraffic(statuses);
  if (problems.length) showHealth("warn", counted(problems.length, "problem"));
  else showHealth("good", "healthy");
  render();
}

function showOutage(message) {
  outages++;
  showHealth("bad", "offline", statuses ? `${message} What is shown is from ${heardAt}.` : message);
}

// What has been entered in the editor outlasts a token that is merely rotated.
async function showLocked() {
  clearPage();
  showHealth("bad", "locked", "This daemon needs a token. Press Token to enter it.");
  if (tokenAskedFor) return;
  tokenAskedFor = true;
  if (!await askForToken("This daemon needs a token.")) closeEditor();
}

async function poll() {
  clearTimeout(timer);
  polling?.abort();
  const own = polling = new AbortController();
  const signal = AbortSignal.any([own.signal, AbortSignal.timeout(GIVE_UP_MS)]);
  timer = setTimeout(showOutage, SILENCE_MS, "The daemon did not answer.");
  try {
    const { tables } = await getJson("v1/tables", { signal });
    const { problems = [] } = await getJson("v1/health", { signal, also: 503 });
    showAnswers(tables, problems);
  } catch (error) {
    if (own.signal.aborted) return;
    if (error.code === "unauthorized") showLocked();
    else showOutage(error.message);
    if (signal.aborted) abandonRequests(byId("detail"));
  }
  clearTimeout(timer);
  // Many tables make a long answer, so they are polled less often.
  if (!document.hidden) timer = setTimeout(poll, 1000 + 5 * (statuses?.length ?? 0));
}

addEventListener("hashchange", () => {
  render();
  scrollTo(0, 0);
  if (chosenName()) document.querySelector("h1")?.focus();
  else focusChosen();
});
document.addEventListener("visibilitychange", poll);
changed.listen(poll);
tokenReplaced.listen(() => {
  tokenAskedFor = true;
  clearPage();
  poll();
});
byId("add-table").addEventListener("click", addTable);
byId("change-token").addEventListener("click", () => {
  closeEditor();
  askForToken("An admin token also reads.");
});
poll();
