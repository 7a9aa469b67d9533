// The history on disk: a search of slow, refused and failed calls, and the traffic of that time.

import { addressOf, rememberQuery } from "../address.js";
import { KnownError, get } from "../api.js";
import { card, empty, heading, link, prose, table } from "../basics.js";
import { h, patch } from "../dom.js";
import { capitalized, counted, duration, moment, termsOf } from "../format.js";
import { withoutToken } from "../forms/bot.js";
import {
  formOf,
  given,
  input,
  labelled,
  select,
  setValues,
  shownIf,
  valuesOf,
} from "../forms/fields.js";
import { pager } from "../parts/search.js";
import { refusalTables, trafficCharts } from "../parts/traffic.js";
import { refreshSoon, throttled } from "../poll.js";

/** @import { Query } from "../address.js" */
/** @import { BotNames, Call, Calls, Overview, Traffic, View, ViewContext } from "../types.js" */

const PERIOD_MS = 3000;

/** @type {Record<string, [label: string, tone: string]>} */
const OUTCOMES = {
  slow: ["Slow", "neutral"],
  refused: ["Refused", "warn"],
  failed: ["Failed", "bad"],
  unknown: ["Unknown", "bad"],
  rate_limited: ["Rate limited", "warn"],
  not_sent: ["Not sent", "bad"],
  abandoned: ["Abandoned", "neutral"],
};
const OUTCOMES_OF_GUARD = ["slow", "refused", "failed", "unknown"];

/** @type {Record<string, string>} */
const CAUSES = {
  token: "its token was refused",
  payload: "its content was rejected",
  recipient: "its recipient was refused",
  outage: "no usable answer came",
  unreachable: "the platform was out of reach",
};

/** @param {Call} call */
function why({ outcome, cause, held_by, queued_ms, waited_ms, retry_after_ms }) {
  const holder = held_by === "freeze" ? "a freeze" : `\`${held_by}\``;
  const reasons = [
    cause && CAUSES[cause],
    retry_after_ms !== null &&
      `the platform asked for a pause of ${duration(retry_after_ms / 1000)}`,
    outcome === "abandoned" && "its sender hung up",
    queued_ms >= 1000 && `it was queued for ${duration(queued_ms / 1000)}`,
    held_by &&
      (outcome === "refused"
        ? `refused by ${holder}`
        : waited_ms >= 1000 && `it waited for ${holder}`),
  ];
  const known = reasons
    .filter((it) => typeof it === "string" && it !== "")
    .map((it) => capitalized(String(it)));
  return prose(known.join(". ") || (outcome === "slow" ? "The answer was slow" : ""));
}

/**
 * @param {Call[]} calls
 * @param {Overview} overview
 * @param {Query} search
 */
function callTable(calls, overview, search) {
  const isGuard = overview.role === "guard";
  const rows = calls.map((it) => {
    const [[label, tone], who] = [
      OUTCOMES[it.outcome] ?? [it.outcome, "neutral"],
      (isGuard ? it.address : it.chat) ?? "",
    ];
    return {
      key: it.id,
      cells: [
        moment(it.at),
        h("span", `toned ${tone}`, [label, it.status].filter(Boolean).join(" · ")),
        link(it.name ?? it.bot, addressOf("history", { ...search, bot: it.fingerprint })),
        [it.route, isGuard && it.chat && h("span", "muted", ` · for ${it.chat}`)],
        who && link(who, addressOf("history", { ...search, chat: who })),
        isGuard ? it.held_by : why(it),
        duration(it.took_ms / 1000),
        duration((it.queued_ms + it.waited_ms) / 1000),
      ],
    };
  });
  /** @type {[string, string?][]} */
  const columns = [
    ["Time", "whole"],
    ["Outcome", "whole"],
    [termsOf(overview).bot],
    ["Route"],
    [isGuard ? "Address" : "Chat"],
    isGuard ? ["Limit"] : ["Why", "broad"],
    ["Took", "number"],
  ];
  return table(isGuard ? columns : [...columns, ["Waited", "number"]], rows);
}

/** @param {Calls} found */
const gaps = ({ unlisted, trimmed_at, kept_since }) => [
  unlisted > 0 &&
    `In this time ${counted(unlisted, "more call")} came too fast to be listed. The charts count them. `,
  trimmed_at && `Some calls up to ${moment(trimmed_at)} were removed for lack of room. `,
  `The history begins at ${moment(kept_since)}. It keeps no text.`,
];

