// The posts that are still to go at set times, day by day.

import { onAction } from "../actions.js";
import { addressOf, rememberQuery } from "../address.js";
import { get } from "../api.js";
import { badge, card, empty, heading, link, option } from "../basics.js";
import { h, patch } from "../dom.js";
import {
  BROWSER_ZONE,
  counted,
  duration,
  hourAndMinute,
  secondsUntil,
  serverNow,
} from "../format.js";
import { postActions, postButtons } from "../parts/recipients.js";
import { pager } from "../parts/search.js";
import { refreshSoon, throttled } from "../poll.js";

/** @import { UpcomingPost, View, ViewContext } from "../types.js" */

const PERIOD_MS = 3000;
const SPANS = { 7: "Next 7 days", 31: "Next month", 366: "Next year" };
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "full" });

/** @param {UpcomingPost} post */
function postRow(post) {
  const { job, name, text, at, recipients, audience, staggered, recurring, paused, chat_id } = post;
  const isOne = recipients === 1 && !audience;
  const whom = isOne
    ? `To ${chat_id}`
    : `${audience && !chat_id ? "The audience, about " : ""}${counted(recipients, "recipient")}`;
  const notes = [
    whom,
    staggered && "one after another from then on",
    recurring && "on its schedule",
    `in ${duration(Math.max(1, secondsUntil(at)))}`,
  ];
  return h(
    "li",
    { class: "line post", "data-key": `${job} ${post.number} ${at}` },
    h("strong", "number", hourAndMinute(at)),
    h(
      "div",
      "grow",
      h("p", "", link(name || `Job ${job}`, addressOf(`jobs/${job}`)), text && ` · ${text}`),
      h("p", "muted", notes.filter(Boolean).join(" · ")),
    ),
    paused && badge("Paused", "warn"),
    isOne && !recurring && h("div", "controls", ...postButtons(job, post, ["move", "drop"])),
  );
}

/** @type {(context: ViewContext) => View} */
export function upcomingView({ query }) {
  const span = h(
    "select",
    { "aria-label": "Days to show" },
    ...Object.entries(SPANS).map((it) => option(...it)),
  );
  span.value = query.days && query.days in SPANS ? query.days : "31";
  span.addEventListener("change", () => {
    rememberQuery({ days: span.value });
    refreshSoon();
  });
  const [days, more] = [h("div", "column"), pager(200)];
  const element = h(
    "div",
    "view narrow",
    heading("Upcoming posts", h("span", "muted", `Times in ${BROWSER_ZONE}`), span),
    days,
    more.element,
  );
  let changeCount = 0;
  /** @type {(name: string) => (data: DOMStringMap) => Promise<void>} */
  const changing = (name) => async (data) => {
    await postActions[name]?.(data);
    changeCount += 1;
  };
  onAction(element, { move: changing("move"), drop: changing("drop") });

  const load = throttled(PERIOD_MS, async (/** @type {number[]} */ [dayCount = 0, limit]) => {
    const until = new Date(serverNow() + dayCount * 86_400_000).toISOString();
    /** @type {{ slots: UpcomingPost[] }} */
    const { slots } = await get("v1/slots", { until, limit, paused: "true" });
    const cards = [...new Set(slots.map((it) => DAY.format(new Date(it.at))))].map((day) => {
      const posts = slots.filter((it) => DAY.format(new Date(it.at)) === day);
      return card(day, [], h("ul", "rows compact", ...posts.map(postRow)));
    });
    const none = empty(
      "p",
      "Nothing is due in this time",
      "Scheduled jobs and planned posts appear here.",
    );
    patch(days, ...cards, cards.length === 0 && h("div", "card", none));
    more.show(slots.length, slots.length === limit ? null : slots.length);
  });
  return {
    title: "Upcoming posts",
    element,
    refresh: () => load([Number(span.value), more.limit, changeCount]),
  };
}
