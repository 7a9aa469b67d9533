// Uses the dashboard as an operator would. Prints what went wrong in the page, as a JSON array.

import { visit } from "./dashboard/browser.js";
import * as composing from "./dashboard/composing.js";
import * as figures from "./dashboard/figures.js";
import * as health from "./dashboard/health.js";
import * as jobs from "./dashboard/jobs.js";
import * as looks from "./dashboard/looks.js";
import * as planning from "./dashboard/planning.js";
import { Servers } from "./dashboard/servers.js";
import * as support from "./dashboard/support.js";

/** @type {Record<string, import("./dashboard/page.js").Scene>} */
const SCENES = { ...composing, ...figures, ...health, ...jobs, ...looks, ...planning, ...support };

const [name = "", admin, front = "", ...sandboxes] = process.argv.slice(2);
const scene = SCENES[name];
if (!scene || !admin) {
  console.error(
    `usage: with-dashboard.js ${Object.keys(SCENES).join("|")} ADMIN_URL URL SANDBOX_URL...`,
  );
  process.exit(2);
}
const servers = new Servers(admin, front, sandboxes);
console.log(
  JSON.stringify(await visit(admin, scene.browser ?? {}, (page) => scene.play(page, servers))),
);
