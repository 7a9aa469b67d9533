// Turns a message's formatting into elements. A link is only drawn as one, and leads nowhere.

import { h } from "../dom.js";

/** @import { Entity } from "../types.js" */

/** @type {Record<string, "b" | "i" | "u" | "s" | "code" | "pre" | "blockquote">} */
const TAGS = {
  bold: "b",
  italic: "i",
  underline: "u",
  strikethrough: "s",
  code: "code",
  pre: "pre",
  blockquote: "blockquote",
  expandable_blockquote: "blockquote",
};
/** @type {Record<string, string>} */
const CLASSES = { spoiler: "spoiler", text_link: "link", text_mention: "link" };

/** @type {(type: string, url: string | undefined, children: (Node | string)[]) => HTMLElement} */
const styled = (type, url, children) =>
  h(TAGS[type] ?? "span", { class: CLASSES[type], title: url }, ...children);

/**
 * @param {string} text
 * @param {Entity[]} entities Each stands before those that it contains.
 * @returns {(Node | string)[]}
 */
export function fromEntities(text, entities, start = 0, end = text.length) {
  /** @type {(Node | string)[]} */
  const nodes = [];
  let at = start;
  entities.forEach(({ type, url, offset, length }, place) => {
    const [from, until] = [Math.max(offset, at), Math.min(offset + length, end)];
    if (from >= until) return;
    const inner = entities.slice(place + 1).filter((it) => it.offset < until);
    nodes.push(text.slice(at, from), styled(type, url, fromEntities(text, inner, from, until)));
    at = until;
  });
  return [...nodes, text.slice(at, end)];
}

/** @typedef {[type: string, pattern: RegExp][]} Syntax In a pattern, `text` is what is shown. */

/** @type {Syntax} */
const CODE = [
  ["pre", /```(?:\w*\n)?(?<text>[^]+?)```/],
  ["code", /`(?<text>[^`\n]+)`/],
];

/** @type {Syntax} */
const MARKDOWN = [
  ["literal", /\\(?<text>[^\w\s]|_)/],
  ...CODE,
  ["text_link", /\[(?<text>[^\]\n]+)\]\((?<url>[^)\s]+)\)/],
  ["blockquote", /^> (?<text>.*)\n?/m],
  ["bold", /^#{1,3} (?<text>.+)/m],
  ["literal", /(?<text>https?:\/\/[^\s<>]*[^\s<>*_~|])/],
  ["bold", /\*\*(?<text>\S.*?)(?<!\\)\*\*(?!\*)/],
  ["underline", /__(?<text>\S.*?)(?<!\\)__/],
  ["strikethrough", /~~(?<text>\S.*?)(?<!\\)~~/],
  ["spoiler", /\|\|(?<text>\S.*?)(?<!\\)\|\|/],
  ["italic", /\*(?<text>[^\s*].*?)(?<![\\\s])\*/],
  ["italic", /(?<![\p{L}\d])_(?<text>\S.*?)(?<!\\)_(?![\p{L}\d])/u],
];

/** @type {Syntax} */
const MRKDWN = [
  ...CODE,
  ["blockquote", /^(?:>|&gt;) ?(?<text>.*)\n?/m],
  ["text_link", /<(?<url>[^|>\s]+)\|(?<text>[^>]+)>/],
  ["text_link", /<(?<text>[^>\s]+)>/],
  ["bold", /(?<!\w)\*(?<text>[^\s*][^*\n]*)\*(?!\w)/],
  ["italic", /(?<!\w)_(?<text>[^\s_][^_\n]*)_(?!\w)/],
  ["strikethrough", /(?<!\w)~(?<text>[^\s~][^~\n]*)~(?!\w)/],
];

/** @type {Record<string, string>} */
const ESCAPES = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };

/**
 * The common styles of Markdown and of Slack's `mrkdwn`. botpace has no parser for these, so this is
 * only close to what the platform shows.
 *
 * @param {string} source
 * @param {string | undefined} mode
 * @returns {(Node | string)[]}
 */
export function fromMarkdown(source, mode) {
  const isSlack = mode === "mrkdwn" || mode === "plain";
  const syntax = mode === "plain" ? [] : isSlack ? MRKDWN : MARKDOWN;
  /** @param {string} text */
  const plain = (text) =>
    isSlack ? text.replace(/&(?:amp|lt|gt);/g, (it) => ESCAPES[it] ?? it) : text;
  /** @type {(Node | string)[]} */
  const nodes = [];
  for (let rest = source; ;) {
    const matches = syntax.flatMap(([type, pattern]) =>
      [pattern.exec(rest)].flatMap((match) => (match ? [{ type, match }] : [])),
    );
    const [first] = matches.toSorted((a, b) => a.match.index - b.match.index);
    if (!first) return [...nodes, plain(rest)];
    const { type, match } = first;
    const { text = "", url } = match.groups ?? {};
    const inner = ["literal", "code", "pre"].includes(type)
      ? [plain(text)]
      : fromMarkdown(text, mode);
    nodes.push(plain(rest.slice(0, match.index)), styled(type, url, inner));
    rest = rest.slice(match.index + match[0].length);
  }
}
