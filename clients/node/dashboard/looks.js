// Every view stays readable, and whatever users have written stays text.

import assert from "node:assert/strict";
import {
  PHONE,
  assertNothingIsCutOff,
  card,
  dialog,
  file,
  fill,
  follow,
  open,
  press,
  see,
} from "./page.js";

/** @import { Page } from "playwright-core" */
/** @import { Scene } from "./page.js" */

/** The test has had a chat with this name frozen. */
const MARKUP = "@<img/id='planted'/src/onerror=document['title']=1>";

/** Runs in the page, and gives the least contrast of any text with what is behind it. */
const LEAST_CONTRAST = `(() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const texts = [...document.querySelectorAll("body *:not(:disabled, svg *)")].filter((it) =>
    it.checkVisibility() && [...it.childNodes].some((node) => node.nodeValue?.trim()));
  return Math.min(...texts.map((text) => {
    const behind = [];
    for (let it = text; it; it = it.parentElement) {
      if (getComputedStyle(it).opacity < 1) return 0;
      behind.unshift(getComputedStyle(it).backgroundColor);
    }
    const both = [luminance(behind), luminance([getComputedStyle(text).color])];
    return Math.max(...both) / Math.min(...both);
  }));
})()`;

/** @param {Page} page */
async function assertReadable(page) {
  assert.equal(await page.locator("#planted").count(), 0);
  for (const [colorScheme, fontSize] of /** @type {const} */ ([
    ["dark", "200%"],
    ["light", "100%"],
  ])) {
    await page.emulateMedia({ colorScheme });
    await page.evaluate(`document.documentElement.style.fontSize = "${fontSize}"`);
    await assertNothingIsCutOff(page);
    const contrast = Number(await page.evaluate(LEAST_CONTRAST));
    assert.ok(contrast >= 4.5, `a contrast of ${contrast} at ${page.url()}, ${colorScheme}`);
  }
}

/**
 * The gateway has an admin token, and a bot that its config names.
 *
 * @type {Scene}
 */
export const phone = {
  browser: { viewport: PHONE, httpCredentials: { username: "any", password: "sesame" } },
  async play(page, servers) {
    await open(page, "new");
    await fill(page, {
      Name: MARKUP,
      "List of recipients": file("list.csv", `chat_id,note\n7,${MARKUP}`),
      Message: `{{ note }} ${MARKUP}`,
      When: "On a schedule",
    });
    await press(page, "Check and preview");
    await see(page, `${MARKUP} ${MARKUP}`, "The token works: Sandbox · sandbox_bot · news");
    await assertReadable(page);
    await press(page, "Schedule");
    await see(card(page, "Message"), `${MARKUP} ${MARKUP}`);
    await assertReadable(page);
    await press(page, `Cancel ${MARKUP}`);
    await see(dialog(page), MARKUP);
    await assertReadable(page);
    await press(page, "Keep it");

    for (const view of ["Bots", "Jobs", "Upcoming", "Freezes", "Overview", "History"]) {
      await follow(page, view);
      await see(page, MARKUP);
      await assertReadable(page);
    }
    const label = await page.evaluate(
      "getComputedStyle(document.querySelector('td.number'), '::before').content",
    );
    assert.match(String(label), /Took/);
    await page.context().setOffline(true);
    await see(page, /^Offline$/);
    await assertReadable(page);

    const httpCredentials = { username: "any", password: "wrong" };
    const stranger = await page.context().browser()?.newPage({ viewport: PHONE, httpCredentials });
    assert.ok(stranger);
    await stranger.goto(servers.admin);
    await see(stranger, "The password is missing or wrong");
  },
};
