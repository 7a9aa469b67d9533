// A chart of values by the second. Pointing at it puts that second's values in its caption.

import { h, patch, svg } from "./dom.js";
import { clock, duration } from "./format.js";
import { fact } from "./parts.js";

/** @typedef {{ name: string, tone: string, values: number[] }} Trace */

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {number} from The first value's second, in Unix time.
 * @property {Trace[]} traces
 * @property {"curve" | "columns"} shape Columns are stacked.
 * @property {(values: number[]) => number} summarize The caption's number when nothing is pointed at.
 * @property {string} summary What that number is, such as `at most`.
 * @property {(value: number) => string} format
 * @property {string} quiet What to say if all values are zero.
 * @property {number} leastTop The axis goes at least this high.
 * @property {{ value: number, label: string } | null} [limit]
 */

const [LEFT, TOP, BOTTOM] = [44, 14, 20];
const TICK_SECONDS = [15, 30, 60, 120, 300];
const TICK_PIXELS = 76;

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
 * @param {Plot} plot
 * @param {number} width
 * @param {number} height
 * @param {number | null} pointed
 */
function marks({ traces, shape, format, limit, leastTop, quiet }, width, height, pointed) {
  const totals = (traces[0]?.values ?? []).map((_, index) =>
    traces.reduce((sum, trace) => sum + (trace.values[index] ?? 0), 0),
  );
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
  const tick = TICK_SECONDS.find((seconds) => seconds * step >= TICK_PIXELS) ?? Infinity;
  drawn.push(label("now", width, height - 3, "end"));
  for (let ago = tick; ago <= totals.length; ago += tick) {
    drawn.push(label(`−${duration(ago)}`, width - ago * step, height - 3, "middle"));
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
    const thickness = Math.max(1.5, step * 0.7);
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
    const { title, from, traces, format, summarize, summary, limit } = plot;
    const seconds = traces[0]?.values.length ?? 0;
    const index = Math.floor((((pointerX ?? -1) - left - LEFT) / (width - LEFT)) * seconds);
    const pointed = index >= 0 && index < seconds ? index : null;

    const readings = traces.map(({ name, tone, values }) => {
      const value = pointed === null ? summarize(values) : (values[pointed] ?? 0);
      const label = name || (pointed === null ? summary : "");
      return fact(format(value), label, name ? `key ${tone}` : "");
    });
    const time = pointed !== null && h("span", "muted", ` ${clock((from + pointed) * 1000)}`);
    patch(caption, h("span", "clip", title, time), h("span", "facts", ...readings));

    const words = traces.map(
      ({ name, values }) => `${format(summarize(values))} ${name || summary}`,
    );
    const alternative = [
      `${title}, over the last ${duration(seconds)}`,
      words.join(", "),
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
  addEventListener("resize", draw);
  return (fresh) => {
    plot = fresh;
    draw();
  };
}
