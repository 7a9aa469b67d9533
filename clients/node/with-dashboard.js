// Uses the dashboard as an operator would. Prints what went wrong in the page, as a JSON array.

import assert from "node:assert/strict";
import { visit } from "./browser.js";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

const [name = "", url, value = "", extra = ""] = process.argv.slice(2);

/** @type {(within: Page | Locator, name: string | RegExp) => Locator} */
const button = (within, name) => within.getByRole("button", { name, exact: true });

/** @type {(page: Page, name: string) => Locator} */
const panel = (page, name) => page.getByRole("region", { name, exact: true });

/** @type {(within: Page | Locator, text: string | RegExp) => Promise<void>} */
const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/**
 * Waits until a whole refresh has begun and ended.
 *
 * @param {Page} page
 */
async function refreshed(page) {
  await page.waitForRequest("**/v1/overview");
  await page.waitForRequest("**/v1/overview");
}

/** @param {Locator} locator */
const hasFocus = async (locator) =>
  (await locator.and(locator.page().locator(":focus")).count()) > 0;

/** @param {Page} page */
async function assertNoSidewaysScroll(page) {
  const fits =
    "[...document.querySelectorAll('html, dialog')].every((it) => it.scrollWidth <= it.clientWidth)";
  assert.ok(await page.evaluate(fits), "the page scrolls sideways");
}

/**
 * Opens the form and fills it in.
 *
 * @param {Page} page
 * @param {{ name: string, text: string, csv: string, token?: string }} order
 */
async function compose(page, { name, text, csv, token }) {
  await button(page, "New broadcast").click();
  const form = page.getByRole("dialog", { name: "New broadcast" });
  await form.getByLabel("Name").fill(name);
  if (token) await form.getByLabel("Token", { exact: true }).fill(token);
  const file = { name: "list.csv", mimeType: "text/csv", buffer: Buffer.from(csv) };
  await form.getByLabel("List of recipients").setInputFiles(file);
  await form.getByLabel("Message").fill(text);
  return form;
}

/**
 * Makes a job for 5,000 chats, and watches, pauses, resumes and cancels it.
 *
 * @param {Page} page
 */
async function lifecycle(page) {
  const jobs = panel(page, "Jobs");
  await see(jobs, "No jobs yet");
  const rows = Array.from({ length: 5000 }, (_, at) => `${at + 1},city ${at + 1}`);
  const csv = ["chat_id,City", ...rows, rows[0]].join("\n");
  const form = await compose(page, { name: "Sale", text: "Hi {{ city }}", csv, token: value });
  const start = button(form, "Start sending");
  assert.ok(await start.isDisabled());
  await button(form, "Preview").click();
  await see(form, "Hi city 1");
  await form.getByLabel("Message").fill("Hello {{ city }}");
  assert.ok(await start.isDisabled(), "an edit leaves the old preview standing");
  await button(form, "Preview").click();
  for (const text of ["Hello city 5", "5,000", "1 duplicate dropped", /^2 min \d+ s$/]) {
    await see(form, text);
  }
  await start.dblclick();

  const progress = jobs.getByText(/of 5,000 sent/);
  const sent = async () => Number.parseInt((await progress.innerText()).replace(",", ""));
  await see(jobs, /^[1-9][\d,]* of 5,000 sent/);
  await see(jobs, "Where the time went");
  await page.getByRole("img", { name: /Calls a second.*Limit: 30 a second/ }).waitFor();

  await button(jobs, "Pause Sale").press("Enter");
  await see(jobs, /^Paused$/);
  await refreshed(page);
  const sentAtPause = await sent();
  await refreshed(page);
  assert.equal(await sent(), sentAtPause);
  assert.ok(await hasFocus(button(jobs, "Resume Sale")), "a refresh took the focus");
  assert.ok(await jobs.getByText("Where the time went").isVisible(), "a refresh closed the job");

  await page.keyboard.press("Enter");
  await see(jobs, /^Running$/);
  await progress
    .filter({ hasNotText: new RegExp(`^${sentAtPause.toLocaleString("en")} `) })
    .waitFor();

  await button(jobs, "Cancel Sale").click();
  await button(page.getByRole("alertdialog"), "Keep it").click();
  await refreshed(page);
  await see(jobs, /^Running$/);
  await button(jobs, "Cancel Sale").click();
  await button(page.getByRole("alertdialog"), "Cancel the job").click();
  await see(jobs, /^Cancelled$/);
  await see(jobs, /^[\d,]+ cancelled$/);
  assert.ok(await hasFocus(button(jobs, "Sale")), "the focus was lost with the buttons");

  const download = page.waitForEvent("download");
  await jobs.getByRole("link", { name: "Export all as CSV" }).click();
  assert.equal((await download).suggestedFilename(), "job-1.csv");
}

