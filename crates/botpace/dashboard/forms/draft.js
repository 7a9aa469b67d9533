// Keeps a form's content in the browser, so that a reload loses nothing. A token is never kept.
//
// Text goes to `localStorage`, which is written at once. Files go to IndexedDB, which can hold them.

/** @import { Values } from "./fields.js" */
/** @import { Attachments } from "./message.js" */
/** @typedef {Attachments & { values: Values, list: File | undefined }} Draft */

const FILES = "files";

/**
 * @param {(store: IDBObjectStore) => IDBRequest} use
 * @returns {Promise<any>}
 */
async function withFiles(use) {
  /** @type {(request: IDBRequest) => Promise<any>} */
  const resultOf = (request) =>
    new Promise((resolve, reject) => {
      request.addEventListener("success", () => resolve(request.result));
      request.addEventListener("error", () => reject(request.error));
    });
  const opening = indexedDB.open("botpace");
  opening.addEventListener("upgradeneeded", () => opening.result.createObjectStore(FILES));
  /** @type {IDBDatabase} */
  const database = await resultOf(opening);
  try {
    return await resultOf(use(database.transaction(FILES, "readwrite").objectStore(FILES)));
  } finally {
    database.close();
  }
}

/**
 * A browser may refuse to store anything. The form then works without a draft.
 *
 * @param {string} name
 */
export function draftStore(name) {
  const key = `botpace draft ${location.pathname} ${name}`;
  /** @type {(File | undefined)[]} */
  let stored = [];
  return {
    /** @returns {Promise<Draft | null>} */
    async load() {
      try {
        const text = JSON.parse(localStorage.getItem(key) ?? "null");
        const [list, ...files] = (stored = (text && (await withFiles((it) => it.get(key)))) ?? []);
        return text && { ...text, list, files };
      } catch {
        return null;
      }
    },

    /**
     * @param {Draft} draft
     * @returns {Promise<boolean>} Whether it is kept.
     */
    async save({ values, media, buttons, list, files }) {
      const all = [list, ...files];
      const isSame = all.length === stored.length && all.every((it, place) => it === stored[place]);
      try {
        localStorage.setItem(
          key,
          JSON.stringify({ values: { ...values, token: "" }, media, buttons }),
        );
        stored = all;
        if (!isSame) await withFiles((it) => it.put(all, key));
        return true;
      } catch {
        stored = [];
        return false;
      }
    },

    async discard() {
      try {
        localStorage.removeItem(key);
        await withFiles((it) => it.delete(key));
      } catch {
        // Then nothing was stored either.
      }
    },
  };
}
