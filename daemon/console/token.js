// The tokens for reading and for changing, and the dialog that asks for them. A token is kept only
// once the daemon has accepted it, together with what the daemon says of it.
import { channel } from "./channel.js";
import { byId, show } from "./dom.js";
import { failure, refusal, send, textOf } from "./http.js";
import { outcome } from "./outcome.js";

const STORED_AS = "lookupd-tokens";
const dialog = byId("token-dialog");
const form = dialog.querySelector("form");
const fields = form.elements;
const result = outcome(byId("token-outcome"));
let asking = null;

export const tokens = () => JSON.parse(sessionStorage.getItem(STORED_AS)) ?? {};
const keep = (kept) => sessionStorage.setItem(STORED_AS, JSON.stringify(kept));
export const forgetAdminToken = () => keep({ read: tokens().read });

// An admin token for all tables also reads, so that a table which it adds can be seen.
export function tokenFor(admin) {
  const kept = tokens();
  return kept.admin && (admin || !kept.admin.tables) ? kept.admin : kept.read;
}

// Tells that what the former token showed must go.
export const tokenReplaced = channel();

function described({ name, admin, tables }) {
  return `${name ? `The token ${name}` : "The token in use"} ${admin ? "changes" : "reads"} ${
    tables ? `the tables ${tables.join(", ")}` : "all tables"}.`;
}

// Resolves to whether a token was accepted. Requests that ask together share one dialog.
export function askForToken(reason, { admin } = {}) {
  if (asking) return asking.promise;
  asking = { admin, ...Promise.withResolvers() };
  const inUse = [...new Set(Object.values(tokens()).map(described))];
  show(byId("token-reason"), [reason, ...inUse].join(" "));
  fields.forget.hidden = admin || !inUse.length;
  dialog.showModal();
  return asking.promise;
}

function finish(accepted) {
  asking?.resolve(accepted);
  asking = null;
  form.reset();
  result.clear();
  dialog.close();
}

function replace(kept) {
  keep(kept);
  finish(Boolean(kept.read));
  tokenReplaced.tell();
}

async function use(signal) {
  const token = fields.token.value.trim();
  const response = await send("GET", "v1/token", token, { signal });
  if (response.status === 401) throw failure("unauthorized", "That token was not accepted.");
  if (!response.ok) throw await refusal(response);
  const accepted = { ...JSON.parse(await textOf(response)), token };
  if (!asking.admin) return replace({ read: accepted, ...accepted.admin && { admin: accepted } });
  if (!accepted.admin) throw failure("forbidden", "That token only reads.");
  keep({ ...tokens(), admin: accepted });
  return finish(true);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  fields.token.select();
  result.run(use);
});
fields.forget.addEventListener("click", () => replace({}));
fields.cancel.addEventListener("click", () => finish(false));
dialog.addEventListener("cancel", () => finish(false));
