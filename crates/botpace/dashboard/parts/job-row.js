// A job's state and progress, in a list and on its own view.

import { button } from "../actions.js";
import { addressOf } from "../address.js";
import { badge, bar, fact, link, prose } from "../basics.js";
import { h } from "../dom.js";
import {
  botName,
  capitalized,
  counted,
  duration,
  moment,
  number,
  secondsUntil,
} from "../format.js";

/** @import { Job } from "../types.js" */

/** @type {Record<string, string>} */
const STATE_TONES = { running: "accent", paused: "warn", expired: "bad" };
/** @type {Record<string, string>} */
const VERBS = { edit: "edited", delete: "deleted" };
/** @type {Record<string, string>} */
const PREFIXES = { edit: "Edit of ", delete: "Deletion of " };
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
export const jobName = ({ id, name, kind, test }) =>
  (PREFIXES[kind] ?? (test ? "Test of " : "")) + (name || `job ${id}`);

/** @param {Job} job */
export function stateBadge({ state, kind, recipients, sent, unknown, failed, expired }) {
  const lost = failed + unknown + expired;
  if (state !== "done") return badge(capitalized(state), STATE_TONES[state]);
  if (sent === 0 && unknown > 0) return badge("None confirmed", "bad");
  if (sent === 0)
    return badge(
      kind in VERBS ? `Nothing ${VERBS[kind]}` : "Reached nobody",
      recipients ? "bad" : "warn",
    );
  const word = kind === "queue" ? "Empty" : "Done";
  return lost ? badge(`${word}, except ${number(lost)}`, "warn") : badge(word, "good");
}

/** @param {Job} job */
function timing(job) {
  const { state, schedule, starts_at, finished_at, seconds_left } = job;
  if (finished_at) return `ended ${moment(finished_at)}`;
  if (schedule)
    return state === "scheduled" ? `next run ${moment(starts_at)}` : "starts no runs while paused";
  if (seconds_left) return `about ${duration(Math.max(1, seconds_left))} left`;
  if (secondsUntil(starts_at) > 0)
    return `${state === "paused" ? "due" : "starts"} ${moment(starts_at)}`;
  const hasBegun = job.sent + job.failed + job.unknown > 0;
  return `${hasBegun ? "under way, due since" : "nothing sent yet, due since"} ${moment(starts_at)}`;
}

/** @param {Job} job */
export function progress(job) {
  const isAhead =
    job.kind === "schedule" || (job.audience && job.recipients === 0 && isUnfinished(job));
  const whom = job.audience ? "The bot’s audience" : counted(job.recipients, "recipient");
  const counts = isAhead
    ? [h("span", "", job.schedule ? `${whom} · ${job.schedule}` : whom)]
    : ENDINGS.filter(([ending]) => ending === "sent" || job[ending]).map(([ending, tone]) => {
        const label =
          ending === "sent" ? `of ${number(job.recipients)} ${VERBS[job.kind] ?? "sent"}` : ending;
        return fact(number(job[ending]), label, `key ${tone}`);
      });
  return [
    !isAhead &&
      bar(
        ENDINGS.map(([ending, tone]) => ({ value: job[ending], tone })),
        job.recipients,
      ),
    h(
      "p",
      "facts",
      ...counts,
      job.stars_cap !== null &&
        fact(number(job.stars_spent ?? 0), `of ${number(job.stars_cap)} Stars`),
      h("span", "job-about", `#${job.id} · ${botName(job)} · ${timing(job)}`),
    ),
    job.trouble && h("p", "toned warn", ...prose(capitalized(job.trouble))),
  ];
}

/**
 * The buttons that every unfinished job has. `job-actions.js` handles them.
 *
 * @param {Job} job
 */
export function switches(job) {
  if (!isUnfinished(job)) return [];
  return [job.state === "paused" ? "resume" : "pause", "cancel"].map((action, place) =>
    // Pause and Resume share a key, so that the focus stays as one becomes the other.
    button(capitalized(action), action, {
      "data-job": job.id,
      "data-key": place,
      "aria-label": `${capitalized(action)} ${jobName(job)}`,
    }),
  );
}

/** @param {Job} job */
export const jobRow = (job) =>
  h(
    "li",
    { class: "stack", "data-key": job.id },
    h(
      "div",
      "job-head",
      h("h3", "", link(jobName(job), addressOf(`jobs/${job.id}`))),
      stateBadge(job),
      h("div", "controls", ...switches(job)),
    ),
    ...progress(job),
  );
