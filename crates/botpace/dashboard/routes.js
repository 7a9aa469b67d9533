// The address of each view.

import { currentAddress } from "./address.js";
import { empty } from "./basics.js";
import { h } from "./dom.js";
import { termsOf } from "./format.js";
import { audienceView } from "./views/audience.js";
import { audiencesView } from "./views/audiences.js";
import { botsView } from "./views/bots.js";
import { chatView } from "./views/chat.js";
import { composerView } from "./views/composer.js";
import { correctionView } from "./views/correction.js";
import { freezesView } from "./views/freezes.js";
import { grantsView } from "./views/grants.js";
import { historyView } from "./views/history.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { overviewView } from "./views/overview.js";
import { upcomingView } from "./views/upcoming.js";

/** @import { Overview, View, ViewContext } from "./types.js" */
/** @typedef {[path: RegExp, open: (context: ViewContext) => View][]} Routes */

/** @type {Routes} */
const OF_ANY_ROLE = [
  [/^$/, overviewView],
  [/^(?:bots|callers)$/, botsView],
  [/^(?:freezes|penalties)$/, freezesView],
  [/^history$/, historyView],
];

/** @type {Routes} */
const OF_GATEWAY = [
  [/^chat$/, chatView],
  [/^new$/, composerView],
  [/^jobs$/, jobsView],
  [/^jobs\/(\d+)$/, jobView],
  [/^jobs\/(\d+)\/(correct|edit-sent)$/, correctionView],
  [/^upcoming$/, upcomingView],
  [/^audiences$/, audiencesView],
  [/^audiences\/([\w-]+)\/(\w+)$/, audienceView],
];

/** @type {Routes} */
const OF_GUARD = [[/^grants$/, grantsView]];

/**
 * @param {Overview} overview
 * @returns {View}
 */
export function openView(overview) {
  const { path, query } = currentAddress();
  const routes = [...OF_ANY_ROLE, ...(overview.role === "gateway" ? OF_GATEWAY : OF_GUARD)];
  for (const [pattern, open] of routes) {
    const parts = pattern.exec(path)?.slice(1);
    if (parts) return open({ overview, parts, query });
  }
  const home = h("a", { href: "#/" }, "Go to the overview");
  return { title: "Not found", element: empty("p", "There is no such view", home) };
}

/** @param {Overview} overview */
export function navigation(overview) {
  const { bots, freezes } = termsOf(overview);
  const ofRole = overview.role === "gateway" ? ["Jobs", "Upcoming", "Audiences"] : ["Grants"];
  const [section] = currentAddress().path.split("/");
  return ["Overview", bots, ...ofRole, freezes, "History"].map((name) => {
    const path = name === "Overview" ? "" : name.toLowerCase();
    return h("a", { href: `#/${path}`, "aria-current": path === section && "page" }, name);
  });
}
