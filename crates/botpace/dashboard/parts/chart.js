// A chart of values over time. Pointing at it puts that moment's values in its caption.

import { fact } from "../basics.js";
import { h, patch, svg } from "../dom.js";
import { clock, duration, hourAndMinute, moment } from "../format.js";

/**
 * @typedef {object} Trace
 * @property {string} name
 * @property {string} tone
 * @property {number[]} values
 * @property {string} summary The caption's number when nothing is pointed at.
 */

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {number} from The first value's second, in Unix time.
 * @property {number} stepSeconds
 * @property {Trace[]} traces
 * @property {"curve" | "columns"} shape Columns are stacked.
 * @property {(value: number) => string} format
 * @property {string} quiet What to say if all values are zero.
 * @property {number} leastTop The axis goes at least this high.
 * @property {{ value: number, label: string } | null} [limit]
 */

const [LEFT, TOP, BOTTOM] = [52, 14, 20];
const [HOUR, DAY] = [3600, 86400];
const TICK_SECONDS = [
  15,
  30,
  60,
  120,
  300,
  900,
  1800,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  2 * DAY,
  7 * DAY,
  30 * DAY,
];
const WEEKDAY = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric" });
const TICK_PIXELS = 68;

/**
 * The next round number whose half is round too.
 *
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * The round times between two seconds, each with its label.
 *
 * @param {number} from
 * @param {number} until
 * @param {number} pixels
 */
function ticks(from, until, pixels) {
  const apart =
    TICK_SECONDS.find((it) => (it / (until - from)) * pixels >= TICK_PIXELS) ?? Infinity;
  const offset = new Date(from * 1000).getTimezoneOffset() * 60;
  const found = [];
  for (let at = Math.ceil((from - offset) / apart) * apart + offset; at < until; at += apart) {
    const isMidnight = apart >= HOUR && (at - offset) % DAY === 0;
    const format = isMidnight ? WEEKDAY.format : apart < 60 ? clock : hourAndMinute;
    found.push({ share: (at - from) / (until - from), text: format(at * 1000) });
  }
  return found;
}

/**
 * @param {Plot} plot
 * @param {number} width
 * @param {number} height
 * @param {number | null} pointed
 */
function marks(plot, width, height, pointed) {
  const { from, stepSeconds, traces, shape, format, limit, leastTop, quiet } = plot;
  const totals = (traces[0]?.values ?? []).map((_, index) => {
    const values = traces.map((trace) => trace.values[index] ?? 0);
    return shape === "curve" ? Math.max(...values) : values.reduce((sum, it) => sum + it);
  });
  const top = roundUp(Math.max(leastTop, ...totals, (limit?.value ?? 0) * 1.1));
  const step = (width - LEFT) / totals.length;
  const x = (/** @type {number} */ index) => LEFT + (index + 0.5) * step;
  const y = (/** @type {number} */ value) => TOP + (height - TOP - BOTTOM) * (1 - value / top);
  /** @type {(className: string, value: number) => SVGElement} */
  const rule = (className, value) =>
    svg("line", { class: className, x1: LEFT, x2: width, y1: y(value), y2: y(value) });
  /** @type {(text: string, x: number, y: number, anchor: string, className?: string) => SVGElement} */
  const label = (text, x, y, anchor, className) =>
    svg("text", { x, y, "text-anchor": anchor, class: className }, text);

  const drawn = [0, top / 2, top].flatMap((value) => [
    rule("grid", value),
    label(format(value), LEFT - 7, y(value) + 4, "end"),
  ]);
  for (const { share, text } of ticks(from, from + totals.length * stepSeconds, width - LEFT)) {
    const at = LEFT + share * (width - LEFT);
    if (at < width - TICK_PIXELS / 3) drawn.push(label(text, at, height - 3, "middle"));
  }

  const floors = totals.map(() => 0);
  for (const { values, tone } of traces) {
    if (shape === "curve") {
      const d = `M${values.map((value, index) => `${x(index)} ${y(value)}`).join("L")}`;
      drawn.push(svg("path", { class: `area ${tone}`, d: `${d}V${y(0)}H${x(0)}Z` }));
      drawn.push(svg("path", { class: `curve ${tone}`, d }));
      continue;
    }
    const columns = values.map((value, index) => {
      const floor = floors[index] ?? 0;
      floors[index] = floor + value;
      return value ? `M${x(index)} ${y(floor)}V${y(floor + value)}` : "";
    });
    const thickness = Math.min(24, Math.max(1.5, step * 0.7));
    drawn.push(
      svg("path", { class: `columns ${tone}`, d: columns.join(""), "stroke-width": thickness }),
    );
  }

  if (limit) {
    drawn.push(
      rule("limit", limit.value),
      label(limit.label, LEFT + 4, y(limit.value) - 6, "start", "limit"),
    );
  }
  if (!totals.some(Boolean)) {
    drawn.push(label(quiet, (LEFT + width) / 2, y(top / 4) + 4, "middle", "quiet"));
  }
  if (pointed !== null) {
    drawn.push(svg("line", { class: "cursor", x1: x(pointed), x2: x(pointed), y1: TOP, y2: y(0) }));
  }
  return drawn;
}

/**
 * @param {HTMLElement} figure
 * @returns {(plot: Plot) => void} Shows a plot in it.
 */
export function chart(figure) {
  const caption = h("figcaption");
  const canvas = svg("svg", { role: "img" });
  figure.append(caption, canvas);
  /** @type {Plot | null} */
  let plot = null;
  /** @type {number | null} */
  let pointerX = null;

  function draw() {
    const { left, width, height } = canvas.getBoundingClientRect();
    if (!plot || width <= LEFT) return;
    const { title, from, stepSeconds, traces, format, limit } = plot;
    const steps = traces[0]?.values.length ?? 0;
    const index = Math.floor((((pointerX ?? -1) - left - LEFT) / (width - LEFT)) * steps);
    const pointed = index >= 0 && index < steps ? index : null;

    const readings = traces.map(({ name, tone, values, summary }) => {
      const value = pointed === null ? summary : format(values[pointed] ?? 0);
      const label = pointed !== null && traces.length === 1 ? "" : name;
      return fact(value, label, traces.length > 1 ? `key ${tone}` : "");
    });
    const time =
      pointed !== null && h("span", "muted", ` ${moment((from + pointed * stepSeconds) * 1000)}`);
    patch(caption, h("span", "", title, time), h("span", "facts", ...readings));

    const alternative = [
      `${title}, over ${duration(steps * stepSeconds)}`,
      traces.map(({ name, summary }) => `${summary} ${name}`).join(", "),
      limit?.label,
    ];
    canvas.setAttribute("aria-label", alternative.filter(Boolean).join(". "));
    patch(canvas, ...marks(plot, width, height, pointed));
  }

  /** @param {number | null} x */
  function pointAt(x) {
    pointerX = x;
    draw();
  }

  canvas.addEventListener("pointermove", (event) => pointAt(event.clientX));
  canvas.addEventListener("pointerleave", () => pointAt(null));
  // Drawing may change the caption's height, which must not happen within the observer's own turn.
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(figure);
  return (fresh) => {
    plot = fresh;
    draw();
  };
}
