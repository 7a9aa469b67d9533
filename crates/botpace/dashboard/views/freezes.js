// Every freeze or penalty, with a search, and the limits that a gateway has learned.

import { button, onAction } from "../actions.js";
import { get } from "../api.js";
import { card, empty, heading } from "../basics.js";
import { h, patch } from "../dom.js";
import { botName, duration, number, termsOf, titled } from "../format.js";
import { freezeActions, freezeRow, lift, noFreezes, selectionOf } from "../parts/freeze-row.js";
import { pager, searchField } from "../parts/search.js";

/** @import { Lesson, Overview, View, ViewContext } from "../types.js" */

/** @type {Record<string, string>} */
const FINDINGS = {
  cautious_cost: "Calls are charged in full",
  no_reply_burst: "Replies are spaced like other messages",
  binds_replies: "Replies count against it too",
};

/** @param {Lesson} lesson */
function lessonRow(lesson) {
  const { name, key, kind, value, seconds_left } = lesson;
  const finding =
    typeof value !== "number"
      ? (FINDINGS[kind] ?? titled(kind))
      : kind === "count"
        ? `Lowered to ${number(value)}`
        : `${duration(value)} apart`;
  return h(
    "li",
    "line",
    h(
      "div",
      "",
      h("p", "", `${titled(name)} ${key}`),
      h("p", "muted", `${botName(lesson)} · for ${duration(seconds_left)} more`),
    ),
    h("span", "number", finding),
  );
}

/** @type {(context: ViewContext) => View} */
export function freezesView({ overview, query }) {
  const [{ freezes: title }, isGateway] = [termsOf(overview), overview.role === "gateway"];
  const search = searchField(
    isGateway ? "Search by bot, chat or scope" : "Search by caller or limit",
    query.search,
  );
  const [list, lessons, controls] = [
    h("ul", "rows compact"),
    h("ul", "rows compact"),
    h("span", "controls"),
  ];
  const [more, moreLessons] = [pager(50), pager(50)];
  const element = h(
    "div",
    "view",
    heading(title, search),
    card("In force", [controls], list, more.element),
    isGateway && card("Learned limits", [], lessons, moreLessons.element),
  );
  onAction(element, {
    ...freezeActions(overview),
    async "lift-found"() {
      /** @type {Overview} */
      const found = await get("v1/overview", { search: search.value, limit: 10_000 });
      await lift(found.freezes.map(selectionOf), overview);
    },
  });
  return {
    title,
    element,
    selection: () => ({ search: search.value, limit: Math.max(more.limit, moreLessons.limit) }),
    refresh(latest) {
      const { freezes, learned, found, totals } = latest;
      const none = totals.freezes === 0 ? noFreezes(latest) : empty("li", "None fits the search");
      patch(list, ...freezes.map((it) => freezeRow(it, latest)), freezes.length === 0 && none);
      const count =
        found.freezes < totals.freezes
          ? `${number(found.freezes)} of ${number(totals.freezes)}`
          : `${number(totals.freezes)} in all`;
      patch(
        controls,
        h("span", "muted", count),
        found.freezes > 1 && button(`Lift these ${number(found.freezes)}`, "lift-found"),
      );
      more.show(freezes.length, found.freezes);
      const nothing = empty(
        "li",
        "Nothing learned",
        "If 429s show that a limit is lower than the profile says, it appears here.",
      );
      patch(lessons, ...learned.map(lessonRow), learned.length === 0 && nothing);
      moreLessons.show(learned.length, found.learned);
    },
  };
}
