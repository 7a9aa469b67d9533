// A message as a chat shows it: its media, its formatted text and its buttons.

import { h } from "../dom.js";
import { capitalized } from "../format.js";
import { fromEntities, fromMarkdown } from "./markup.js";

/** @import { Medium, Preview } from "../types.js" */

/** @type {WeakMap<File, string>} */
const urls = new WeakMap();

/**
 * Only a file that was chosen on this page is shown, because the page loads nothing from elsewhere.
 *
 * @param {Medium} medium
 * @param {File} [file]
 */
function mediumOf({ kind, source }, file) {
  const isPicture = ["photo", "animation"].includes(kind) && file?.type.startsWith("image/");
  if (!file || !(isPicture || kind === "video")) {
    return h("p", "attachment", h("strong", "", capitalized(kind)), source);
  }
  const src = urls.get(file) ?? URL.createObjectURL(file);
  urls.set(file, src);
  return isPicture
    ? h("img", { src, alt: source })
    : h("video", { src, controls: true, "aria-label": source });
}

/**
 * @param {Preview} preview
 * @param {string | undefined} mode The markup that the platform reads it in.
 * @param {File[]} [files]
 */
export function messageOf(
  { text, shown_text, entities = [], media = [], buttons = [], copy },
  mode,
  files = [],
) {
  const words =
    shown_text === undefined ? fromMarkdown(text, mode) : fromEntities(shown_text, entities);
  const shown = media.map((it) =>
    mediumOf(
      it,
      files.find((file) => file.name === it.source),
    ),
  );
  return h(
    "div",
    "message",
    h(
      "div",
      "bubble",
      copy && h("p", "attachment", h("strong", "", "A copy of the post"), copy),
      shown.length > 0 && h("div", "media", ...shown),
      text.trim() !== "" && h("div", "text", ...words),
    ),
    ...buttons.map(({ label, url }) => h("p", "message-button", label, h("small", "", url))),
  );
}
