// Keeps every panel up to date, and says so when it cannot.

import { Refusal, causeOf, get } from "./api.js";
import { refreshChats } from "./chats.js";
import { offerChoices } from "./composer.js";
import { byId, h, patch } from "./dom.js";
import { capitalized, clock } from "./format.js";
import { refreshJobs, refreshSlots } from "./jobs.js";
import { refreshLog } from "./log.js";
import { showOverview } from "./overview.js";
import { poll } from "./poll.js";
import { refreshTraffic } from "./traffic.js";

/** @import { Overview } from "./types.js" */

const main = byId("main", HTMLElement);
const connection = byId("connection", HTMLElement);

/** @type {number | null} */
let heardAt = null;

/**
 * @param {boolean} isLive
 * @param {string[]} alerts
 */
function showCondition(isLive, alerts) {
  patch(connection, isLive ? "Live" : "Offline");
  connection.className = `badge ${isLive ? "good" : "bad"}`;
  main.classList.toggle("stale", !isLive);
  patch(byId("alerts", HTMLElement), ...[...new Set(alerts)].map((alert) => h("p", "", alert)));
}

async function refresh() {
  /** @type {Overview} */
  let overview;
  try {
    overview = await get("v1/overview");
  } catch (error) {
    const cause = error instanceof Refusal ? capitalized(error.message) : "Cannot reach botpace";
    const age = heardAt ? ` This is how things stood at ${clock(heardAt)}.` : "";
    return showCondition(false, [`${cause}.${age} Trying again…`]);
  }
  heardAt = Date.now();
  document.body.dataset.role = overview.role;
  main.hidden = false;
  patch(byId("edition", HTMLElement), `${capitalized(overview.role)} ${overview.version}`);
  showOverview(overview);
  offerChoices(overview);

  const panels = [refreshTraffic, refreshChats, refreshLog];
  if (overview.role === "gateway") panels.push(refreshJobs, refreshSlots);
  const results = await Promise.allSettled(panels.map((panel) => panel(overview)));
  const failing = Object.keys(overview.stores).filter((name) => !overview.stores[name]);
  showCondition(true, [
    ...failing.map((name) => `The ${name} store is failing. See the log for the cause.`),
    ...results.flatMap((it) =>
      it.status === "rejected" ? `Part of this page is out of date: ${causeOf(it.reason)}.` : [],
    ),
  ]);
}

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog")?.close());
}

void poll(refresh);
