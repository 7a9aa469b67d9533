// The form for a new job. Only what has been previewed can be started.

import { button, onAction } from "../actions.js";
import { addressOf, goTo, rememberQuery, withQuery } from "../address.js";
import { KnownError, get, isUnanswered, request } from "../api.js";
import { card, empty, heading, link } from "../basics.js";
import { h, patch } from "../dom.js";
import { BROWSER_ZONE, moment, number } from "../format.js";
import { botFields, checkToken, credentialOf, platformOf } from "../forms/bot.js";
import { draftStore } from "../forms/draft.js";
import { errorLine, formOf, given, input, mistake, setValues, valuesOf } from "../forms/fields.js";
import { markupOf, messageFields } from "../forms/message.js";
import { optionFields, readOptions } from "../forms/options.js";
import { recipientFields, upload } from "../forms/recipients.js";
import { readTiming, timingFields } from "../forms/timing.js";
import { ask } from "../parts/dialog.js";
import { isUnfinished, jobName } from "../parts/job-row.js";
import { surveyOf } from "../parts/survey.js";

/** @import { Job, Recipient, Survey, View, ViewContext } from "../types.js" */

/** As on the command line: long enough for a second try, and short enough for a daily post. */
const SAME_WITHIN = "12h";

// `crypto.randomUUID` exists only on HTTPS and localhost.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Makes the job. If just the same one exists, as after a lost answer, asks what to do.
 *
 * @param {FormData} body
 * @param {string} key Makes a wanted repeat go only once, however often it is tried.
 * @returns {Promise<Job | null>} `null` if the operator has gone back.
 */
async function submit(body, key) {
  /** @type {Job & { survey?: Survey }} */
  let job = await request("POST", withQuery("v1/jobs", { unless_sent_within: SAME_WITHIN }), body);
  if (job.survey) return job;
  const state = isUnfinished(job) ? `is ${job.state}` : `has ended, with ${number(job.sent)} sent`;
  const isWanted = await ask({
    title: "This job exists already",
    describe: () => [
      h(
        "p",
        "",
        `An identical job was made at ${moment(job.created_at)}, and ${state}. A second one would send everybody the message twice.`,
      ),
      link(`Open job ${job.id}: ${jobName(job)}`, addressOf(`jobs/${job.id}`)),
    ],
    yes: "Send it a second time",
    isDangerous: true,
    run: async () => (job = await request("POST", "v1/jobs", body, { "Idempotency-Key": key })),
  });
  return isWanted ? job : null;
}

/**
 * Says how a test send stands, and whether that is final.
 *
 * @param {number} id
 * @returns {Promise<[words: string, tone: string | null]>}
 */
async function testResult(id) {
  /** @type {[Job, { recipients: Recipient[] }]} */
  const [job, { recipients }] = await Promise.all([
    get(`v1/jobs/${id}`),
    get(`v1/jobs/${id}/recipients`),
  ]);
  const { state, chat_id, reason } = recipients[0] ?? {};
  if (state === "sent") return [`The test was sent to ${chat_id}.`, "good"];
  if (state === "pending" && job.state !== "paused")
    return [job.trouble ? `The test is ${job.trouble}…` : "Sending the test…", null];
  // A test that has paused itself is of no further use.
  if (job.state === "paused") await request("POST", `v1/jobs/${id}/cancel`);
  return [
    `The test ${state === "unknown" ? "got no answer" : "failed"}: ${reason ?? job.trouble ?? state}.`,
    "bad",
  ];
}

