// The charts of calls, of 429s and errors, and of waits, and the tables of botpace's own 429s.

import { addressOf } from "../address.js";
import { empty, link, table } from "../basics.js";
import { h } from "../dom.js";
import { duration, number, rate, termsOf } from "../format.js";
import { chart } from "./chart.js";

/** @import { Limit, Overview, Series, Traffic } from "../types.js" */

const SHORTEST_VIEW_SECONDS = 60;
/** Five minutes are too short to average over an hour's or a day's window. */
const LONGEST_AVERAGE_SECONDS = 120;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} value */
const short = (value) => (value < 100_000 ? number(value) : COMPACT.format(value));

/**
 * Where a series of seconds starts to be worth showing.
 *
 * @param {Series} series
 */
function firstShown({ step_seconds, attempts, errors, own_429s }) {
  if (step_seconds > 1) return 0;
  const first = attempts.findIndex((count, at) => count || errors[at] || own_429s[at]);
  const latest = attempts.length - SHORTEST_VIEW_SECONDS;
  return first < 0 ? latest : Math.max(0, Math.min(first - 1, latest));
}

/** @param {Overview} overview */
export function trafficCharts({ role }) {
  const isGuard = role === "guard";
  const [calls, troubles, waits] = [
    h("figure", "chart wide"),
    h("figure", "chart"),
    h("figure", "chart"),
  ];
  troubles.classList.toggle("wide", isGuard);
  const [showCalls, showTroubles, showWaits] = [chart(calls), chart(troubles), chart(waits)];

  /**
   * @param {Series} series
   * @param {Limit | null} [limit] Drawn over a series of seconds.
   */
  function show(series, limit) {
    const [start, stepSeconds] = [firstShown(series), series.step_seconds];
    const times = { from: series.from + start * stepSeconds, stepSeconds };
    /** @type {(name: string, tone: string, all: number[], values?: number[]) => import("./chart.js").Trace} */
    const trace = (name, tone, all, values = all) => ({
      name,
      tone,
      values: values.slice(start),
      summary: number(sum(all)),
    });

    // A limit of 60 a minute allows a burst, so calls are averaged over its window.
    const span = Math.min(Math.ceil(limit?.window_seconds || 1), LONGEST_AVERAGE_SECONDS);
    /** @param {number[]} all */
    const averaged = (all) =>
      all.map((_, at) => sum(all.slice(Math.max(0, at + 1 - span), at + 1)) / span);
    const hasUnlimited = limit && sum(series.calls) < sum(series.attempts);
    const per = rate({ count: 1, window_seconds: stepSeconds }).replace(/^1 /, "");
    showCalls({
      ...times,
      title: `Calls ${isGuard ? "passed " : ""}${per}${span > 1 ? `, over ${duration(span)}` : ""}`,
      traces: [
        trace("calls in all", "accent", series.attempts, averaged(series.attempts)),
        ...(hasUnlimited
          ? [trace("count against the limit", "teal", series.calls, averaged(series.calls))]
          : []),
      ],
      shape: stepSeconds > 1 ? "columns" : "curve",
      format: short,
      quiet: "No calls",
      leastTop: limit ? 0 : 2,
      limit: limit && {
        value: limit.count / limit.window_seconds,
        label: `Limit: ${rate(limit)} (${limit.name})`,
      },
    });

    const errors = trace("errors", "bad", series.errors);
    showTroubles({
      ...times,
      title: isGuard ? "Refusals and errors" : "429s and errors",
      traces: isGuard
        ? [trace("refused", "amber", series.own_429s), errors]
        : [
            trace("from platform", "violet", series.platform_429s),
            trace("from botpace", "amber", series.own_429s),
            errors,
          ],
      shape: "columns",
      format: short,
      quiet: "None",
      leastTop: 2,
    });

    const seconds = series.wait_ms.slice(start).map((ms) => ms / 1000);
    showWaits({
      ...times,
      title: "Longest wait",
      traces: [
        {
          name: "at most",
          tone: "teal",
          values: seconds,
          summary: duration(Math.max(0, ...seconds)),
        },
      ],
      shape: "columns",
      format: (value) => `${short(value)} s`,
      quiet: "No call had to wait",
      leastTop: 1,
    });
  }

  return { element: h("div", "charts", calls, troubles, !isGuard && waits), show };
}

/**
 * @param {Traffic} traffic
 * @param {Overview} overview
 * @param {Record<string, string | undefined>} search What the links keep of the history's search.
 */
export function refusalTables({ refused_by_limit, refused_by_bot }, overview, search) {
  if (refused_by_limit.length === 0) return [empty("p", "Nothing was refused")];
  /** @param {Record<string, string>} more */
  const calls = (more) => addressOf("history", { ...search, outcome: "refused", ...more });
  const byLimit = refused_by_limit.map((it) => ({
    key: it.limit,
    cells: [link(it.limit, calls({ held_by: it.limit })), number(it.calls)],
  }));
  const byBot = refused_by_bot.map((it) => ({
    key: `${it.fingerprint} ${it.limit}`,
    cells: [link(it.name ?? it.bot, calls({ bot: it.fingerprint })), it.limit, number(it.calls)],
  }));
  const total = sum(refused_by_limit.map((it) => it.calls));
  const others = total - sum(refused_by_bot.map((it) => it.calls));
  if (others > 0) byBot.push({ key: "others", cells: ["Others", "", number(others)] });
  if (byLimit.length > 1) byLimit.push({ key: "all limits", cells: ["In all", number(total)] });
  return [
    table([["Limit"], ["Refused", "number"]], byLimit),
    table([[termsOf(overview).bot], ["Limit"], ["Refused", "number"]], byBot),
  ];
}
