// What the buttons of a job do. Each that cannot be undone first says what will happen.

import { notify } from "../actions.js";
import { goTo } from "../address.js";
import { KnownError, get, request } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { botFields, checkToken, credentialOf } from "../forms/bot.js";
import { ask } from "./dialog.js";
import { isUnfinished, jobName } from "./job-row.js";

/** @import { Job, Overview } from "../types.js" */

/** Resume takes the place of Pause, so a second click this soon was meant for the first. */
const DOUBLE_CLICK_MS = 500;

/** @type {(job: string | undefined) => Promise<Job>} */
const fetchJob = (job) => get(`v1/jobs/${job}`);

/** @type {(job: Job, ...sentences: (string | false)[]) => HTMLElement[]} */
const about = (job, ...sentences) => [
  h("strong", "", jobName(job)),
  h("p", "", sentences.filter(Boolean).join(" ")),
];

/** @param {Job} job */
async function effectOfCancel(job) {
  if (!isUnfinished(job))
    return about(job, "It has ended meanwhile, so there is nothing to cancel.");
  const noun = job.kind === "queue" ? "queued call" : "recipient";
  if (job.kind !== "schedule") {
    const unsent =
      job.audience && job.recipients === 0 ? "Its audience" : counted(job.pending, noun);
    return about(
      job,
      `${unsent} will be left unsent.`,
      job.sent > 0 && `The ${number(job.sent)} already sent stay.`,
      "This cannot be undone.",
    );
  }
  /** @type {{ jobs: Job[] }} */
  const { jobs } = await get("v1/jobs", { parent: job.id, unfinished: "true" });
  const runs = jobs.map(
    (run) =>
      `Its run in progress, job ${run.id}, is cancelled too, with ${counted(run.pending, noun)} unsent.`,
  );
  return about(job, "It will start no more runs.", ...runs, "This cannot be undone.");
}

/** @type {Record<string, string>} */
const EFFECTS_OF_RETRY = {
  failed: "The platform turned these down. Those who have blocked the bot will fail again.",
  unknown:
    "Their messages were sent and no answer came, so some may have the message already, and would get it twice.",
  expired: "Their time ran out before they were sent. They go now, however late that is.",
};

/** @type {(overview: Overview) => import("../actions.js").Actions} */
export function jobActions(overview) {
  let switched = { job: "", at: 0 };
  /** @type {(action: string) => (data: DOMStringMap) => Promise<void>} */
  const switching =
    (action) =>
    async ({ job = "" }) => {
      if (job === switched.job && performance.now() - switched.at < DOUBLE_CLICK_MS) return;
      switched = { job, at: performance.now() };
      await request("POST", `v1/jobs/${job}/${action}`);
    };
  return {
    pause: switching("pause"),
    resume: switching("resume"),

    cancel: ({ job }) =>
      ask({
        title: "Cancel this job?",
        describe: async () => effectOfCancel(await fetchJob(job)),
        yes: "Cancel the job",
        no: "Keep it",
        isDangerous: true,
        run: () => request("POST", `v1/jobs/${job}/cancel`),
      }),

    retry: ({ job, state = "" }) =>
      ask({
        title: `Retry the ${state} recipients?`,
        async describe() {
          const it = await fetchJob(job);
          const count = it[/** @type {"failed" | "unknown" | "expired"} */ (state)];
          return about(
            it,
            `${counted(count, "recipient")} will be tried again.`,
            EFFECTS_OF_RETRY[state] ?? "",
          );
        },
        yes: "Retry",
        run: () => request("POST", `v1/jobs/${job}/retry`, { states: [state] }),
      }),

    "delete-sent": ({ job }) =>
      ask({
        title: "Delete the sent copies?",
        async describe() {
          const it = await fetchJob(job);
          const goesOn =
            it.state === "running" &&
            "The job is still sending: cancel it first, or its later copies stay.";
          return about(
            it,
            `The message will be deleted from ${counted(it.sent, "chat")}, where the platform allows that.`,
            goesOn,
            "This cannot be undone.",
          );
        },
        yes: "Delete them",
        isDangerous: true,
        run: async () => goTo(`jobs/${(await request("POST", `v1/jobs/${job}/delete-sent`)).id}`),
      }),

    async "replace-token"({ job }) {
      const it = await fetchJob(job);
      const { recipients } = await get(`v1/jobs/${job}/recipients`, { limit: 1 });
      let warnedOf = "";
      await ask({
        title: "Replace the token",
        describe: () =>
          about(
            it,
            "The new token is checked first.",
            it.paused_by === "token" && "Then the job goes on.",
          ),
        fields: botFields(overview, it.platform),
        yes: "Replace",
        async run(values) {
          const { platform, ...credential } = credentialOf(
            { ...values, platform: it.platform },
            overview,
          );
          const whose = await checkToken({ ...credential, platform }, recipients[0]?.chat_id);
          // A fingerprint differs for each token, so only a public id shows another bot.
          if (whose.bot !== it.bot && !/^[\da-f]{16}$/.test(it.bot) && whose.bot !== warnedOf) {
            warnedOf = whose.bot;
            const loss =
              it.sent > 0
                ? " The copies that have been sent can then be neither edited nor deleted."
                : "";
            throw new KnownError(
              `This is the bot ${whose.bot}, but the job belongs to the bot ${it.bot}.${loss} To go on, choose Replace again`,
            );
          }
          await request("POST", `v1/jobs/${job}/token`, credential);
          notify(`The token is replaced. ${whose.words}`);
        },
      });
    },
  };
}
