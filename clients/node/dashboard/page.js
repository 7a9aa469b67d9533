// The steps that the scenes are written in.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
/** @typedef {Page | Locator} Within */

/**
 * @typedef {object} Scene
 * @property {BrowserContextOptions} [browser]
 * @property {(page: Page, servers: import("./servers.js").Servers) => Promise<void>} play
 */

export const PHONE = { width: 375, height: 740 };

/** @type {(within: Within, name: string | RegExp) => Locator} */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** @type {(within: Within, name: string | RegExp) => Promise<void>} */
export const press = (within, name) => button(within, name).click();

/** @type {(within: Within, name: string | RegExp) => Promise<void>} */
export const follow = (within, name) =>
  within.getByRole("link", { name, exact: true }).first().click();

/** @type {(page: Page, name: string) => Locator} */
export const card = (page, name) => page.getByRole("region", { name, exact: true });

/** @type {(within: Within, text: string | RegExp) => Locator} */
export const row = (within, text) => within.locator("li, tr").filter({ hasText: text });

/** @type {(within: Within, label: string) => Locator} */
export const field = (within, label) => within.getByLabel(label, { exact: true });

/** @type {(page: Page) => Locator} */
export const dialog = (page) => page.getByRole("alertdialog");

/** @type {(page: Page) => Locator} */
export const formError = (page) => page.locator("form").getByRole("alert");

/** @type {(within: Within, ...texts: (string | RegExp)[]) => Promise<void>} */
export async function see(within, ...texts) {
  for (const text of texts)
    await within.getByText(text).filter({ visible: true }).first().waitFor();
}

/** @type {(page: Page, path: string) => Promise<unknown>} */
export const open = (page, path) => page.goto(new URL(`#/${path}`, page.url()).href);

/** @type {(name: string, content: string | Buffer, mimeType?: string) => { name: string, mimeType: string, buffer: Buffer }} */
export const file = (name, content, mimeType = "text/csv") => ({
  name,
  mimeType,
  buffer: Buffer.from(content),
});

/**
 * Fills in fields by their labels. A choice is given by its words, and a checkbox as `true`.
 *
 * @param {Within} within
 * @param {Record<string, string | true | ReturnType<typeof file>>} values
 */
export async function fill(within, values) {
  await within.locator("form:not([inert])").first().waitFor();
  for (const [label, value] of Object.entries(values)) {
    const control = field(within, label);
    if (value === true) await control.check();
    else if (typeof value === "object") await control.setInputFiles(value);
    else if ((await control.evaluate((it) => it.tagName)) === "SELECT")
      await control.selectOption({ label: value });
    else await control.fill(value);
  }
}

/**
 * Answers the open question, and waits until that has been carried out.
 *
 * @param {Page} page
 * @param {string} answer
 */
export async function answer(page, answer) {
  await press(dialog(page), answer);
  await dialog(page).waitFor({ state: "detached" });
}

/**
 * Waits until a whole refresh has begun and ended.
 *
 * @param {Page} page
 */
export async function refreshed(page) {
  await page.waitForRequest("**/v1/overview*");
  await page.waitForRequest("**/v1/overview*");
}

/**
 * The chats in the file that a link downloads.
 *
 * @param {Page} page
 * @param {string} name
 */
export async function downloadedChats(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, name)]);
  const [header = "", ...lines] = (await readFile(await download.path(), "utf8"))
    .trim()
    .split(/\r?\n/);
  const column = header.split(",").indexOf("chat_id");
  return lines.map((line) => line.split(",")[column]);
}

/** @param {Locator} locator */
export const hasFocus = async (locator) =>
  (await locator.and(locator.page().locator(":focus")).count()) > 0;

/** @param {Page} page */
export async function assertNothingIsCutOff(page) {
  const cut = `[...document.querySelectorAll("html, dialog, .card, .figures, td")]
    .filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent.slice(0, 80))`;
  assert.deepEqual(await page.evaluate(cut), [], page.url());
}

/**
 * Waits until what the page shows equals a count made elsewhere.
 *
 * @param {() => Promise<unknown>} shown
 * @param {unknown} expected
 */
export async function agree(shown, expected) {
  for (let tries = 200; ; tries -= 1) {
    try {
      return assert.deepEqual(await shown(), expected);
    } catch (error) {
      if (tries === 0) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}
