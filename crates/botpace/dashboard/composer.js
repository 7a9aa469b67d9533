// The form for a new broadcast. Only what has been previewed can be started.

import { Refusal, causeOf, post } from "./api.js";
import { byId, patch } from "./dom.js";
import { capitalized } from "./format.js";
import { revealJob } from "./jobs.js";
import { empty, option, prose } from "./parts.js";
import { previewOf } from "./preview.js";

/** @import { Overview } from "./types.js" */

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const dialog = byId("composer", HTMLDialogElement);
const form = byId("order", HTMLFormElement);
const bot = byId("order-bot", HTMLSelectElement);
const platform = byId("order-platform", HTMLSelectElement);
const token = byId("order-token", HTMLInputElement);
const list = byId("order-list", HTMLInputElement);
const chats = byId("order-chats", HTMLInputElement);
const text = byId("order-text", HTMLTextAreaElement);
const when = byId("order-when", HTMLSelectElement);
const preview = byId("preview", HTMLElement);
const error = byId("order-error", HTMLElement);
const start = byId("order-start", HTMLButtonElement);

/** @type {Pick<Overview, "platforms" | "named_bots">} */
let choices = { platforms: [], named_bots: [] };
/** It changes with the order, so that trying the same one again cannot make a second job. */
let idempotencyKey = "";
/** Counts the edits that outdate a preview. */
let revision = 0;
let isStarting = false;

/** @param {Overview} overview */
export function offerChoices(overview) {
  choices = overview;
}

function renewKey() {
  // `crypto.randomUUID` exists only on HTTPS and localhost.
  idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Shows the fields that the choices so far call for. */
function arrange() {
  const named = choices.named_bots.find((it) => it.name === bot.value);
  const { parse_modes = [], example = "" } =
    choices.platforms.find((it) => it.name === (named?.platform ?? platform.value)) ?? {};
  byId("order-token-fields", HTMLElement).hidden = Boolean(named);
  chats.placeholder = example;
  patch(
    byId("order-markup", HTMLSelectElement),
    option("", "The platform’s default"),
    ...parse_modes.map((mode) => option(mode, mode)),
    option("none", "None"),
  );
  for (const name of ["at", "cron"]) {
    byId(`order-${name}-field`, HTMLElement).hidden = when.value !== name;
    byId(`order-${name}`, HTMLInputElement).disabled = when.value !== name;
  }
  const zone = byId("order-zone", HTMLElement);
  [zone.hidden, zone.textContent] = [when.value === "now", `In your time zone, ${ZONE}.`];
  start.textContent = when.value === "now" ? "Start sending" : "Schedule";
}

function dropPreview() {
  revision += 1;
  start.disabled = true;
  patch(
    preview,
    empty(
      "p",
      "Preview before you send",
      "It checks the whole list, and shows the first messages and how long all will take.",
    ),
  );
}

/** @param {boolean} withToken A preview needs none. */
function submission(withToken) {
  /** @type {Record<string, unknown>} */
  const order = { text: text.value, zone: ZONE };
  // The fields that have a name are the order's keys of that name.
  for (const [name, value] of new FormData(form)) order[name] = String(value).trim() || undefined;
  if (bot.value) order.bot = bot.value;
  else
    Object.assign(order, {
      platform: platform.value,
      token: withToken ? token.value.trim() : undefined,
    });

  const file = list.files?.[0];
  if (!file) order.recipients = chats.value.split(/[\s,;]+/).filter(Boolean);
  const body = new FormData();
  body.append("job", JSON.stringify(order));
  if (file) body.append("recipients", file);
  return body;
}

/**
 * @param {string} message
 * @param {HTMLElement} [field]
 */
function complain(message, field) {
  patch(error, ...prose(message));
  field?.focus();
}

async function showPreview() {
  if (!list.value && !chats.value.trim())
    return complain("Choose a list, or type some chat ids.", list);
  complain("");
  dropPreview();
  const previewed = revision;
  patch(preview, empty("p", "Checking the list…"));
  try {
    const survey = await post("v1/jobs?dry_run=true", { body: submission(false) });
    if (previewed !== revision) return;
    patch(preview, ...previewOf(survey, when.value === "now"));
    preview.scrollIntoView({ block: "nearest" });
    start.disabled = false;
  } catch (failure) {
    if (previewed !== revision) return;
    dropPreview();
    const hint =
      failure instanceof Refusal || !list.value
        ? ""
        : ". If the list’s file has changed, choose it again.";
    complain(capitalized(causeOf(failure)) + hint);
  }
}

async function startJob() {
  if (isStarting) return;
  if (!bot.value && !token.value.trim()) return complain("Give the bot’s token.", token);
  complain("");
  isStarting = true;
  start.ariaDisabled = "true";
  try {
    const job = await post("v1/jobs", {
      body: submission(true),
      headers: { "Idempotency-Key": idempotencyKey },
    });
    form.reset();
    dialog.close();
    revealJob(job.id);
  } catch (failure) {
    const hint = failure instanceof Refusal ? "" : ". Trying again cannot make a second job.";
    complain(capitalized(causeOf(failure)) + hint);
  } finally {
    isStarting = false;
    start.ariaDisabled = null;
  }
}

byId("compose", HTMLButtonElement).addEventListener("click", () => {
  patch(
    bot,
    ...choices.named_bots.map(({ name }) => option(name, name)),
    option("", "Another bot, by its token"),
  );
  patch(platform, ...choices.platforms.map(({ name }) => option(name, name)));
  byId("order-bot-field", HTMLElement).hidden = choices.named_bots.length === 0;
  arrange();
  dropPreview();
  complain("");
  dialog.showModal();
  byId("order-name", HTMLInputElement).focus();
});

form.addEventListener("input", ({ target }) => {
  if (target === list) chats.value = "";
  if (target === chats) list.value = "";
  if (target !== token) dropPreview();
  renewKey();
  complain("");
  arrange();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  void showPreview();
});

start.addEventListener("click", startJob);
