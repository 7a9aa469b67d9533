// Every job, newest first, with a search.

import { button, onAction } from "../actions.js";
import { get, request } from "../api.js";
import { card, empty, heading } from "../basics.js";
import { h, patch } from "../dom.js";
import { counted } from "../format.js";
import { ask } from "../parts/dialog.js";
import { jobActions } from "../parts/job-actions.js";
import { isUnfinished, jobRow } from "../parts/job-row.js";
import { pager, searchField } from "../parts/search.js";

/** @import { Job, View, ViewContext } from "../types.js" */

/** @param {Job} job */
const isPausedByRestore = (job) => job.restored && !job.paused_before_backup;

async function resumeRestored() {
  /** @type {{ jobs: Job[] }} */
  const { jobs } = await get("v1/jobs", { unfinished: "true", limit: 10_000 });
  const restored = jobs.filter(isPausedByRestore);
  await ask({
    title: `Resume ${counted(restored.length, "restored job")}?`,
    describe: () => [
      h(
        "p",
        "",
        "What was pending when the backup was made may have been sent since, and would go twice.",
      ),
    ],
    yes: "Resume",
    async run() {
      for (const { id } of restored) await request("POST", `v1/jobs/${id}/resume`);
    },
  });
}

/** @type {(context: ViewContext) => View} */
export function jobsView({ overview, query }) {
  const search = searchField("Search by name or bot", query.search);
  const [unfinished, ended, controls] = [h("ul", "rows"), h("ul", "rows"), h("span")];
  const [moreUnfinished, moreEnded] = [pager(20), pager(20)];
  const element = h(
    "div",
    "view",
    heading("Jobs", search),
    card("Unfinished", [controls], unfinished, moreUnfinished.element),
    card("Ended", [], ended, moreEnded.element),
  );
  onAction(element, { ...jobActions(overview), "resume-restored": resumeRestored });

  /**
   * @param {HTMLElement} list
   * @param {ReturnType<typeof pager>} more
   * @param {Job[]} jobs
   * @param {boolean} hasMore
   */
  function show(list, more, jobs, hasMore) {
    patch(
      list,
      ...jobs.map(jobRow),
      jobs.length === 0 && empty("li", search.value || hasMore ? "None found" : "None"),
    );
    more.show(jobs.length, hasMore ? null : jobs.length);
  }

  return {
    title: "Jobs",
    element,
    async refresh() {
      /** @type {{ jobs: Job[] }} */
      const open = await get("v1/jobs", {
        unfinished: "true",
        search: search.value,
        limit: moreUnfinished.limit,
      });
      const limit = moreEnded.limit + open.jobs.length;
      /** @type {{ jobs: Job[] }} */
      const newest = await get("v1/jobs", { search: search.value, limit });
      // The second answer is the fresher one, so a job that has just ended is shown as ended.
      const jobs = [
        ...new Map([...open.jobs, ...newest.jobs].map((it) => [it.id, it])).values(),
      ].toSorted((a, b) => b.id - a.id);
      show(
        unfinished,
        moreUnfinished,
        jobs.filter(isUnfinished),
        open.jobs.length === moreUnfinished.limit,
      );
      show(
        ended,
        moreEnded,
        jobs.filter((it) => !isUnfinished(it)),
        newest.jobs.length === limit,
      );
      patch(
        controls,
        jobs.some(isPausedByRestore) && button("Resume the restored jobs", "resume-restored"),
      );
    },
  };
}
