// The part of the page's URL after the `#`, which names a view and what it shows.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * A path with those of these parameters that have a value.
 *
 * @param {string} path
 * @param {Query} [query]
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** @type {(path: string, query?: Query) => string} */
export const addressOf = (path, query) => withQuery(`#/${path}`, query);

export function currentAddress() {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} path */
export function goTo(path) {
  location.hash = addressOf(path);
}

/**
 * Puts a view's choices into the address, so that a reload or a link shows the same.
 *
 * @param {Query} query
 */
export function rememberQuery(query) {
  const url = new URL(location.href);
  url.hash = addressOf(currentAddress().path, query);
  history.replaceState(null, "", url);
}
