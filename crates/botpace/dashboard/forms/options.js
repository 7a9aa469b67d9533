// The options of a new job that most jobs leave as they are.

import { checkbox, folded, given, input, mistake, pair, select, shownIf } from "./fields.js";
import { LABELS } from "./labels.js";

/** @import { Values } from "./fields.js" */

const TEXTS = ["name", "spread", "step", "lateness", "lifetime"];
const SWITCHES = ["posts", "allow_short_step", "fit", "no_albums", "digests", "at_least_once"];

/** @param {(values: Values) => unknown} sellsRate Whether the chosen platform takes Stars. */
export const optionFields = (sellsRate) =>
  folded(
    "More options",
    pair(
      input("spread", { placeholder: "30m" }),
      input("step", { placeholder: "2m" }),
      input("lateness", { placeholder: "1h" }, "How long after its time it may still start."),
      input("lifetime", { placeholder: "7d" }, "How long a recipient is tried."),
      select("lane", [
        ["bulk", "Behind the bot’s other calls"],
        ["normal", "Among them"],
        ["reply", "Before them"],
      ]),
      shownIf(({ when }) => when === "repeat", input("random_offset", { placeholder: "5m" })),
      shownIf(
        sellsRate,
        input(
          "paid_stars",
          { inputmode: "decimal" },
          "Pays for a higher rate. Empty spends nothing.",
        ),
      ),
    ),
    ...SWITCHES.map((name) => checkbox(name)),
  );

/**
 * The options' part of an order.
 *
 * @param {Values} values
 * @param {boolean} sellsRate
 */
export function readOptions(values, sellsRate) {
  const stars = sellsRate ? given(values.paid_stars) : undefined;
  if (stars && !(Number(stars) > 0))
    throw mistake("paid_stars", `“${LABELS.paid_stars}” takes a number above 0`);
  return {
    ...Object.fromEntries(TEXTS.map((name) => [name, given(values[name])])),
    ...Object.fromEntries(SWITCHES.map((name) => [name, Boolean(values[name])])),
    lane: values.lane,
    random_offset: values.when === "repeat" ? given(values.random_offset) : undefined,
    paid_stars: stars && Number(stars),
  };
}
