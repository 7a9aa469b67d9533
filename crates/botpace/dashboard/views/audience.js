// One bot's audience: its counts, its export, and what can be done to one chat or to all.

import { button, notify, onAction } from "../actions.js";
import { addressOf, goTo, withQuery } from "../address.js";
import { get, request } from "../api.js";
import { badge, card, empty, figure, link } from "../basics.js";
import { h, patch } from "../dom.js";
import { botName, counted, number, titled } from "../format.js";
import { errorLine, formOf, given, input, mistake, valuesOf } from "../forms/fields.js";
import { importCard } from "../parts/audience-import.js";
import { ask } from "../parts/dialog.js";

/** @import { Query } from "../address.js" */
/** @import { Audience, Member, View, ViewContext } from "../types.js" */
/** @typedef {(rest?: string, query?: Query) => string} PathOf */

/**
 * A card with one field, whose answer is dropped when the field changes.
 *
 * @param {string} title
 * @param {HTMLElement} field
 * @param {string} action
 * @param {(values: Record<string, string>) => Promise<import("../dom.js").Child[]>} answer
 */
function questionCard(title, field, action, answer) {
  const [result, error] = [h("div", "stack"), errorLine()];
  const submit = () =>
    error.attempt(form, async () => patch(result, ...(await answer(valuesOf(form)))));
  const form = formOf(
    { class: "fields" },
    submit,
    h("div", "inline", field, h("button", "", action)),
    error.element,
    result,
  );
  form.addEventListener("input", () => patch(result));
  return { element: card(title, [], form), result };
}

/** @param {PathOf} path */
const segmentCard = (path) =>
  questionCard(
    "Count and export",
    input("where", { placeholder: 'language == "uk"' }),
    "Count",
    async (values) => {
      const where = given(values.where);
      /** @type {Audience} */
      const found = await request("GET", path("", { where }));
      const download = (/** @type {string} */ format) =>
        link(`Export as ${format.toUpperCase()}`, path("/export", { where, format }), {
          download: true,
        });
      return [
        h(
          "p",
          "",
          `${counted(found.chats, "chat")}, of which a job would go to ${number(found.private)}.`,
        ),
        h("p", "controls", download("csv"), download("json")),
      ];
    },
  ).element;

/** @param {Member} member */
function memberOf({ chat_id, status, row }) {
  const cells = Object.entries(row).filter(
    ([name, value]) => value && !["chat_id", "status"].includes(name),
  );
  const of = { "data-chat": chat_id };
  return [
    h(
      "div",
      "line",
      h("h3", "", chat_id),
      badge(titled(status), status === "active" ? "good" : "warn"),
    ),
    h(
      "dl",
      "details flush",
      ...cells.flatMap(([name, value]) => [h("dt", "", name), h("dd", "", value)]),
    ),
    h(
      "div",
      "controls",
      status !== "active" && button("Make active", "opt-in", of),
      status !== "opted_out" && button("Opt out", "opt-out", of),
      button("Forget", "forget", of),
    ),
  ];
}

/** @param {PathOf} path */
function memberCard(path) {
  const { element, result } = questionCard(
    "One chat",
    input("chat"),
    "Look up",
    async ({ chat = "" }) => {
      if (!given(chat)) throw mistake("chat", "Give a chat’s id");
      const id = encodeURIComponent(chat.trim());
      const absent = [
        h("p", "", "It is not in the audience."),
        h("div", "controls", button("Opt out", "opt-out", { "data-chat": id })),
      ];
      return get(path(`/chats/${id}`)).then(memberOf, (error) =>
        error?.status === 404 ? absent : Promise.reject(error),
      );
    },
  );
  /** @type {(action: string) => (data: DOMStringMap) => Promise<void>} */
  const changing =
    (action) =>
    async ({ chat }) =>
      patch(result, ...memberOf(await request("POST", path(`/chats/${chat}/${action}`))));
  onAction(element, {
    "opt-in": changing("opt-in"),
    "opt-out": changing("opt-out"),
    forget: ({ chat }) =>
      ask({
        title: "Forget this chat?",
        describe: () => [
          h(
            "p",
            "",
            `All that is kept of ${chat} is removed, and so is its opt-out. It joins anew when it is next seen.`,
          ),
        ],
        yes: "Forget it",
        isDangerous: true,
        run: () =>
          request("DELETE", path(`/chats/${chat}`)).then(() =>
            patch(result, h("p", "", "It is forgotten.")),
          ),
      }),
  });
  return element;
}

/** @type {(context: ViewContext) => View} */
export function audienceView({ overview, parts: [platform = "", bot = ""] }) {
  /** @type {PathOf} */
  const path = (rest = "", query = {}) =>
    withQuery(`v1/audiences/${bot}${rest}`, { platform, ...query });
  const [head, tiles, columns] = [h("header", "heading"), h("dl", "figures"), h("p", "muted")];
  const body = h(
    "div",
    { class: "view", hidden: true },
    tiles,
    columns,
    h(
      "div",
      "split even",
      h("div", "column", segmentCard(path), memberCard(path)),
      h("div", "column", importCard({ platform, bot })),
    ),
  );
  const element = h("div", "view", head, body);
  onAction(head, {
    "forget-all": () =>
      ask({
        title: "Forget the whole audience?",
        describe: async () => [
          h(
            "p",
            "",
            `All ${counted((await get(path())).chats, "chat")} are removed, with their opt-outs. This cannot be undone.`,
          ),
        ],
        yes: "Forget them all",
        isDangerous: true,
        async run() {
          await request("DELETE", path());
          notify("The audience is forgotten.");
          goTo("audiences");
        },
      }),
  });
  const named = overview.named_bots.find((it) => it.platform === platform && it.bot === bot);
  const compose = `${addressOf("new", { source: "audience", platform })}&bot=${encodeURIComponent(named?.name ?? "")}`;

  return {
    title: "Audience",
    element,
    async refresh() {
      /** @type {Audience | null} */
      const it = await get(path()).catch((error) =>
        error?.status === 404 ? null : Promise.reject(error),
      );
      body.hidden = !it;
      if (!it)
        return patch(
          head,
          empty("p", "This bot has no audience", link("All audiences", "#/audiences")),
        );
      patch(
        head,
        h("h1", "", `Audience of ${botName(it)}`),
        h(
          "div",
          "controls",
          link("Write to them", compose, { class: "button primary" }),
          button("Forget all", "forget-all"),
        ),
      );
      patch(
        tiles,
        figure("Private chats", number(it.private), "A job goes to these"),
        figure("Groups", number(it.groups), "And channels"),
        figure("Blocked", number(it.blocked), "Have blocked the bot"),
        figure("Gone", number(it.gone), "Cannot be written to"),
        figure("Opted out", number(it.opted_out), "By an operator"),
      );
      patch(columns, `Columns for a message or a condition: ${it.columns.join(", ")}`);
    },
  };
}
