// One job in the list: its progress, its buttons and, when it is open, its details.

import { h } from "./dom.js";
import {
  botName,
  capitalized,
  counted,
  duration,
  moment,
  number,
  secondsBetween,
} from "./format.js";
import { badge, bar, fact, prose } from "./parts.js";

/** @import { Explanation, Job, Overview, Recipient } from "./types.js" */
/** @typedef {{ explanation: Explanation, failures: Recipient[] }} Detail */

/** @type {Record<string, string>} */
const STATE_TONES = { running: "accent", paused: "warn", done: "good", expired: "bad" };
const CAUSE_TONES = ["accent", "amber", "teal", "violet", "bad", "good"];
const LEAST_CAUSE_SECONDS = 0.05;
const ENDINGS = /** @type {const} */ ([
  ["sent", "accent"],
  ["failed", "bad"],
  ["unknown", "amber"],
  ["expired", "violet"],
  ["cancelled", "faint"],
]);

/** @param {Job} job */
export const isUnfinished = (job) => ["scheduled", "running", "paused"].includes(job.state);

/** @param {Job} job */
export const failureCount = (job) => job.failed + job.unknown + job.expired;

/**
 * @param {Job} job
 * @param {string} now
 */
function timing({ state, cron, starts_at, finished_at, seconds_left }, now) {
  if (finished_at) return `ended ${moment(finished_at)}`;
  if (seconds_left) return `about ${duration(Math.max(1, seconds_left))} left`;
  if (cron) return state === "scheduled" ? `${cron} · next ${moment(starts_at)}` : cron;
  return `${secondsBetween(now, starts_at) > 0 ? "starts" : "started"} ${moment(starts_at)}`;
}

/** @param {Explanation} explanation */
function explanationPart({ summary, causes }) {
  const toned = causes
    .filter((it) => it.seconds >= LEAST_CAUSE_SECONDS)
    .map((it, place) => ({
      ...it,
      value: it.seconds,
      tone: CAUSE_TONES[place] ?? "faint",
    }));
  const total = toned.reduce((sum, it) => sum + it.seconds, 0);
  return h(
    "div",
    "stack",
    h("h4", "", "Where the time went"),
    h("p", "", ...prose(summary)),
    total > 0 && bar(toned, total, "thick"),
    ...toned.map(({ words, seconds, tone }) =>
      h(
        "p",
        "line",
        h("span", `key ${tone}`, ...prose(capitalized(words))),
        h("span", "number", duration(seconds)),
      ),
    ),
  );
}

/**
 * @param {Job} job
 * @param {Detail} detail
 */
function detailPart(job, { explanation, failures }) {
  /** @type {(query: string, text: string) => HTMLElement} */
  const link = (query, text) =>
    h("a", { href: `v1/jobs/${job.id}/export${query}`, download: "" }, text);
  const failed = failures.map(({ chat_id, state, reason }) =>
    h(
      "p",
      "",
      h("span", "number", chat_id),
      h("span", "muted", `\u2002${state}${reason ? `: ${reason}` : ""}`),
    ),
  );
  return h(
    "div",
    { class: "job-detail", "data-key": "detail" },
    explanationPart(explanation),
    job.text !== "" && h("div", "stack", h("h4", "", "Message"), h("p", "message", job.text)),
    failed.length > 0 && h("div", "stack", h("h4", "", "First failures"), ...failed),
    h(
      "p",
      "facts",
      link("", "Export all as CSV"),
      failed.length > 0 && link("?state=failed,unknown,expired", "Export the failures"),
    ),
  );
}

/**
 * @param {Job} job
 * @param {Overview} overview
 * @param {{ isOpen: boolean, detail?: Detail, error?: string }} view
 */
export function jobRow(job, { bots, now }, { isOpen, detail, error }) {
  const name = job.name || `Job ${job.id}`;
  /** @type {(action: string, key: string) => HTMLElement} */
  const button = (action, key) =>
    h(
      "button",
      {
        "data-key": key,
        "data-action": action,
        "data-job": job.id,
        "aria-label": `${capitalized(action)} ${name}`,
      },
      capitalized(action),
    );
  const opener = h(
    "button",
    {
      class: "plain job-name",
      title: name,
      "data-action": "toggle",
      "data-job": job.id,
      "aria-expanded": String(isOpen),
    },
    h("span", "clip", name),
  );
  const actions = isUnfinished(job)
    ? [button(job.state === "paused" ? "resume" : "pause", "switch"), button("cancel", "cancel")]
    : [];
  const isSchedule = job.kind === "schedule";
  const counts = isSchedule
    ? [h("span", "", `${counted(job.recipients, "recipient")} each run`)]
    : ENDINGS.filter(([ending]) => ending === "sent" || job[ending]).map(([ending, tone]) =>
        fact(
          number(job[ending]),
          ending === "sent" ? `of ${number(job.recipients)} sent` : ending,
          `key ${tone}`,
        ),
      );
  return h(
    "li",
    { class: "stack", "data-key": job.id },
    h(
      "div",
      "job-head",
      h("h3", "", opener),
      badge(capitalized(job.state), STATE_TONES[job.state]),
      h("div", "job-actions", ...actions),
    ),
    !isSchedule &&
      bar(
        ENDINGS.map(([ending, tone]) => ({ value: job[ending], tone })),
        job.recipients,
      ),
    h(
      "p",
      "facts",
      ...counts,
      job.stars_cap != null &&
        fact(number(job.stars_spent ?? 0), `of ${number(job.stars_cap)} Stars`),
      h("span", "job-about", `#${job.id} · ${botName(job, bots)} · ${timing(job, now)}`),
    ),
    job.trouble && h("p", "toned warn", ...prose(capitalized(job.trouble))),
    error && h("p", { class: "error", role: "alert", "data-key": "error" }, error),
    isOpen && detail && detailPart(job, detail),
  );
}
