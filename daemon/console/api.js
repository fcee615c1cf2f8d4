// Requests to the daemon, each with the token that it needs.
import { channel } from "./channel.js";
import { refusal, send, textOf } from "./http.js";
import { askForToken, forgetAdminToken, tokenFor } from "./token.js";

export const tablePath = (name, rest = "") => `v1/tables/${encodeURIComponent(name)}${rest}`;
export const lookupPath = (name) => `v1/lookup/${encodeURIComponent(name)}`;
export const historyPath = (name) => `v1/history/${encodeURIComponent(name)}`;

// Resolves to a response that is a success, or has the status `also`. A request for an `admin`
// asks for a token where another might help, unless it runs `unasked`.
export async function request(method, path, { admin, unasked, also, ...options } = {}) {
  for (;;) {
    const used = tokenFor(admin);
    const response = await send(method, path, used?.token, options);
    if (response.ok || response.status === also) return response;
    const error = await refusal(response);
    if (response.status === 401 && used?.admin) forgetAdminToken();
    if (tokenFor(admin)?.token !== used?.token) continue;
    // To a token for some tables, the others do not exist.
    const wantsToken = response.headers.has("WWW-Authenticate") ||
      (used?.tables && error.code === "table_not_found");
    if (!admin || unasked || !wantsToken) throw error;
    if (!await askForToken("This needs an admin token.", { admin })) throw error;
  }
}

export const requestText = async (...what) => textOf(await request(...what));
export const getJson = async (path, options) => JSON.parse(await requestText("GET", path, options));

export async function getLines(path, options) {
  return (await requestText("GET", path, options)).split("\n").filter(Boolean);
}

// Tells that the console has changed something in the daemon.
export const changed = channel();

export async function change(method, path, options) {
  const answer = JSON.parse(await requestText(method, path, { ...options, admin: true }));
  changed.tell();
  return answer;
}