/** @type {(context: ViewContext) => View} */
export function composerView({ overview, query }) {
  const [draft, error] = [draftStore("new"), errorLine()];
  const recipients = recipientFields(["list", "chats", "audience"]);
  const message = messageFields({ hasMedia: true });
  const [preview, tokenLine, testLine] = [
    h("div", "group"),
    h("p", { role: "status" }),
    h("p", { role: "status" }),
  ];
  const draftLine = h("span", "muted");
  const start = button("Start sending", "start", { class: "primary" });
  /** Counts the edits that outdate a preview. */
  let revision = 0;
  /** @type {Survey | null} */
  let survey = null;
  /** @type {number | null} */
  let test = null;

  /** @type {(title: string, ...fields: import("../dom.js").Child[]) => HTMLElement} */
  const section = (title, ...fields) => card(title, [], h("div", "fields", ...fields));
  const form = formOf(
    { class: "editor" },
    () => error.attempt(form, showPreview),
    h(
      "div",
      "column",
      section("Sender", ...botFields(overview)),
      section("Recipients", recipients.element),
      section("Content", message.element),
      section("Timing", ...timingFields(["now", "at", "repeat", "column"])),
      section(
        "Options",
        input("name", { placeholder: "The message’s first line" }),
        optionFields((it) => platformOf(it, overview)?.sells_rate),
      ),
      section(
        "Test send",
        h("div", "inline", input("test_chat"), button("Send a test", "test")),
        h("p", "hint", "Sends the first recipient’s message to this one chat, now."),
        testLine,
      ),
      h("input", { type: "hidden", name: "key" }),
    ),
    h("div", "column beside", card("Preview", [], h("div", "fields chat", tokenLine, preview))),
    h("footer", "bottom-bar", error.element, h("button", "", "Check and preview"), start),
  );

  /** @param {object} [more] */
  function order(more) {
    const [values, platform] = [valuesOf(form), platformOf(valuesOf(form), overview)];
    const { list, part } = recipients.read(values);
    const job = {
      ...credentialOf(values, overview),
      ...part,
      ...message.read(values),
      ...readTiming(values),
      ...readOptions(values, platform?.sells_rate ?? false),
      ...more,
    };
    if (job.audience && !job.bot && !job.token)
      throw mistake("token", "Give the bot’s token, so that its audience can be found");
    return upload(job, list, message.attachments().files);
  }

  /** @param {string | undefined} chat */
  async function showToken(chat) {
    patch(tokenLine);
    const { works, words } = await checkToken(credentialOf(valuesOf(form), overview), chat);
    patch(tokenLine, h("span", `toned ${works ? "good" : "warn"}`, words));
    return works;
  }

  async function showPreview() {
    const [previewed, values] = [revision, valuesOf(form)];
    /** @type {Survey} */
    const found = await request("POST", "v1/jobs?dry_run=true", await order());
    if (previewed !== revision) return;
    const markup = markupOf(values.parse_mode, platformOf(values, overview));
    patch(preview, ...surveyOf(found, markup, message.attachments().files));
    preview.closest("section")?.scrollIntoView({ block: "nearest" });
    [survey, start.disabled] = [found, false];
    if (values.bot || given(values.token)) await showToken(found.preview[0]?.chat_id);
  }

  async function startJob() {
    const [body, key] = [await order(), valuesOf(form).key ?? ""];
    await showToken(survey?.preview[0]?.chat_id);
    const job = await submit(body, key).catch((failure) => {
      throw isUnanswered(failure)
        ? new KnownError(
            "botpace did not answer. Start it again: that cannot make a second job unasked",
          )
        : failure;
    });
    if (!job) return;
    await draft.discard();
    goTo(`jobs/${job.id}`);
  }

  async function sendTest() {
    const test_chat = given(valuesOf(form).test_chat);
    if (!test_chat) throw mistake("test_chat", "Give the chat that the test goes to");
    const body = await order({ test_chat });
    await showToken(test_chat);
    patch(testLine, "Sending the test…");
    test = (await request("POST", "v1/jobs", body).finally(() => patch(testLine))).id;
  }

  function offerChoices() {
    const [values, platform] = [valuesOf(form), platformOf(valuesOf(form), overview)];
    message.offerMarkupOf(platform);
    recipients.offerExamples(platform?.examples ?? []);
    start.textContent = values.when === "now" ? "Start sending" : "Schedule";
  }

  function dropPreview() {
    revision += 1;
    [survey, start.disabled] = [null, true];
    patch(
      preview,
      empty(
        "p",
        "Check and preview before you send",
        "That checks the token and the whole list, and shows the first messages.",
      ),
    );
  }

  form.addEventListener("input", async ({ target }) => {
    const name = target instanceof Element ? target.getAttribute("name") : null;
    const isOfBot = ["token", "bot", "platform"].includes(name ?? "");
    if (isOfBot) patch(tokenLine);
    // Only for an audience does the token say who the recipients are.
    if (name !== "test_chat" && (name !== "token" || valuesOf(form).source === "audience")) {
      dropPreview();
      setValues(form, { key: randomKey() });
    }
    error.clear();
    offerChoices();
    const isKept = await draft.save({
      values: valuesOf(form),
      list: recipients.list(),
      ...message.attachments(),
    });
    draftLine.textContent = isKept
      ? "Draft kept in this browser, without the token"
      : "This browser cannot keep the draft";
  });

  async function restore() {
    const kept = await draft.load();
    // The markups on offer depend on the platform, which is among the values.
    for (const values of [
      { zone: BROWSER_ZONE, key: randomKey() },
      kept?.values,
      query,
      kept?.values && { parse_mode: kept.values.parse_mode ?? "" },
    ]) {
      setValues(form, values ?? {});
      offerChoices();
    }
    if (kept) message.setAttachments({ media: [], buttons: [], ...kept });
    recipients.setList(kept?.list);
    if (kept) draftLine.textContent = "Your draft is back, without the token";
    rememberQuery({});
    form.inert = false;
  }

  const element = h(
    "div",
    "view",
    heading("New broadcast", draftLine, button("Clear the form", "clear")),
    form,
  );
  onAction(element, {
    start: () => error.attempt(form, startJob),
    test: () => error.attempt(form, sendTest),
    async clear() {
      const describe = () => [
        h("p", "", "Its text, its list and its files are removed from this browser."),
      ];
      if (
        await ask({
          title: "Clear the form?",
          describe,
          yes: "Clear it",
          isDangerous: true,
          run: draft.discard,
        })
      )
        location.reload();
    },
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target !== form.elements.namedItem("test_chat")) return;
    event.preventDefault();
    void error.attempt(form, sendTest);
  });
  message.offerColumns([]);
  dropPreview();
  form.inert = true;
  void restore();

  return {
    title: "New broadcast",
    element,
    async refresh() {
      if (test === null) return;
      const [words, tone] = await testResult(test);
      patch(testLine, h("span", `toned ${tone ?? "neutral"}`, words));
      if (tone) test = null;
    },
  };
}
