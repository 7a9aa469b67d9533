// The first view: the headline figures, the traffic, and the top of each list.

import { onAction } from "../actions.js";
import { addressOf, rememberQuery } from "../address.js";
import { get } from "../api.js";
import { card, empty, figure, link, option, table } from "../basics.js";
import { h, patch } from "../dom.js";
import {
  botName,
  capitalized,
  counted,
  duration,
  moment,
  number,
  secondsUntil,
  termsOf,
} from "../format.js";
import { botRow, noBots } from "../parts/bot-row.js";
import { freezeActions, freezeRow, noFreezes } from "../parts/freeze-row.js";
import { jobActions } from "../parts/job-actions.js";
import { jobRow } from "../parts/job-row.js";
import { refusalTables, sum, trafficCharts } from "../parts/traffic.js";
import { refreshSoon } from "../poll.js";

/** @import { BotNames, Job, Overview, Traffic, View, ViewContext } from "../types.js" */

const ROWS = 5;
const RANGES = { "5m": "Last 5 minutes", "1h": "Last hour", "24h": "Last day", "7d": "Last week" };

/**
 * A history can be younger than a day, or be kept for less.
 *
 * @param {Traffic} day
 */
const spanOf = ({ kept_since }) =>
  secondsUntil(kept_since) < -86_340 ? "in 24 hours" : `since ${moment(kept_since)}`;

/**
 * @param {Overview} overview
 * @param {Traffic | null} day
 */
function figures(overview, day) {
  const { role, totals, started_at } = overview;
  const { attempts, errors, platform_429s, own_429s } = totals.last_minute;
  const span = secondsUntil(started_at) > -60 ? "since start" : "a minute";
  /** @param {(day: Traffic) => number[]} counts */
  const inDay = (counts) =>
    day ? `${number(sum(counts(day)))} ${spanOf(day)}` : "The history does not answer";
  const queued =
    totals.queued === null
      ? "Queues unknown"
      : totals.queued > 0 && `${number(totals.queued)} queued`;
  const waiting = [
    queued,
    totals.waiting > 0
      ? `oldest for ${duration(totals.oldest_waiting_seconds)}`
      : !queued && "Nothing is held",
  ];
  const isGuard = role === "guard";
  return [
    figure(
      `${isGuard ? "Passed" : "Calls"} ${span}`,
      number(attempts),
      inDay((it) => it.attempts),
    ),
    figure(
      `${isGuard ? "Refused" : "429s"} ${span}`,
      number(platform_429s + own_429s),
      inDay((it) => [...it.platform_429s, ...it.own_429s]),
    ),
    figure(
      `Errors ${span}`,
      number(errors),
      inDay((it) => it.errors),
    ),
    !isGuard &&
      figure(
        "Waiting",
        number(totals.waiting),
        waiting.filter(Boolean).join(", ").replace(/^o/, "O"),
      ),
    figure(
      termsOf(overview).freezes,
      number(totals.freezes),
      totals.freezes ? `For up to ${duration(totals.longest_freeze_seconds)}` : "None in force",
      totals.freezes > 0 && "warn",
    ),
  ];
}

/** @param {Overview} overview */
function chatTable({ chats }) {
  const rows = chats.slice(0, ROWS).map((it) => ({
    key: it.fingerprint + it.chat,
    cells: [
      link(
        it.chat || "Unnamed",
        addressOf("chat", {
          platform: it.platform,
          bot: it.fingerprint,
          chat: it.address ?? it.chat,
        }),
      ),
      botName(it),
      number(it.calls),
      duration(it.waited_seconds),
    ],
  }));
  if (rows.length === 0)
    return empty(
      "p",
      "No busy chats",
      "Those with the most calls in the last minutes appear here.",
    );
  return table([["Chat", "whole"], ["Bot"], ["Calls", "number"], ["Waited", "number"]], rows);
}

/** The unfinished jobs, and the newest of the others if there is room. */
async function fetchJobs() {
  /** @type {{ jobs: Job[] }[]} */
  const lists = await Promise.all([
    get("v1/jobs", { unfinished: "true", limit: ROWS }),
    get("v1/jobs", { limit: ROWS }),
  ]);
  const jobs = new Map(lists.flatMap((it) => it.jobs).map((it) => [it.id, it]));
  return [...jobs.values()].toSorted((a, b) => b.id - a.id);
}

/**
 * @param {Overview} overview
 * @param {Record<string, string>} query
 */
