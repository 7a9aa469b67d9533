// Every bot, or a guard's every caller, with a search.

import { empty, heading, link } from "../basics.js";
import { h, patch } from "../dom.js";
import { counted, number, termsOf } from "../format.js";
import { botRow, noBots } from "../parts/bot-row.js";
import { pager, searchField } from "../parts/search.js";

/** @import { View, ViewContext } from "../types.js" */

/** @type {(context: ViewContext) => View} */
export function botsView({ overview, query }) {
  const terms = termsOf(overview);
  const search = searchField("Search by name, id or health", query.search);
  const [list, summary, more] = [h("ul", "rows"), h("span", "muted"), pager(50)];
  const lookup =
    overview.role === "gateway" && link("Look up a chat", "#/chat", { class: "button" });
  return {
    title: terms.bots,
    element: h(
      "div",
      "view",
      heading(terms.bots, summary, search, lookup),
      h("div", "card", list, more.element),
    ),
    selection: () => ({ search: search.value, limit: more.limit }),
    refresh(latest) {
      const { bots, totals, found } = latest;
      const none = totals.bots === 0 ? noBots(latest) : empty("li", "None fits the search");
      patch(list, ...bots.map((it) => botRow(it, latest)), bots.length === 0 && none);
      patch(
        summary,
        `${number(totals.healthy_bots)} of ${counted(totals.bots, terms.bot.toLowerCase())} healthy`,
      );
      more.show(bots.length, found.bots);
    },
  };
}
