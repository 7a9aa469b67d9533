// Shows the view that the address names, keeps it up to date, and says so when it cannot.

import { dismissOldNotice } from "./actions.js";
import { KnownError, causeOf, get } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { capitalized, moment, noteServerTime } from "./format.js";
import { closeDialog, refreshDialog } from "./parts/dialog.js";
import { poll, refreshSoon } from "./poll.js";
import { navigation, openView } from "./routes.js";

/** @import { Overview, View } from "./types.js" */

const main = byId("main", HTMLElement);
const connection = byId("connection", HTMLElement);

/** @type {Overview | null} */
let latest = null;
/** @type {View | null} */
let view = null;

/**
 * @param {boolean} isLive
 * @param {string[]} alerts
 */
function showCondition(isLive, alerts) {
  patch(connection, isLive ? "Live" : "Offline");
  connection.className = `badge ${isLive ? "good" : "bad"}`;
  main.classList.toggle("stale", !isLive);
  patch(byId("alerts", HTMLElement), ...alerts.map((alert) => h("p", "", alert)));
}

/** @param {Overview} overview */
function showView(overview) {
  view = openView(overview);
  document.title = `${view.title} · botpace`;
  main.replaceChildren(view.element);
  patch(byId("views", HTMLElement), ...navigation(overview));
  byId("compose", HTMLElement).hidden = overview.role !== "gateway";
  return view;
}

async function refresh() {
  const askedFor = view;
  /** @type {Overview} */
  let overview;
  try {
    overview = await get("v1/overview", askedFor?.selection?.());
  } catch (error) {
    const cause = error instanceof KnownError ? capitalized(error.message) : "Cannot reach botpace";
    const age = latest ? ` This is how things stood at ${moment(latest.now)}.` : "";
    return showCondition(false, [`${cause}.${age} Trying again…`]);
  }
  latest = overview;
  noteServerTime(overview.now);
  patch(byId("edition", HTMLElement), `${capitalized(overview.role)} ${overview.version}`);
  const shown = view ?? showView(overview);
  // This overview was selected for another view.
  if (shown !== askedFor) return refreshSoon();

  const failing = Object.keys(overview.stores).filter((name) => !overview.stores[name]);
  const alerts = failing.map(
    (name) => `The ${name} store is failing. botpace’s log has the cause.`,
  );
  if (overview.rejected_config) {
    const { error } = overview.rejected_config;
    alerts.push(`A new config was rejected, and the old one is still in use: ${error}`);
  }
  try {
    await Promise.all([shown.refresh?.(overview), refreshDialog()]);
  } catch (error) {
    alerts.push(`Part of this page is out of date: ${causeOf(error)}.`);
  }
  if (shown === view) showCondition(true, alerts);
}

addEventListener("hashchange", () => {
  closeDialog();
  dismissOldNotice();
  if (latest) showView(latest);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refreshSoon();
});

void poll(refresh);