function trafficCard(overview, query) {
  const terms = termsOf(overview);
  const range = h(
    "select",
    { "aria-label": "Time to chart" },
    ...Object.entries(RANGES).map((it) => option(...it)),
  );
  const bot = h("select", { "aria-label": `${terms.bot} to chart` });
  const [charts, note] = [trafficCharts(overview), h("p", "muted padded")];
  const element = card("Traffic", [bot, range], charts.element, note);
  let chosen = query.bot ?? "";
  range.value = query.range && query.range in RANGES ? query.range : "5m";
  element.addEventListener("change", ({ target }) => {
    if (target === bot) chosen = bot.value;
    rememberQuery({ bot: chosen, range: range.value });
    refreshSoon();
  });

  /** @param {BotNames[]} bots */
  function offer(bots) {
    // Its list may be open, and must not change under the pointer.
    if (document.activeElement === bot) return;
    const names = new Map(bots.map((it) => [it.fingerprint, it.name ?? it.bot]));
    if (chosen && !names.has(chosen)) names.set(chosen, chosen);
    const choices = [...names].toSorted((a, b) => a[1].localeCompare(b[1]));
    patch(
      bot,
      option("", `All ${terms.bots.toLowerCase()}`),
      ...choices.map((it) => option(...it)),
    );
    bot.value = chosen;
  }

  /** @param {Overview} latest */
  async function refresh({ bots, totals, started_at }) {
    const [isLive, shown] = [range.value === "5m", chosen];
    const [series, known] = await Promise.all([
      isLive
        ? get("v1/series", { fingerprint: shown })
        : get("v1/history/traffic", { since: range.value, bot: shown }),
      isLive ? { bots: [] } : get("v1/history/bots"),
    ]);
    offer([...known.bots, ...bots]);
    const only = bots.find((it) => (shown ? it.fingerprint === shown : totals.bots === 1));
    charts.show(series, isLive ? only?.limit : null);
    const isNew = isLive && secondsUntil(started_at) > -300;
    patch(
      note,
      isNew &&
        `botpace started at ${moment(started_at)}. The longer charts also show the time before.`,
      series.trimmed_at &&
        `Its traffic figures up to ${moment(series.trimmed_at)} were removed for lack of room.`,
    );
  }

  return { element, refresh };
}

/** @type {(context: ViewContext) => View} */
export function overviewView({ overview, query }) {
  const [terms, isGateway] = [termsOf(overview), overview.role === "gateway"];
  const [tiles, traffic] = [h("dl", "figures"), trafficCard(overview, query)];
  const [bots, jobs, freezes] = [h("ul", "rows"), h("ul", "rows"), h("ul", "rows compact")];
  const [chats, refusals, botsNote, freezesNote] = [
    h("div"),
    h("div", "tables"),
    h("span"),
    h("span"),
  ];
  const refusalsNote = h("span", "muted");
  const left = isGateway
    ? card("Jobs", [link("All jobs", "#/jobs")], jobs)
    : card("Refused", [refusalsNote], refusals);
  const element = h(
    "div",
    "view",
    h("h1", "unseen", "Overview"),
    tiles,
    h(
      "div",
      "split overview",
      h("div", "column", traffic.element, left),
      h(
        "div",
        "column",
        card(terms.bots, [botsNote], bots),
        card(terms.freezes, [freezesNote], freezes),
        isGateway && card("Busiest chats", [link("Look up a chat", "#/chat")], chats),
      ),
    ),
  );
  onAction(element, { ...jobActions(overview), ...freezeActions(overview) });

  /** @param {Overview} latest */
  async function refreshDay(latest) {
    /** @type {Traffic | null} */
    const day = await get("v1/history/traffic", { since: "24h" }).catch(() => null);
    patch(tiles, ...figures(latest, day));
    patch(refusalsNote, day && capitalized(spanOf(day)));
    patch(
      refusals,
      ...(day ? refusalTables(day, latest, {}) : [empty("p", "The history does not answer")]),
    );
  }

  async function refreshJobs() {
    const rows = (await fetchJobs()).map(jobRow);
    patch(
      jobs,
      ...rows,
      rows.length === 0 && empty("li", "No jobs yet", "Choose New broadcast to message a list."),
    );
  }

  return {
    title: "Overview",
    element,
    // The chart offers more bots than the list shows.
    selection: () => ({ limit: 100 }),
    async refresh(latest) {
      const { totals } = latest;
      patch(
        bots,
        ...latest.bots.slice(0, ROWS).map((it) => botRow(it, latest)),
        totals.bots === 0 && noBots(latest),
      );
      const health = `${number(totals.healthy_bots)} of ${counted(totals.bots, terms.bot.toLowerCase())} healthy`;
      patch(botsNote, totals.bots > 0 && link(health, addressOf(terms.bots.toLowerCase())));
      patch(
        freezes,
        ...latest.freezes.slice(0, ROWS).map((it) => freezeRow(it, latest)),
        totals.freezes === 0 && noFreezes(latest),
      );
      patch(
        freezesNote,
        totals.freezes > ROWS &&
          link(`All ${number(totals.freezes)}`, addressOf(terms.freezes.toLowerCase())),
      );
      patch(chats, chatTable(latest));
      await Promise.all([refreshDay(latest), traffic.refresh(latest), isGateway && refreshJobs()]);
    },
  };
}
