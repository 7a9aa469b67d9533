// A guard's grants, and one caller's counters.

import { button, notify, onAction } from "../actions.js";
import { get, request } from "../api.js";
import { card, empty, heading, prose, table } from "../basics.js";
import { h, patch } from "../dom.js";
import { capitalized, duration, moment, number, rate } from "../format.js";
import {
  errorLine,
  formOf,
  given,
  input,
  mistake,
  pair,
  select,
  valuesOf,
} from "../forms/fields.js";
import { ask } from "../parts/dialog.js";
import { pager } from "../parts/search.js";

/** @import { Grant, GrantList, Usage, View, ViewContext } from "../types.js" */
/** @typedef {Record<string, string>} Keys */

/** @param {Keys} keys */
const inWords = (keys) =>
  Object.entries(keys)
    .map((it) => it.join("="))
    .join(" ");

/**
 * @param {string | undefined} text Such as `bot_id=42 channel=c1`.
 * @returns {Keys}
 */
function readKeys(text = "") {
  const words = text
    .replace(/\s*=\s*/g, "=")
    .split(/[\s,]+/)
    .filter(Boolean);
  if (words.length === 0 || words.some((word) => word.indexOf("=") < 1))
    throw mistake("caller", "name the caller as `key=value`, with spaces between several");
  return Object.fromEntries(words.map((word) => word.split(/=(.*)/, 2)));
}

/** @param {Grant} grant */
function grantRow({ id, keys, times, limits, reason, until, seconds_left, warning }) {
  const about = [limits.join(", "), `until ${moment(until)}, in ${duration(seconds_left)}`, reason];
  return h(
    "li",
    { class: "line", "data-key": id },
    h(
      "div",
      "grow",
      h("p", "", inWords(keys)),
      h("p", "muted", about.filter(Boolean).join(" · ")),
      warning && h("p", "advice", ...prose(`${capitalized(warning)}.`)),
    ),
    h("span", "number", `× ${times}`),
    button("Remove", "remove", {
      "data-id": id,
      "data-caller": inWords(keys),
      "aria-label": `Remove the grant for ${inWords(keys)}`,
    }),
  );
}

/** @param {Usage} usage */
function usageTable({ limits, known, unknown }) {
  const rows = Object.entries(limits).map(([name, it]) => ({
    key: name,
    cells: [
      name,
      rate(it),
      number(it.used),
      it.next_in_seconds ? `In ${duration(it.next_in_seconds)}` : "Now",
      button("Reset", "reset", { "data-limit": name, "aria-label": `Reset ${name}` }),
    ],
  }));
  const notes = [
    Object.keys(known).length > 0 && `This caller also has ${inWords(known)}.`,
    unknown.length > 0 && `The guard does not know its ${unknown.join(" or ")}, so give that too.`,
  ];
  return [
    ...notes.map((note) => note && h("p", "fields muted", note)),
    rows.length === 0
      ? empty("p", "No counter fits", "Give all the keys that a limit is counted by.")
      : table([["Limit"], ["Allows"], ["Used", "number"], ["Next call"], [""]], rows),
  ];
}

/** @param {string[]} keys */
const hintOf = (keys) => `Each as key=value. The keys are ${keys.join(", ")}.`;

/**
 * @param {GrantList} known
 * @param {string} caller
 */
async function add({ keys, limits }, caller) {
  const named = limits.map((name) => /** @type {[string, string]} */ ([name, name]));
  const isDone = await ask({
    title: "New grant",
    describe: () => [h("p", "", "It multiplies one caller’s limits until it runs out.")],
    fields: [
      input("caller", { value: caller }, hintOf(keys)),
      pair(
        input("times", { inputmode: "decimal", value: "2" }),
        input("lasts", { value: "24h" }, "Such as `90m`, `24h` or `30d`."),
      ),
      select("limit", [["", "All of the caller’s own"], ...named]),
      input("reason", { maxlength: 200 }),
    ],
    yes: "Grant",
    async run(values) {
      const [keys, times] = [readKeys(values.caller), Number(values.times?.replace(",", "."))];
      if (!(times > 0) || /,\d{3}/.test(values.times ?? ""))
        throw mistake("times", "the factor is a number such as 5 or 0.5");
      const { lasts, limit, reason } = values;
      const grant = { keys, times, for: lasts?.trim(), limit: given(limit), reason: given(reason) };
      await request("POST", "v1/grants", grant);
    },
  });
  if (isDone) notify("Granted.");
}

/** @type {(context: ViewContext) => View} */
export function grantsView({ query }) {
  const [list, counters, more, error] = [h("ul", "rows compact"), h("div"), pager(50), errorLine()];
  const hint = h("span");
  /** @type {Keys | null} */
  let shown = null;
  /** @param {Keys} keys */
  async function show(keys) {
    const before = shown;
    const usage = await request("POST", "v1/usage", keys);
    // Another caller has been asked for meanwhile.
    if (before !== shown) return;
    shown = keys;
    patch(counters, ...usageTable(usage));
  }
  const form = formOf(
    { class: "fields" },
    (it) =>
      error.attempt(it, () => {
        shown = null;
        patch(counters);
        return show(readKeys(valuesOf(it).caller));
      }),
    input("caller", { value: query.caller }, hint),
    error.element,
    h("div", "controls", h("button", "", "Show counters")),
  );
  if (query.caller) queueMicrotask(() => form.requestSubmit());

  const element = h(
    "div",
    "view",
    heading("Grants", button("New grant", "add", { class: "primary" })),
    card("In force", [], list, more.element),
    card("Counters", [], form, counters),
  );
  onAction(element, {
    add: async () => add(await get("v1/grants"), valuesOf(form).caller ?? ""),
    async remove({ id, caller = "" }) {
      const isDone = await ask({
        title: "Remove this grant?",
        describe: () => [h("strong", "", caller), h("p", "", "Its usual limits apply at once.")],
        yes: "Remove",
        run: () => request("DELETE", `v1/grants/${id}`),
      });
      if (isDone) notify("Removed.");
    },
    async reset({ limit }) {
      const keys = shown;
      const isDone = await ask({
        title: `Reset ${limit}?`,
        describe: () => [h("p", "", "The counter starts afresh, and any penalty on it ends.")],
        yes: "Reset",
        run: () => request("POST", "v1/usage/reset", { keys, limit }),
      });
      if (isDone) notify("Reset.");
    },
  });
  return {
    title: "Grants",
    element,
    async refresh() {
      /** @type {GrantList} */
      const { grants, keys } = await get("v1/grants");
      patch(hint, hintOf(keys));
      const rows = grants.slice(0, more.limit).map(grantRow);
      const none = empty("li", "No grants", "A grant gives one caller other limits for a time.");
      patch(list, ...rows, rows.length === 0 && none);
      more.show(rows.length, grants.length);
      if (shown) await show(shown);
    },
  };
}
