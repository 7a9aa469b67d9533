// Calls to the admin API.

import { withQuery } from "./address.js";
import { parseJson } from "./json.js";

/** @import { Query } from "./address.js" */

const READ_TIMEOUT_MS = 5000;

/** An error that the API or a form's own check has named, as opposed to a call with no answer. */
export class KnownError extends Error {
  /**
   * @param {string} message
   * @param {{ status?: number, field?: string }} [details] `field` names the one that is at fault.
   */
  constructor(message, { status, field } = {}) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

class NoAnswer extends Error {}

/**
 * Relative to the page, so that it works under a proxy's prefix. A password in the page's own URL is
 * left out, because `fetch` rejects one.
 *
 * @param {string} path
 * @param {RequestInit} init
 */
async function call(path, init) {
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, init).catch(() => null);
  const json = await response
    ?.text()
    .then(parseJson)
    .catch(() => null);
  if (response?.ok && json) return json;
  // An error without botpace's own words is a proxy's, and the request may have got through.
  if (!response || !json?.error) throw new NoAnswer("botpace did not answer");
  throw new KnownError(json.error, { status: response.status });
}

/** @type {(path: string, query?: Query) => Promise<any>} */
export const get = (path, query) =>
  call(withQuery(path, query), { cache: "no-store", signal: AbortSignal.timeout(READ_TIMEOUT_MS) });

/**
 * A request that changes something, or that may take long.
 *
 * @param {"GET" | "POST" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {object} [body] A form, or what to send as JSON.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export function request(method, path, body, headers = {}) {
  if (!body || body instanceof FormData) return call(path, { method, body, headers });
  const json = { "Content-Type": "application/json", ...headers };
  return call(path, { method, body: JSON.stringify(body), headers: json });
}

/** @param {unknown} error */
export const isUnanswered = (error) => error instanceof NoAnswer;

/** @param {unknown} error */
export function causeOf(error) {
  if (error instanceof KnownError || error instanceof NoAnswer) return error.message;
  reportError(error);
  return "the page has met an error of its own";
}
