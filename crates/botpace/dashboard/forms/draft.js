// Keeps a form's content in the browser, so that a reload loses nothing. A token is never kept.
//
// Each tab has its own draft, in `sessionStorage`. The latest is also in `localStorage`, for a tab
// that has none. Files go to IndexedDB, which can hold them, under the id of their draft.

/** @import { Values } from "./fields.js" */
/** @import { Attachments } from "./message.js" */
/** @typedef {Partial<Attachments> & { values: Values, list: File | undefined, files: File[] }} Draft */

const FILES = "files";
/** The files of a tab that was closed are removed after this long. */
const ABANDONED_MS = 7 * 86_400_000;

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
  /** An id is a time. A loaded draft gets a new one when it changes, since another tab may have it. */
  const ownId = Date.now() + Math.random();
  let loadedId = 0;
  /** @type {(File | undefined)[] | null} */
  let stored = null;
  return {
    /** @returns {Promise<Draft | null>} */
    async load() {
      try {
        const text = JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "null");
        if (!text) return null;
        loadedId = text.id;
        const [list, ...files] = (await withFiles((it) => it.get(loadedId))) ?? [];
        return { ...text, list, files };
      } catch {
        return null;
      }
    },

    /**
     * @param {Draft} draft
     * @returns {Promise<boolean>} Whether it is kept.
     */
    async save({ values, media, buttons, list, files }) {
      const [all, before] = [[list, ...files], stored];
      const isSame =
        all.length === before?.length && all.every((it, place) => it === before[place]);
      try {
        const text = JSON.stringify({
          id: ownId,
          values: { ...values, token: "" },
          media,
          buttons,
        });
        for (const storage of [sessionStorage, localStorage]) storage.setItem(key, text);
        stored = all;
        if (isSame) return true;
        await withFiles((it) => {
          it.delete(IDBKeyRange.upperBound(ownId - ABANDONED_MS));
          return it.put(all, ownId);
        });
        return true;
      } catch {
        stored = null;
        return false;
      }
    },

    async discard() {
      try {
        sessionStorage.removeItem(key);
        const latest = JSON.parse(localStorage.getItem(key) ?? "{}");
        if ([ownId, loadedId].includes(latest.id)) localStorage.removeItem(key);
        for (const id of [ownId, loadedId]) await withFiles((it) => it.delete(id));
      } catch {
        // Then nothing was stored either.
      }
    },
  };
}