/** @type {(context: ViewContext) => View} */
export function historyView({ overview, query }) {
  const [terms, isGuard] = [termsOf(overview), overview.role === "guard"];
  const outcomes = Object.entries(OUTCOMES).filter(
    ([name]) => !isGuard || OUTCOMES_OF_GUARD.includes(name),
  );
  const bots = h("datalist", { id: "known-bots" });
  const form = formOf(
    { class: "card fields filters", role: "search" },
    refreshSoon,
    labelled(
      terms.bot,
      withoutToken(h("input", { name: "bot", list: "known-bots", placeholder: "Any" })),
    ),
    labelled(isGuard ? "Address" : "Chat", h("input", { name: "chat", placeholder: "Any" })),
    select("outcome", [
      ["", "Any"],
      ...outcomes.map(([name, [label]]) => /** @type {[string, string]} */ ([name, label])),
    ]),
    input("held_by", { placeholder: "Any" }),
    select("range", [
      ["24h", "Last day"],
      ["1h", "Last hour"],
      ["7d", "Last week"],
      ["between", "Between…"],
    ]),
    shownIf(({ range }) => range === "between", input("since", { type: "datetime-local" })),
    shownIf(({ range }) => range === "between", input("until", { type: "datetime-local" })),
    bots,
  );
  setValues(form, query);
  form.addEventListener("input", () => {
    rememberQuery(valuesOf(form));
    refreshSoon();
  });

  const [charts, chartNote, more] = [trafficCharts(overview), h("span", "muted"), pager(50)];
  const [list, total, note, refusals] = [
    h("div"),
    h("span", "muted"),
    h("p", "muted padded"),
    h("div", "tables"),
  ];
  const element = h(
    "div",
    "view",
    heading("History"),
    form,
    card("Slow, refused and failed calls", [total], list, more.element, note),
    card("Traffic", [chartNote], charts.element),
    card(isGuard ? "Refused by the guard" : "Refused by botpace", [], refusals),
  );

  const load = throttled(
    PERIOD_MS,
    async (/** @type {Record<string, string>} */ { limit, ...search }) => {
      const { bot, chat, outcome, held_by, range, since, until } = search;
      /** @type {(time: string | undefined, ms?: number) => string | undefined} */
      const exact = (time, ms = 0) =>
        time && Date.parse(time) ? new Date(Date.parse(time) + ms).toISOString() : undefined;
      // The last minute that is asked for counts in full.
      const span = {
        bot: given(bot),
        ...(range === "between"
          ? { since: exact(since), until: exact(until, 59_000) }
          : { since: range }),
      };
      /** @type {[Calls, Traffic, { bots: BotNames[] }]} */
      const [found, traffic, known] = await Promise.all([
        get("v1/history/calls", { ...span, chat, outcome, held_by, limit }),
        get("v1/history/traffic", span),
        get("v1/history/bots"),
      ]);
      patch(
        bots,
        ...[...new Set(known.bots.map((it) => it.name ?? it.bot))].map((value) =>
          h("option", { value }),
        ),
      );
      patch(total, counted(found.total, "call"));
      const none = empty(
        "p",
        "None fits",
        "A call that went well within 5 seconds is only counted in the charts.",
      );
      patch(list, found.calls.length ? callTable(found.calls, overview, search) : none);
      patch(note, ...gaps(found));
      more.show(found.calls.length, found.total);
      charts.show(traffic);
      const whose = known.bots.find((it) => it.fingerprint === span.bot);
      patch(
        chartNote,
        `All calls of ${whose ? (whose.name ?? whose.bot) : (span.bot ?? `all ${terms.bots.toLowerCase()}`)}`,
        traffic.trimmed_at && `, since ${moment(traffic.trimmed_at)}`,
      );
      patch(refusals, ...refusalTables(traffic, overview, { bot, range, since, until }));
    },
  );

  return {
    title: "History",
    element,
    refresh: () =>
      load({ ...valuesOf(form), limit: String(more.limit) }).catch((error) => {
        if (!(error instanceof KnownError && error.status === 400)) throw error;
        patch(
          list,
          h("p", { class: "error padded", role: "alert" }, `${capitalized(error.message)}.`),
        );
        patch(total);
      }),
  };
}
