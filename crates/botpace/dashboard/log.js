// The log of slow, refused and failed calls.

import { get } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { botName, clock, duration, titled } from "./format.js";
import { empty, option, table } from "./parts.js";

/** @import { Bot, Call, Overview } from "./types.js" */

/** The log is the largest answer, so it is fetched less often than the rest. */
const PERIOD_MS = 2500;
const [FIRST_PAGE, NEXT_PAGE] = [10, 50];
/** @type {Record<string, string>} */
const TONES = {
  refused: "warn",
  rate_limited: "warn",
  failed: "bad",
  unknown: "bad",
  not_sent: "bad",
};

/** @param {string} outcome A call that succeeded is in the log only for being slow. */
const labelOf = (outcome) => (outcome === "ok" ? "Slow" : titled(outcome));

const list = byId("log", HTMLElement);
const filter = byId("log-outcome", HTMLSelectElement);
const more = byId("more-calls", HTMLButtonElement);

/** @type {Call[]} */
let calls = [];
/** @type {Bot[]} */
let bots = [];
let hasWaits = true;
let most = FIRST_PAGE;
let fetchedAt = -Infinity;

/** @param {Call} call */
function row(call) {
  const { at, route, chat, outcome, status, held_by, waited_ms, took_ms } = call;
  /** @type {(text: string, className?: string) => HTMLElement} */
  const cell = (text, className) => h("td", { class: className, title: text }, text);
  /** @type {(label: string, ms: number) => HTMLElement} */
  const time = (label, ms) =>
    h("td", { class: "number", "data-label": label }, duration(ms / 1000));
  return h(
    "tr",
    "",
    cell(clock(at), "time muted"),
    cell([labelOf(outcome), status].filter(Boolean).join(" · "), `toned ${TONES[outcome] ?? ""}`),
    cell(botName(call, bots)),
    cell(route),
    cell(chat ?? ""),
    cell(held_by ?? "", "muted"),
    hasWaits && time("waited", waited_ms),
    time("took", took_ms),
  );
}

function show() {
  if (document.activeElement !== filter) {
    const chosen = filter.value;
    const outcomes = [...new Set([chosen, ...calls.map((it) => it.outcome)])]
      .filter(Boolean)
      .sort();
    patch(filter, option("", "All outcomes"), ...outcomes.map((it) => option(it, labelOf(it))));
  }
  const matching = calls.filter((it) => !filter.value || it.outcome === filter.value);
  /** @type {[string, string?][]} */
  const columns = [["Time", "time"], ["Outcome"], ["Bot"], ["Route"], ["Chat"], ["Held by"]];
  if (hasWaits) columns.push(["Waited", "number"]);
  columns.push(["Took", "number"]);
  patch(
    list,
    matching.length
      ? table(columns, matching.slice(0, most).map(row))
      : empty(
          "p",
          "Nothing to report",
          "Calls that were slow, refused or failed appear here, without their text.",
        ),
  );
  more.hidden = matching.length <= most;
}

filter.addEventListener("change", show);
more.addEventListener("click", () => {
  most += NEXT_PAGE;
  show();
  if (more.hidden) filter.focus({ preventScroll: true });
});

/** @param {Overview} overview */
export async function refreshLog(overview) {
  if (performance.now() - fetchedAt < PERIOD_MS) return;
  ({ calls } = await get("v1/log"));
  [bots, hasWaits, fetchedAt] = [overview.bots, overview.role === "gateway", performance.now()];
  show();
}
