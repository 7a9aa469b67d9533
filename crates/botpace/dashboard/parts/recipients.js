// A job's recipients, by how they stand, with what can be done for each state.

import { button, onAction } from "../actions.js";
import { addressOf, rememberQuery } from "../address.js";
import { get, request } from "../api.js";
import { card, empty, link, table } from "../basics.js";
import { h, patch } from "../dom.js";
import { BROWSER_ZONE, capitalized, moment, number, serverNow, wallTime } from "../format.js";
import { input } from "../forms/fields.js";
import { assertAhead } from "../forms/timing.js";
import { ask } from "./dialog.js";
import { pager } from "./search.js";

/** @import { Job, Recipient, RecipientState } from "../types.js" */

/** @type {Record<RecipientState, string>} */
const MEANINGS = {
  pending: "These have not been sent yet.",
  sent: "The platform has confirmed these.",
  failed:
    "The platform turned these down, as it does for a user who has blocked the bot. They have not got the message.",
  unknown:
    "Their messages were sent, and no answer came. They may or may not have the message, so botpace has not sent it again.",
  expired: "Their time ran out before they could be sent.",
  cancelled:
    "These were cancelled or dropped, or left out because they had blocked the bot or opted out.",
};
const STATES = /** @type {RecipientState[]} */ (Object.keys(MEANINGS));
const RETRIED = ["failed", "unknown", "expired"];

/** @type {(state: RecipientState, job: Job) => string} */
function meaningOf(state, { kind }) {
  if (kind === "schedule" && state === "pending") return "Each run goes to these.";
  if (!["edit", "delete"].includes(kind) || state === "sent") return MEANINGS[state];
  return state === "unknown"
    ? "No answer came, so their copies may or may not have changed."
    : "Their copies stand as they were.";
}

/** @type {import("../actions.js").Actions} */
export const postActions = {
  move: ({ job, post, chat, at = "" }) =>
    ask({
      title: "Move this post",
      describe: () => [
        h("p", "", `Post ${post}, to ${chat}. The time is in your zone, ${BROWSER_ZONE}.`),
      ],
      fields: [
        input("at", {
          type: "datetime-local",
          value: wallTime(Math.max(Date.parse(at), serverNow())),
        }),
      ],
      yes: "Move",
      async run({ at: time = "" }) {
        assertAhead(time, BROWSER_ZONE);
        await request("PATCH", `v1/jobs/${job}/recipients/${post}`, {
          at: time,
          zone: BROWSER_ZONE,
        });
      },
    }),
  drop: ({ job, post, chat }) =>
    ask({
      title: "Drop this post?",
      describe: () => [
        h(
          "p",
          "",
          `Post ${post} will not go to ${chat}. To bring it back, move it on its job’s page.`,
        ),
      ],
      yes: "Drop",
      isDangerous: true,
      run: () => request("DELETE", `v1/jobs/${job}/recipients/${post}`),
    }),
};

/**
 * @param {number} job
 * @param {{ number: number, chat_id: string, at: string }} post
 * @param {string[]} actions
 */
export const postButtons = (job, { number: post, chat_id, at }, actions) =>
  actions.map((action) =>
    button(capitalized(action), action, {
      "data-job": job,
      "data-post": post,
      "data-chat": chat_id,
      "data-at": at,
      "aria-label": `${capitalized(action)} post ${post}`,
    }),
  );

/**
 * @param {Job} job
 * @param {Recipient} recipient
 */
function row(job, recipient) {
  const { chat_id, state, reason, text, row: cells } = recipient;
  const canMove =
    job.kind === "send" && job.state !== "cancelled" && !["sent", "unknown"].includes(state);
  const actions = canMove ? ["move", ...(state === "pending" ? ["drop"] : [])] : [];
  const ownCells = Object.values(cells)
    .filter((cell) => cell && cell !== chat_id)
    .join(" · ");
  const details = [
    reason,
    text ?? (ownCells.length > 80 ? `${ownCells.slice(0, 80)}…` : ownCells),
  ].filter(Boolean);
  return {
    key: recipient.number,
    cells: [
      number(recipient.number),
      link(chat_id, addressOf("history", { chat: chat_id, range: "7d" })),
      job.kind !== "schedule" && moment(recipient.at),
      details.map((it, place) => h("p", place === 0 && reason ? "" : "muted", it)),
      postButtons(job.id, recipient, actions),
    ],
  };
}

/** @param {string} [first] The state to show. The default is the one that most needs a look. */
export function recipientsCard(first) {
  const [tabs, body, more, exports] = [
    h("div", "tabs"),
    h("div"),
    pager(10),
    h("span", "controls"),
  ];
  const element = card("Recipients", [exports], tabs, body, more.element);
  let chosen = STATES.find((it) => it === first);
  onAction(element, {
    ...postActions,
    show({ state }) {
      chosen = STATES.find((it) => it === state);
      rememberQuery({ state });
    },
  });

  /** @param {Job} job */
  async function refresh(job) {
    const present = STATES.filter((it) => job[it] > 0);
    const state =
      present.find((it) => it === chosen) ??
      present.find((it) => RETRIED.includes(it)) ??
      present[0];
    // The list must not change its subject under the pointer.
    chosen = state;
    /** @type {(text: string, query: string) => HTMLElement} */
    const download = (text, query) =>
      link(text, `v1/jobs/${job.id}/export?${query}&text=${job.kind === "queue"}`, {
        download: true,
      });
    patch(
      tabs,
      ...present.map((it) =>
        button(`${capitalized(it)} ${number(job[it])}`, "show", {
          "data-state": it,
          "data-key": it,
          "aria-pressed": String(it === state),
        }),
      ),
    );
    patch(
      exports,
      ...(state
        ? [download("Export all as CSV", "format=csv"), download("JSON", "format=json")]
        : []),
    );
    if (!state)
      return patch(
        body,
        empty(
          "p",
          "None",
          job.audience && !job.finished_at && "They are taken from the audience when it starts.",
        ),
      );

    /** @type {{ recipients: Recipient[] }} */
    const { recipients } = await get(`v1/jobs/${job.id}/recipients`, {
      state,
      limit: more.limit,
      text: String(job.kind === "queue"),
    });
    const canRetry =
      RETRIED.includes(state) && job.state !== "cancelled" && job.kind !== "schedule";
    const retry =
      canRetry &&
      button(`Retry the ${state}`, "retry", {
        "data-job": job.id,
        "data-state": state,
        "data-key": state,
      });
    patch(
      body,
      h(
        "div",
        "line padded",
        h("p", "small grow", meaningOf(state, job)),
        h("div", "controls", download(`Export the ${state}`, `state=${state}`), retry),
      ),
      table(
        [
          ["No.", "narrow"],
          ["Chat"],
          [state === "pending" ? "Due" : "Ended"],
          ["Details", "broad"],
          ["", "buttons"],
        ],
        recipients.map((it) => row(job, it)),
      ),
    );
    more.show(recipients.length, job[state]);
  }

  return { element, refresh };
}
