// The list of jobs, what can be done to them, and their upcoming posts.

import { causeOf, get, post } from "./api.js";
import { byId, h, onButton, patch, steadied } from "./dom.js";
import { counted, duration, moment, secondsBetween } from "./format.js";
import { failureCount, isUnfinished, jobRow } from "./job-row.js";
import { empty } from "./parts.js";
import { refreshSoon } from "./poll.js";

/** @import { Detail } from "./job-row.js" */
/** @import { Job, Overview, Slot } from "./types.js" */

const [FIRST_PAGE, NEXT_PAGE] = [6, 20];
const MOST_FAILURES = "5";

const list = byId("jobs", HTMLElement);
const more = byId("more-jobs", HTMLButtonElement);
const confirmation = byId("confirm", HTMLDialogElement);

/** @type {Job[]} */
let shown = [];
let most = FIRST_PAGE;
/** @type {Set<number>} */
const opened = new Set();
/** @type {Map<number, string>} Why the last action on a job failed. */
const errors = new Map();
/** @type {number | null} */
let toReveal = null;

/**
 * Opens a job and moves the focus to it, once it is in the list.
 *
 * @param {number} id
 */
export function revealJob(id) {
  opened.add(id);
  toReveal = id;
  refreshSoon();
}

/** @param {Job} job */
async function confirmCancel({ name, kind, pending }) {
  const loss =
    kind === "schedule"
      ? "It will start no more runs"
      : `${counted(pending, "recipient")} will be left unsent`;
  patch(
    byId("confirm-text", HTMLElement),
    h("strong", "", name),
    `${loss}. This cannot be undone.`,
  );
  confirmation.returnValue = "";
  confirmation.showModal();
  await new Promise((resolve) => confirmation.addEventListener("close", resolve, { once: true }));
  return confirmation.returnValue === "yes";
}

onButton(list, async ({ action, job: id }) => {
  const job = shown.find((it) => it.id === Number(id));
  if (!job) return;
  errors.delete(job.id);
  if (action === "toggle") {
    if (!opened.delete(job.id)) opened.add(job.id);
  } else if (action !== "cancel" || (await confirmCancel(job))) {
    await post(`v1/jobs/${job.id}/${action}`).catch((error) => {
      errors.set(job.id, `Could not ${action} it: ${causeOf(error)}.`);
    });
  }
  refreshSoon();
});

more.addEventListener("click", () => {
  most += NEXT_PAGE;
  refreshSoon();
});

/**
 * @param {Job} job
 * @returns {Promise<[number, Detail]>}
 */
async function fetchDetail(job) {
  const query = { state: "failed,unknown,expired", limit: MOST_FAILURES };
  const [explanation, { recipients }] = await Promise.all([
    get(`v1/jobs/${job.id}/explanation`),
    failureCount(job) ? get(`v1/jobs/${job.id}/recipients`, query) : { recipients: [] },
  ]);
  return [job.id, { explanation, failures: recipients }];
}

/**
 * The newest jobs, and older ones that are unfinished or open.
 *
 * @returns {Promise<{ jobs: Job[], hasOlder: boolean }>}
 */
async function fetchJobs() {
  /** @type {[{ jobs: Job[] }, { jobs: Job[] }]} */
  const [newest, unfinished] = await Promise.all([
    get("v1/jobs", { limit: String(most + 1) }),
    get("v1/jobs", { unfinished: "true" }),
  ]);
  const jobs = new Map(
    [...newest.jobs.slice(0, most), ...unfinished.jobs].map((it) => [it.id, it]),
  );
  for (const id of opened) {
    if (!jobs.has(id)) {
      await get(`v1/jobs/${id}`).then(
        (job) => jobs.set(id, job),
        () => opened.delete(id),
      );
    }
  }
  return {
    jobs: [...jobs.values()].sort((a, b) => b.id - a.id),
    hasOlder: newest.jobs.length > most,
  };
}

/** @param {Overview} overview */
export async function refreshJobs(overview) {
  const revealed = toReveal;
  const { jobs, hasOlder } = await fetchJobs();
  const details = new Map(
    await Promise.all(jobs.filter((it) => opened.has(it.id)).map(fetchDetail)),
  );
  shown = revealed === null ? steadied(list, shown, jobs, (job) => job.id) : jobs;
  const rows = shown.map((job) =>
    jobRow(job, overview, {
      isOpen: opened.has(job.id),
      detail: details.get(job.id),
      error: errors.get(job.id),
    }),
  );
  const hint = [
    "Choose New broadcast to message a list, or run ",
    h("code", "", "botpace send"),
    ".",
  ];
  patch(list, ...rows, !rows.length && empty("li", "No jobs yet", ...hint));
  const unfinished = jobs.filter(isUnfinished).length;
  patch(byId("jobs-note", HTMLElement), unfinished > 0 && `${unfinished} unfinished`);

  const losesFocus = !hasOlder && document.activeElement === more;
  more.hidden = !hasOlder;
  const focused = losesFocus ? shown.at(-1)?.id : revealed;
  const opener = list.querySelector(`.job-name[data-job="${focused}"]`);
  if (opener instanceof HTMLElement) opener.focus();
  if (toReveal === revealed) toReveal = null;
}

/** @param {Overview} overview */
export async function refreshSlots({ now }) {
  /** @type {{ slots: Slot[] }} */
  const { slots } = await get("v1/slots");
  const rows = slots.map(({ name, chat_id, at }) => {
    const seconds = Math.ceil(secondsBetween(now, at));
    return h(
      "li",
      "line",
      h("div", "", h("p", "clip", name), h("p", "muted clip", `${moment(at)} · to ${chat_id}`)),
      h("span", "number muted", seconds > 0 ? `in ${duration(seconds)}` : "due"),
    );
  });
  const hint = "Scheduled and spread posts appear here with their times.";
  patch(
    byId("slots", HTMLElement),
    ...rows,
    !rows.length && empty("li", "Nothing is scheduled", hint),
  );
}
