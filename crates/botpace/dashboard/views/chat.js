// What one chat may be sent now, and when next.

import { addressOf, rememberQuery } from "../address.js";
import { KnownError, get } from "../api.js";
import { badge, bar, empty, heading, link, prose } from "../basics.js";
import { h, patch } from "../dom.js";
import { capitalized, clock, duration, number, rate } from "../format.js";
import { withoutToken } from "../forms/bot.js";
import { formOf, given, labelled } from "../forms/fields.js";
import { refreshSoon } from "../poll.js";

/** @import { Allowance, BotNames, View, ViewContext } from "../types.js" */

/** @param {Allowance} allowance */
function allowanceRow({ kind, may_send_now, next_in_seconds, held_by, waiting, limits }) {
  const notes = [held_by && `held by ${held_by}`, waiting && `${number(waiting)} waiting`];
  return h(
    "li",
    "stack",
    h(
      "div",
      "line",
      h(
        "h3",
        "",
        capitalized(kind),
        h("span", "muted", `\u2002${notes.filter(Boolean).join(" · ")}`),
      ),
      may_send_now ? badge("Now", "good") : badge(`In ${duration(next_in_seconds)}`, "warn"),
    ),
    ...limits.flatMap((limit) => [
      h(
        "p",
        "line muted",
        h("span", "", limit.name),
        h("span", "number", `${number(limit.used)} of ${rate(limit)}`),
      ),
      bar(
        [{ value: limit.used, tone: limit.used < limit.count ? "accent" : "amber" }],
        limit.count,
      ),
    ]),
  );
}

/** @type {(context: ViewContext) => View} */
export function chatView({ overview, query }) {
  const bot = withoutToken(
    h("input", { list: "known-bots", value: query.bot, placeholder: "Its name or id" }),
  );
  const chat = h("input", { value: query.chat });
  const [bots, answer, examples] = [
    h("datalist", { id: "known-bots" }),
    h("div", { "aria-live": "polite" }),
    h("span"),
  ];
  const form = formOf(
    { class: "fields" },
    refreshSoon,
    h("div", "pair", labelled("bot", bot), labelled("chat", chat, examples)),
    bots,
  );
  /** The platform is known only for the bot that the address has named. */
  const question = () => ({
    bot: given(bot.value),
    chat: given(chat.value),
    platform: bot.value === query.bot ? query.platform : undefined,
  });
  form.addEventListener("input", () => {
    patch(answer);
    rememberQuery(question());
    refreshSoon();
  });
  /** @type {BotNames[] | null} */
  let known = null;
  /** A question that was refused is not asked again. */
  let refused = "";

  return {
    title: "Look up a chat",
    element: h(
      "div",
      "view narrow",
      heading("What may this chat be sent?"),
      h("div", "card", form, answer),
    ),
    async refresh({ now, named_bots }) {
      known ??= await get("v1/history/bots").then(
        (it) => it.bots,
        () => [],
      );
      const all = [...named_bots, ...(known ?? [])];
      patch(
        bots,
        ...[...new Set(all.map((it) => it.name ?? it.bot))].map((value) => h("option", { value })),
      );
      const [asked, key] = [question(), JSON.stringify(question())];
      const platform =
        asked.platform ??
        all.find((it) => !asked.bot || [it.name, it.bot].includes(asked.bot))?.platform;
      const forms = overview.platforms.find((it) => it.name === platform)?.examples;
      patch(examples, forms && `Such as ${forms.join(" or ")}`);
      if (!asked.chat)
        return patch(
          answer,
          empty("p", "Give a chat", "The bot can be left out if only one has called."),
        );
      if (key === refused && answer.hasChildNodes()) return;
      try {
        const { summary, kinds } = await get("v1/explain", asked);
        if (key !== JSON.stringify(question())) return;
        const calls = link(
          "Its slow, refused and failed calls",
          addressOf("history", { chat: asked.chat.split("/").at(-1), range: "7d" }),
        );
        patch(
          answer,
          h("p", "padded", ...prose(summary), h("span", "muted", ` As of ${clock(now)}. `), calls),
          h("ul", "rows", ...kinds.map(allowanceRow)),
        );
      } catch (error) {
        if (!(error instanceof KnownError)) throw error;
        if (key !== JSON.stringify(question())) return;
        refused = key;
        patch(
          answer,
          h(
            "p",
            { class: "error padded", role: "alert" },
            ...prose(`${capitalized(error.message)}.`),
          ),
        );
      }
    },
  };
}
