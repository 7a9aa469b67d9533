// One job: its progress, its message, where its time went, its recipients, and all its actions.

import { button, onAction } from "../actions.js";
import { addressOf } from "../address.js";
import { KnownError, get, request } from "../api.js";
import { bar, card, empty, link, prose } from "../basics.js";
import { h, patch } from "../dom.js";
import { botName, capitalized, duration, moment, number } from "../format.js";
import { markupOf } from "../forms/message.js";
import { jobActions } from "../parts/job-actions.js";
import { isUnfinished, jobName, jobRow, progress, stateBadge, switches } from "../parts/job-row.js";
import { messageOf } from "../parts/message.js";
import { recipientsCard } from "../parts/recipients.js";
import { pager } from "../parts/search.js";
import { throttled } from "../poll.js";

/** @import { Child } from "../dom.js" */
/** @import { Explanation, Job, View, ViewContext } from "../types.js" */

const CAUSE_TONES = ["accent", "amber", "teal", "violet", "bad", "good"];
const LEAST_CAUSE_SECONDS = 0.05;
const QUIET_PERIOD_MS = 15_000;

/** @param {Job} job */
const hasMessage = ({ kind }) => !["queue", "delete"].includes(kind);

/**
 * The action that would mend a paused job stands out.
 *
 * @param {Job} job
 */
function actions(job) {
  const { id, kind, state, sent, failed, copy, paused_by } = job;
  const [of, hasCopies] = [{ "data-job": id }, kind === "send" && sent > 0];
  const canGoOn =
    isUnfinished(job) || (state !== "cancelled" && failed + job.unknown + job.expired > 0);
  return [
    canGoOn &&
      hasMessage(job) &&
      link("Correct", addressOf(`jobs/${id}/correct`), {
        class: `button ${paused_by === "payload" ? "primary" : ""}`,
        "data-key": "correct",
      }),
    canGoOn &&
      button("Replace the token", "replace-token", {
        ...of,
        class: paused_by === "token" && "primary",
      }),
    hasCopies &&
      !copy &&
      link("Edit sent copies", addressOf(`jobs/${id}/edit-sent`), {
        class: "button",
        "data-key": "edit",
      }),
    hasCopies && button("Delete sent copies", "delete-sent", of),
    ...switches(job),
  ];
}

/** @param {Explanation} explanation */
function explanationOf({ summary, causes }) {
  const toned = causes
    .filter((it) => it.seconds >= LEAST_CAUSE_SECONDS)
    .map((it, place) => ({ ...it, value: it.seconds, tone: CAUSE_TONES[place] ?? "faint" }));
  const total = toned.reduce((sum, it) => sum + it.seconds, 0);
  return [
    h("p", "", ...prose(summary)),
    total > 0 && bar(toned, total, "thick"),
    ...toned.map(({ words, seconds, tone }) =>
      h(
        "p",
        "line small",
        h("span", `key ${tone}`, ...prose(capitalized(words))),
        h("span", "number", duration(seconds)),
      ),
    ),
  ];
}

/** @param {Job} job */
function details(job) {
  /** @type {[string, Child][]} */
  const all = [
    ["Bot", link(`${botName(job)} on ${job.platform}`, addressOf("history", { bot: job.bot }))],
    ["Made", moment(job.created_at)],
    [
      "Made from",
      job.parent !== null && link(`Job ${job.parent}`, addressOf(`jobs/${job.parent}`)),
    ],
    ["Schedule", job.schedule],
    ["Cron pattern", job.pattern],
    ["Sending hours", job.hours],
    ["Time zone", job.zone],
    ["Condition", job.where],
    ["Duplicates dropped", job.duplicates > 0 && number(job.duplicates)],
    ["Blocked or opted out", job.left_out > 0 && number(job.left_out)],
  ];
  return all.flatMap(([name, value]) => (value ? [h("dt", "", name), h("dd", "", value)] : []));
}

/** @type {(context: ViewContext) => View} */
export function jobView({ overview, parts: [id], query }) {
  const [head, state, facts] = [
    h("header", "heading"),
    h("div", "stack fields"),
    h("dl", "details"),
  ];
  const [message, time, childRows] = [
    h("div", "fields chat"),
    h("div", "fields stack"),
    h("ul", "rows"),
  ];
  const [recipients, more] = [recipientsCard(query.state), pager(10)];
  const [messageCard, childrenCard] = [
    card("Message", [], message),
    card("Runs, edits and deletions", [], childRows, more.element),
  ];
  const body = h(
    "div",
    { class: "view", hidden: true },
    h("section", { class: "card", "aria-label": "Progress" }, state),
    h(
      "div",
      "split",
      h("div", "column", recipients.element, childrenCard, card("Where the time went", [], time)),
      h("div", "column", messageCard, card("Details", [], facts)),
    ),
  );
  const element = h("div", "view", head, body);
  onAction(element, jobActions(overview));

  const showMessage = throttled(
    Infinity,
    async (/** @type {Partial<Job>} */ { text, parse_mode, platform }) => {
      const markup = markupOf(
        parse_mode,
        overview.platforms.find((it) => it.name === platform),
      );
      const shown = await request("POST", `v1/jobs/${id}/preview`, {}).then(
        (it) => [h("p", "muted", `To ${it.chat_id}`), messageOf(it, markup)],
        (error) =>
          error instanceof KnownError
            ? [h("p", "muted", `${capitalized(error.message)}.`)]
            : Promise.reject(error),
      );
      patch(
        message,
        ...shown,
        text && h("details", "", h("summary", "", "As it was written"), h("p", "source", text)),
      );
    },
  );

  let children = { at: -Infinity, jobs: /** @type {Job[]} */ ([]), limit: 0 };
  /**
   * botpace finds them by looking through all younger jobs, so it is asked often only while they
   * can be expected to change.
   *
   * @param {Job} job
   */
  async function fetchChildren({ kind }) {
    const isLively =
      kind === "schedule" || children.jobs.some(isUnfinished) || children.limit !== more.limit;
    if (isLively || performance.now() - children.at > QUIET_PERIOD_MS) {
      const { jobs } = await get("v1/jobs", { parent: id, limit: more.limit });
      children = { at: performance.now(), jobs, limit: more.limit };
    }
    return children;
  }

  return {
    title: `Job ${id}`,
    element,
    async refresh() {
      /** @type {Job | null} */
      const job = await get(`v1/jobs/${id}`).catch((error) =>
        error?.status === 404 ? null : Promise.reject(error),
      );
      body.hidden = !job;
      if (!job)
        return patch(
          head,
          empty("p", `There is no job ${id}`, "An old job is removed after some time."),
        );
      patch(
        head,
        h("div", "title", h("h1", "", jobName(job)), stateBadge(job)),
        h("div", "controls", ...actions(job)),
      );
      patch(state, ...progress(job));
      patch(facts, ...details(job));
      messageCard.hidden = !hasMessage(job);
      const { text, parse_mode, platform, media, buttons, copy } = job;
      /** @type {[Explanation, { jobs: Job[] }, unknown, unknown]} */
      const [explanation, { jobs }] = await Promise.all([
        get(`v1/jobs/${id}/explanation`),
        fetchChildren(job),
        recipients.refresh(job),
        hasMessage(job) && showMessage({ text, parse_mode, platform, media, buttons, copy }),
      ]);
      patch(time, ...explanationOf(explanation));
      childrenCard.hidden = jobs.length === 0;
      patch(childRows, ...jobs.map(jobRow));
      more.show(jobs.length, jobs.length === more.limit ? null : jobs.length);
    },
  };
}
