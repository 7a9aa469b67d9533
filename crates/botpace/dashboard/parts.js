// Small pieces that several panels share. A tone is a colour's class in style.css.

import { h, svg } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * One of botpace's own sentences, with what it puts in backticks set as code.
 *
 * @param {string} text
 */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", "", part) : part));

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "neutral") => h("span", `badge ${tone}`, text);

/** @type {(tag: string, title: string, ...hint: Child[]) => HTMLElement} */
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

/** @type {(columns: [title: string, className?: string][], rows: Child[]) => HTMLElement} */
export function table(columns, rows) {
  const titles = columns.map(([title, className]) => h("th", className, title));
  return h("table", "", h("thead", "", h("tr", "", ...titles)), h("tbody", "", ...rows));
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
