// JSON whose long ids keep every digit. A JavaScript number holds only 15 for certain.

/** @type {((source: string) => unknown) | undefined} */
const rawJSON = Reflect.get(JSON, "rawJSON");

/**
 * A whole number that is too long stays as it was written, and `JSON.stringify` writes it back so.
 *
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{ source?: string }} */ { source } = {}) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    if (!rawJSON || !source) throw new RangeError("this browser would round a long number");
    return rawJSON(source);
  });
}
