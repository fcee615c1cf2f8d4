// One request to the daemon. Paths are relative, so the console also works under a proxy's prefix.

// `passing` says that the same request may well work later.
export const failure = (code, message, passing) =>
  Object.assign(new Error(message), { code, passing });

function cutOff() {
  throw failure("unreachable", "The daemon did not answer.", true);
}

export function send(method, path, token, { query, body, headers, signal } = {}) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value || value === 0);
  return fetch(given.length ? `${path}?${new URLSearchParams(given)}` : path, {
    method, body, signal, cache: "no-store",
    headers: { ...headers, ...token && { Authorization: `Bearer ${token}` } },
  }).catch(cutOff);
}

export const textOf = (response) => response.text().catch(cutOff);

export async function refusal(response) {
  const { status } = response;
  try {
    const { code, message } = (await response.json()).error;
    return failure(code, message, status === 401 || status === 408 || status >= 500);
  } catch {
    return failure(`HTTP ${status}`, "The answer is not the daemon's.", true);
  }
}
