// The busiest chats, and the dialog that says what one chat may be sent.

import { Refusal, causeOf, get } from "./api.js";
import { byId, h, onButton, patch, steadied } from "./dom.js";
import { botName, capitalized, duration, number, rate } from "./format.js";
import { badge, bar, empty, option, prose, table } from "./parts.js";
import { refreshSoon } from "./poll.js";

/** @import { Allowance, Bot, Chat, Overview } from "./types.js" */

const MOST_CHATS = 6;

const list = byId("chats", HTMLElement);
const opener = byId("look-up", HTMLButtonElement);
const dialog = byId("lookup", HTMLDialogElement);
const botField = byId("lookup-bot", HTMLSelectElement);
const chatField = byId("lookup-chat", HTMLInputElement);
const answer = byId("lookup-answer", HTMLElement);

/** @type {Bot[]} */
let bots = [];
/** @type {Chat[]} */
let shown = [];
/** @type {Record<string, string> | null} */
let question = null;

/** @param {{ platform: string, fingerprint: string }} bot */
const botKey = ({ platform, fingerprint }) => JSON.stringify({ platform, bot: fingerprint });

/** @param {Chat} chat */
const chatKey = (chat) => botKey(chat) + chat.chat;

function ask() {
  const chat = chatField.value.trim();
  question = chat && botField.value ? { ...JSON.parse(botField.value), chat } : null;
  refreshSoon();
}

/** @param {Chat} [chat] */
function open(chat) {
  const choices = new Map([...bots, ...shown].map((it) => [botKey(it), botName(it, bots)]));
  patch(botField, ...[...choices].map(([key, name]) => option(key, name)));
  if (chat) botField.value = botKey(chat);
  chatField.value = chat?.chat ?? "";
  patch(answer);
  dialog.showModal();
  ask();
}

opener.addEventListener("click", () => open());
onButton(list, ({ chat }) => open(shown.find((it) => chatKey(it) === chat)));
byId("lookup-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});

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

async function refreshAnswer() {
  const asked = question;
  if (!dialog.open || !asked) return;
  try {
    const { summary, kinds } = await get("v1/explain", asked);
    if (asked !== question) return;
    patch(answer, h("p", "", ...prose(summary)), h("ul", "rows", ...kinds.map(allowanceRow)));
  } catch (error) {
    if (asked !== question) return;
    if (error instanceof Refusal) question = null;
    patch(answer, h("p", { class: "error", role: "alert" }, ...prose(capitalized(causeOf(error)))));
  }
}

/** @param {Overview} overview */
export async function refreshChats(overview) {
  bots = overview.bots;
  opener.disabled = bots.length === 0;
  shown = steadied(list, shown, overview.chats.slice(0, MOST_CHATS), chatKey);
  const isGateway = overview.role === "gateway";
  const rows = shown.map((it) =>
    h(
      "tr",
      { "data-key": chatKey(it) },
      h(
        "td",
        { title: it.chat },
        isGateway
          ? h("button", { class: "plain clip", "data-chat": chatKey(it) }, it.chat)
          : it.chat,
      ),
      h("td", "muted", botName(it, bots)),
      h("td", "number narrow", number(it.calls)),
      isGateway && h("td", "number", duration(it.waited_seconds)),
    ),
  );
  /** @type {[string, string?][]} */
  const columns = [["Chat", "chat"], ["Bot"], ["Calls", "number narrow"]];
  if (isGateway) columns.push(["Waited", "number"]);
  patch(
    list,
    rows.length
      ? table(columns, rows)
      : empty("p", "No recent chats", "Those with the most calls in the last minutes appear here."),
  );
  await refreshAnswer();
}
