// A page in the `chromium` on the path, and a record of all that went wrong in it.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

/** Everything that is waited for is bound to happen. The limit only keeps a failure from hanging. */
const PATIENCE_MS = 60_000;

function findChromium() {
  const paths = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, "chromium"));
  const found = paths.find((path) => existsSync(path));
  if (!found) throw new Error("there is no `chromium` on the path");
  return found;
}

/**
 * Opens a page and uses it. Gives its errors, and its requests to other origins.
 *
 * @param {string} url
 * @param {BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} use
 */
export async function visit(url, options, use) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  /** @type {string[]} */
  const faults = [];
  try {
    const page = await (await browser.newContext(options)).newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => {
      // The browser logs each refusal and each lost answer, which the scenes bring about on purpose.
      const isOfRequest =
        /^Failed to load resource: (?:net::|.* status of 40[0149] )/.test(message.text()) &&
        !message.location().url.includes("/dashboard/");
      if (message.type() === "error" && !isOfRequest) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
    });
    await page.goto(url);
    await use(page).catch(async (error) => {
      console.error(faults, await page.locator("body").innerText());
      throw error;
    });
    return faults;
  } finally {
    await browser.close();
  }
}
