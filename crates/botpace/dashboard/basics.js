// Small pieces that several views share. A tone is a colour's class in style.css.

import { h, svg } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */

/**
 * One of botpace's own sentences, with what it puts in backticks set as code.
 *
 * @param {string} text
 */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", "", part) : part));

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "neutral") => h("span", `badge ${tone}`, text);

/** @type {(tag: "p" | "li", title: string, ...hint: Child[]) => HTMLElement} */
export const empty = (tag, title, ...hint) =>
  h(tag, { class: "empty", "data-key": "empty" }, h("strong", "", title), ...hint);

/** @type {(value: string, label: string, className?: string) => HTMLElement} */
export const fact = (value, label, className = "") =>
  h("span", className, h("strong", "", value), ` ${label}`);

/** @type {(label: string, value: string, note: string, tone?: string | false) => HTMLElement} */
export const figure = (label, value, note, tone) =>
  h("div", "", h("dt", "", label), h("dd", "muted", h("strong", tone || "", value), note));

/** @type {(value: string, label: string) => HTMLElement} */
export const option = (value, label) => h("option", { value, "data-key": value }, label);

/** @type {(text: string, href: string, attributes?: Attributes) => HTMLElement} */
export const link = (text, href, attributes) => h("a", { href, ...attributes }, text);

/** @type {(title: string, ...controls: Child[]) => HTMLElement} */
export const heading = (title, ...controls) =>
  h("header", "heading", h("h1", "", title), h("div", "controls", ...controls));

/** @type {(title: string, controls: Child[], ...content: Child[]) => HTMLElement} */
export const card = (title, controls, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", "", h("h2", "", title), h("div", "controls", ...controls)),
    ...content,
  );

/**
 * On a phone each row is a block, in which every value has its column's title.
 *
 * @param {[title: string, className?: string][]} columns
 * @param {{ key: string | number, cells: (Child | Child[])[] }[]} rows
 */
export function table(columns, rows) {
  const titles = columns.map(([title, className]) => h("th", className, title));
  const lines = rows.map(({ key, cells }) => {
    const each = columns.map(([title, className], place) =>
      h("td", { class: className, "data-label": title }, ...[cells[place] || null].flat()),
    );
    return h("tr", { "data-key": key }, ...each);
  });
  return h("table", "", h("thead", "", h("tr", "", ...titles)), h("tbody", "", ...lines));
}

/**
 * A stacked bar. It is hidden from screen readers, so its numbers must stand beside it.
 *
 * @param {{ value: number, tone: string }[]} parts
 * @param {number} total
 */
export function bar(parts, total, className = "") {
  const percent = (/** @type {number} */ value) => `${(100 * value) / (total || 1)}%`;
  let start = 0;
  const rects = parts.map(({ value, tone }) => {
    const x = percent(start);
    start += value;
    return svg("rect", { class: tone, x, width: percent(value), height: "100%" });
  });
  return svg("svg", { class: `bar ${className}`, "aria-hidden": "true" }, ...rects);
}
