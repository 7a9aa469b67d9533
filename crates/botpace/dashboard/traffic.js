// The charts of one bot's calls against its limit, its 429s and its waits.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { byId, patch } from "./dom.js";
import { duration, number, rate } from "./format.js";
import { option } from "./parts.js";
import { refreshSoon } from "./poll.js";

/** @import { Bot, Overview, Series } from "./types.js" */

const SHORTEST_VIEW_SECONDS = 60;
/** The series is too short to average over an hour's or a day's window. */
const LONGEST_AVERAGE_SECONDS = 120;
const [BUSIEST, ALL] = ["busiest", "all"];

const chooser = byId("charted-bot", HTMLSelectElement);
const showRate = chart(byId("rate-chart", HTMLElement));
const showRefusals = chart(byId("refusal-chart", HTMLElement));
const showWaits = chart(byId("wait-chart", HTMLElement));
chooser.addEventListener("change", refreshSoon);

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Bot[]} bots */
function offerBots(bots) {
  // Its list may be open, and must not change under the pointer.
  if (document.activeElement === chooser) return;
  const choices = bots.map((bot) => ({ value: bot.fingerprint, label: bot.name ?? bot.bot }));
  const busiest = choices[0];
  choices.sort((a, b) => a.label.localeCompare(b.label));
  const chosen = chooser.value;
  patch(
    chooser,
    option(BUSIEST, busiest ? `Busiest bot (${busiest.label})` : "Busiest bot"),
    option(ALL, "All bots"),
    ...choices.map(({ value, label }) => option(value, label)),
  );
  chooser.value = chosen;
  if (!chooser.value) chooser.value = BUSIEST;
}

/** @param {Overview} overview */
export async function refreshTraffic({ bots, role }) {
  offerBots(bots);
  const choice = chooser.value;
  const bot = choice === BUSIEST ? bots[0] : bots.find((it) => it.fingerprint === choice);
  /** @type {Series} */
  const series = await get("v1/series", bot && { fingerprint: bot.fingerprint });

  const { calls, platform_429s, own_429s, wait_ms } = series;
  const limit = bot?.limit;
  const span = Math.min(Math.ceil(limit?.window_seconds || 1), LONGEST_AVERAGE_SECONDS);
  const firstActive = calls.findIndex((count, at) => count || platform_429s[at] || own_429s[at]);
  const latestStart = calls.length - SHORTEST_VIEW_SECONDS;
  // The first seconds have no whole window behind them.
  const start = Math.max(
    span - 1,
    firstActive < 0 ? latestStart : Math.min(firstActive - 1, latestStart),
  );
  const from = series.from + start;
  const averages = calls
    .slice(start)
    .map((_, at) => sum(calls.slice(start + at + 1 - span, start + at + 1)) / span);

  showRate({
    title: span > 1 ? `Calls a second, over ${duration(span)}` : "Calls a second",
    from,
    traces: [{ name: "", tone: "accent", values: averages }],
    shape: "curve",
    summarize: (values) => values.at(-1) ?? 0,
    summary: "now",
    format: number,
    quiet: "No calls in the last 5 minutes",
    leastTop: limit ? 0 : 2,
    limit: limit && {
      value: limit.count / limit.window_seconds,
      label: `Limit: ${rate(limit)} (${limit.name})`,
    },
  });

  const own = { name: "from botpace", tone: "amber", values: own_429s.slice(start) };
  const theirs = { name: "from platform", tone: "bad", values: platform_429s.slice(start) };
  showRefusals({
    title: "429s",
    from,
    traces: role === "guard" ? [own] : [theirs, own],
    shape: "columns",
    summarize: sum,
    summary: "in all",
    format: number,
    quiet: "No 429s",
    leastTop: 2,
  });

  if (role === "guard") return;
  showWaits({
    title: "Longest wait",
    from,
    traces: [{ name: "", tone: "teal", values: wait_ms.slice(start).map((ms) => ms / 1000) }],
    shape: "columns",
    summarize: (values) => Math.max(0, ...values),
    summary: "at most",
    format: (seconds) => `${number(seconds)} s`,
    quiet: "No call had to wait",
    leastTop: 1,
  });
}
