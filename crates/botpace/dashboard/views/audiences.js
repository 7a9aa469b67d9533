// The audience of each bot that has one.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { empty, heading, link, table } from "../basics.js";
import { h, patch } from "../dom.js";
import { botName, number } from "../format.js";
import { importCard } from "../parts/audience-import.js";

/** @import { Audience, View } from "../types.js" */

/** @type {() => View} */
export function audiencesView() {
  const list = h("div", "card");
  return {
    title: "Audiences",
    element: h("div", "view narrow", heading("Audiences"), list, importCard()),
    async refresh() {
      /** @type {{ audiences: Audience[] }} */
      const { audiences } = await get("v1/audiences");
      const rows = audiences.map((it) => ({
        key: `${it.platform} ${it.bot}`,
        cells: [
          link(botName(it), addressOf(`audiences/${it.platform}/${it.bot}`)),
          ...[it.private, it.groups, it.blocked, it.gone, it.opted_out].map(number),
        ],
      }));
      const counts = ["Private chats", "Groups", "Blocked", "Gone", "Opted out"].map(
        (it) => /** @type {[string, string]} */ ([it, "number"]),
      );
      const hint = [
        "An audience is the chats that a bot can write to. Import a list, or have the gateway collect them with ",
        h("code", "", "audience = true"),
        " in its config.",
      ];
      patch(
        list,
        rows.length ? table([["Bot"], ...counts], rows) : empty("p", "No audience yet", ...hint),
      );
    },
  };
}
