// One freeze or penalty in a list, and the lifting of them.

import { button, notify } from "../actions.js";
import { addressOf } from "../address.js";
import { request } from "../api.js";
import { empty, link } from "../basics.js";
import { h } from "../dom.js";
import { botName, countdown, moment, termsOf, titled } from "../format.js";
import { ask } from "./dialog.js";

/** @import { Freeze, Overview } from "../types.js" */
/** @typedef {Pick<Freeze, "platform" | "bot" | "scope" | "key">} Selection */

/** @type {(freeze: Freeze) => Selection} */
export const selectionOf = ({ platform, bot, scope, key }) => ({ platform, bot, scope, key });

/** @param {Selection} freeze */
const titleOf = ({ scope, key }) => `${titled(scope)} ${key}`.trim();

/**
 * @param {Freeze} freeze
 * @param {Overview} overview
 */
export function freezeRow(freeze, { role }) {
  const [title, selection] = [titleOf(freeze), JSON.stringify(selectionOf(freeze))];
  const { platform, bot, key } = freeze;
  const name =
    role === "gateway" && key
      ? link(title, addressOf("chat", { platform, bot, chat: key }))
      : title;
  return h(
    "li",
    { class: "line", "data-key": selection },
    h(
      "div",
      "grow",
      h("p", "", name),
      h("p", "muted", `${botName(freeze)} · until ${moment(freeze.until)}`),
    ),
    h("span", { class: "number countdown", role: "timer" }, countdown(freeze.seconds_left)),
    button("Lift", "lift", {
      "data-freeze": selection,
      "data-owner": botName(freeze),
      "aria-label": `Lift ${title} of ${botName(freeze)}`,
    }),
  );
}

/** @param {Overview} overview */
export const noFreezes = ({ role }) =>
  role === "guard"
    ? empty("li", "No penalties", "A caller that earns one counts down here.")
    : empty("li", "Nothing is frozen", "A pause that a platform asks for counts down here.");

/**
 * @param {Selection[]} freezes
 * @param {Overview} overview
 * @param {string} [owner] The name of the bot or the caller, if there is one freeze.
 */
export async function lift(freezes, overview, owner) {
  const [terms, [only]] = [termsOf(overview), freezes];
  const what =
    only && freezes.length === 1
      ? `this ${terms.freeze}`
      : `${freezes.length} ${terms.freezes.toLowerCase()}`;
  const effect =
    overview.role === "guard"
      ? "The caller’s counter for that limit starts afresh, and its calls pass again at once."
      : "The calls that wait go at once. If the platform still counts the pause, it may answer with a longer one.";
  let lifted = 0;
  const isDone = await ask({
    title: `Lift ${what}?`,
    describe: () => [
      only && owner && h("strong", "", `${titleOf(only)} of ${owner}`),
      h("p", "", effect),
    ],
    yes: "Lift",
    async run() {
      for (const it of freezes)
        lifted += (await request("POST", "v1/freezes/lift", it)).freezes.length;
    },
  });
  if (isDone) notify(lifted ? `Lifted ${lifted}.` : "There was nothing left to lift.");
}

/** @type {(overview: Overview) => import("../actions.js").Actions} */
export const freezeActions = (overview) => ({
  lift: ({ freeze = "", owner }) => lift([JSON.parse(freeze)], overview, owner),
});
