// Schedules jobs from a phone in Tokyo, which is nine hours ahead of UTC.

import assert from "node:assert/strict";
import {
  PHONE,
  answer,
  assertNothingIsCutOff,
  card,
  dialog,
  field,
  file,
  fill,
  follow,
  formError,
  open,
  press,
  row,
  see,
} from "./page.js";
import { TOKEN, ids } from "./servers.js";

/** @import { Page } from "playwright-core" */
/** @import { Scene } from "./page.js" */

const DAY_MS = 86_400_000;

/** @param {number} ms From now. */
const inTokyo = (ms) => new Date(Date.now() + ms + 9 * 3_600_000).toISOString().slice(0, 16);

/** @type {(days: number, time: string) => string} */
const onDay = (days, time) => `${inTokyo(days * DAY_MS).slice(0, 10)}T${time}`;

/**
 * @param {Page} page
 * @param {Parameters<typeof fill>[1]} values
 */
async function schedule(page, values) {
  await open(page, "new");
  await fill(page, { Token: TOKEN, ...values });
  await press(page, "Check and preview");
  await see(page, "The token works");
  await assertNothingIsCutOff(page);
  await press(page, "Schedule");
  await see(page, /^Scheduled$/);
}

/** @type {Scene} */
export const planning = {
  browser: { viewport: PHONE, timezoneId: "Asia/Tokyo" },
  async play(page, servers) {
    await open(page, "new");
    const typed = {
      "Send to": "Chats that I type",
      "Chat ids": ids(200).join(" "),
      Message: "Opening",
    };
    await fill(page, { ...typed, When: "At a set time", "Start time": inTokyo(-30 * 60_000) });
    await press(page, "Check and preview");
    await see(formError(page), "That time has passed: in Asia/Tokyo");
    const [opening, moved] = [onDay(2, "09:00"), onDay(4, "18:30")];
    await schedule(page, { "Start time": opening });
    assert.equal((await servers.get("v1/jobs/1")).starts_at, `${opening.slice(0, 10)}T00:00:00Z`);
    await press(page, "Pause Opening");
    await see(page, /^Paused$/, /· due \d/);

    const weekly = { When: "On a schedule", Repeat: "On certain weekdays", "Time of day": "10:15" };
    await schedule(page, {
      ...typed,
      Message: "Digest",
      ...weekly,
      Mon: true,
      Sun: true,
      "Send only within certain hours": true,
      Until: "20:00",
    });
    const digest = () => servers.get("v1/jobs/2").then((it) => [it.cron, it.hours, it.recipients]);
    assert.deepEqual(await digest(), ["15 10 * * 1,0 in Asia/Tokyo", "09:00-20:00", 200]);
    await follow(page, "Correct");
    assert.ok(await field(page, "Sun").isChecked());
    await fill(page, {
      Repeat: "Every month",
      "Day of the month": "The last",
      "Send to": "Chats that I type",
      "Chat ids": "7 8",
    });
    await field(page, "Send only within certain hours").uncheck();
    await press(page, "Save");
    await see(page, "The job is corrected");
    assert.deepEqual(await digest(), ["15 10 L * * in Asia/Tokyo", null, 2]);

    const plan = file(
      "plan.csv",
      `chat_id,When,Text\n@news,${onDay(2, "12:00")},First\n@news,${onDay(3, "12:00")},Second`,
    );
    await schedule(page, {
      "List of recipients": plan,
      Message: "{{ text }}",
      Name: "Plan",
      When: "Each row at its own time",
      "Column of times": "when",
    });
    const planId = page.url().split("/").at(-1);
    await follow(page, "Upcoming");
    const dayOf = (/** @type {string} */ time) =>
      card(
        page,
        new Date(`${time}Z`).toLocaleDateString("en-GB", { dateStyle: "full", timeZone: "UTC" }),
      );
    await see(row(dayOf(opening), "Opening"), "200 recipients", "09:00", "Paused");
    await press(row(page, "First"), "Move post 1");
    await fill(dialog(page), { "Start time": moved });
    await answer(page, "Move");
    await see(row(dayOf(moved), "First"), "18:30");
    await press(row(page, "Second"), "Drop post 2");
    await answer(page, "Drop");
    await row(page, "Second").waitFor({ state: "detached" });
    await assertNothingIsCutOff(page);
    const { slots } = await servers.get(`v1/jobs/${planId}/slots`);
    assert.deepEqual(
      slots.map((/** @type {{ at: string }} */ it) => it.at),
      [`${moved.slice(0, 10)}T09:30:00Z`],
    );
    assert.deepEqual(await servers.messages(), []);

    // A job without a zone is in UTC, and must stay at its time.
    const inUtc = await servers.submit({ recipients: [7], at: "2999-01-15 09:00" });
    await open(page, `jobs/${inUtc}/correct`);
    await fill(page, { "Send only within certain hours": true, From: "08:00" });
    await press(page, "Save");
    await see(page, "08:00-21:00");
    assert.equal((await servers.get(`v1/jobs/${inUtc}`)).starts_at, "2999-01-15T09:00:00Z");

    const soon = await servers.submit({
      name: "Soon",
      recipients: [7],
      at: new Date(Date.now() + 3000).toISOString(),
    });
    await fetch(`${servers.admin}/v1/jobs/${soon}/pause`, { method: "POST" });
    const often = await servers.submit({
      name: "Often",
      recipients: ids(5000),
      cron: "*/2 * * * * *",
    });
    await open(page, `jobs/${soon}`);
    await see(page, "nothing sent yet, due since", "while the job was paused");
    await open(page, `jobs/${often}`);
    await see(page, "Each of its runs is a job");
    await press(page.locator(".heading"), "Cancel Often");
    await see(
      dialog(page),
      /Its run in progress, job \d+, is cancelled too, with [\d,]+ recipients unsent/,
    );
    await answer(page, "Cancel the job");
    await see(page.locator(".heading"), /^Cancelled$/);
  },
};
