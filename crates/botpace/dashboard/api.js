// Calls to the admin API.

const READ_TIMEOUT_MS = 5000;

/** A refusal by the API, as opposed to a call that got no answer. */
export class Refusal extends Error {}

/**
 * Relative to the page, so that it works under a proxy's prefix. A password in the page's own URL is
 * left out, because `fetch` rejects one.
 *
 * @param {string} path
 * @param {RequestInit} init
 */
async function call(path, init) {
  const response = await fetch(new URL(path, location.origin + location.pathname), init);
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => null);
  throw new Refusal(failure?.error ?? `the server answered with status ${response.status}`);
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @returns {Promise<any>}
 */
export function get(path, query) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  return call(url, { cache: "no-store", signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
}

/**
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
export function post(path, init) {
  return call(path, { method: "POST", ...init });
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Refusal ? error.message : "the server did not answer";
}