/**
 * Finds the markup as text wherever it is shown. A frozen chat already has it for a name.
 *
 * @param {Page} page
 */
async function markup(page) {
  const assertInert = async () => {
    assert.equal(await page.locator("#planted").count(), 0);
    assert.equal(await page.title(), "botpace");
    await assertNoSidewaysScroll(page);
  };
  for (const title of ["Busiest chats", "Freezes", "Slow, refused and failed calls"]) {
    await see(panel(page, title), extra);
  }
  await button(panel(page, "Busiest chats"), extra).click();
  const lookup = page.getByRole("dialog");
  await see(lookup.getByRole("alert"), "<img id=planted");
  await assertInert();
  await lookup.getByLabel("Chat").fill("7");
  await page.keyboard.press("Enter");
  await see(lookup, "0 of 1 a second");
  await page.keyboard.press("Escape");

  const order = {
    name: extra,
    text: `{{ note }} ${extra}`,
    csv: `chat_id,note\n7,${extra}`,
    token: value,
  };
  const form = await compose(page, order);
  await form.getByLabel("When").selectOption("at");
  await form.getByLabel("Start time").fill(`${new Date().getFullYear() + 1}-07-01T09:00`);
  await button(form, "Preview").click();
  await see(panel(page, "Preview"), `${extra} ${extra}`);
  await assertInert();
  await button(form, "Schedule").click();

  await see(panel(page, "Jobs"), order.text);
  await see(panel(page, "Upcoming posts"), extra);
  await button(page, `Cancel ${extra}`).click();
  await see(page.getByRole("alertdialog"), extra);
  await assertInert();
}

/**
 * Sends as the bot that the config names, after a mistake in the list.
 *
 * @param {Page} page
 */
async function namedBot(page) {
  const form = await compose(page, { name: "News", text: "Hi", csv: "chat_id\n1.23E+11" });
  await button(form, "Preview").click();
  await see(form.getByRole("alert"), "1.23E+11");
  await form.getByLabel("Or chat ids").fill("7, 8");
  await button(form, "Preview").click();
  await button(form, "Start sending").click();
  await see(panel(page, "Jobs"), "2 of 2 sent");
}

/** @param {Page} page */
async function guard(page) {
  await see(panel(page, "Bots"), "Calls/min");
  await see(page, "No penalties");
  await page.getByRole("img", { name: /^429s.* 1 from botpace/ }).waitFor();
  for (const text of ["New broadcast", "Jobs", "Upcoming posts", "Look up a chat", "Waited"]) {
    assert.equal(await page.getByText(text).filter({ visible: true }).count(), 0, text);
  }
}

/** @param {Page} page */
async function outage(page) {
  await see(page, /^Live$/);
  await page.context().setOffline(true);
  await see(page.getByRole("alert"), "Cannot reach botpace");
  await page.context().setOffline(false);
  await see(page, /^Live$/);
  assert.equal(await page.getByText("Cannot reach botpace").count(), 0);
}

/** @type {Record<string, [(page: Page) => Promise<void>, BrowserContextOptions]>} */
const SCENES = {
  lifecycle: [lifecycle, {}],
  markup: [markup, { viewport: { width: 375, height: 740 }, timezoneId: "Asia/Tokyo" }],
  "named-bot": [namedBot, { httpCredentials: { username: "any", password: value } }],
  guard: [guard, {}],
  outage: [outage, {}],
};

const scene = SCENES[name];
if (!scene || !url) {
  console.error(`usage: with-dashboard.js lifecycle ADMIN_URL BOT_TOKEN
       with-dashboard.js markup ADMIN_URL BOT_TOKEN MARKUP
       with-dashboard.js named-bot ADMIN_URL ADMIN_TOKEN
       with-dashboard.js guard|outage ADMIN_URL`);
  process.exit(2);
}
console.log(JSON.stringify(await visit(url, scene[1], scene[0])));
