// Steers and mends jobs that are under way. The sandbox knows only `TOKEN` and one other.

import assert from "node:assert/strict";
import {
  answer,
  button,
  card,
  dialog,
  downloadedChats,
  field,
  fill,
  follow,
  formError,
  hasFocus,
  open,
  press,
  refreshed,
  row,
  see,
} from "./page.js";
import { TOKEN, ids } from "./servers.js";

/** @import { Scene } from "./page.js" */

/** @type {Scene} */
export const steering = {
  async play(page, servers) {
    const jobs = card(page, "Jobs");
    await see(jobs, "No jobs yet");
    await servers.submit({ name: "Sale", text: "Helo", recipients: ids(5000) });
    const sale = row(jobs, "Sale");
    await page.getByRole("img", { name: /Calls a second.*Limit: 30 a second/ }).waitFor();

    // The list changes under a pointer that rests on it.
    await sale.hover();
    const later = await servers.submit({ name: "Later", recipients: [7], at: "2999-01-01 09:00" });
    await see(row(jobs, "Later"), "Scheduled");
    await fetch(`${servers.admin}/v1/jobs/${later}/cancel`, { method: "POST" });
    await see(row(jobs, "Later"), /^Cancelled$/);

    // This double click is slow enough for Resume to have taken the button's place.
    await button(sale, "Pause Sale").hover();
    await page.mouse.down();
    await page.mouse.up();
    await button(sale, "Resume Sale").waitFor();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await refreshed(page);
    assert.equal((await servers.get("v1/jobs/1")).state, "paused");
    assert.ok(await hasFocus(button(sale, "Resume Sale")), "a refresh took the focus");
    const before = (await servers.messages()).length;
    await see(sale, `${before} of 5,000 sent`);
    await page.keyboard.press("Enter");
    await see(sale, /^Running$/);

    await follow(sale, "Sale");
    await follow(page, "Correct");
    await fill(page, { Message: "Hello {{ nme }}" });
    await press(page, "Save");
    await see(formError(page), "nme");
    await fill(page, { Message: "Hello {{ chat_id }}" });
    // Somebody else corrects the job meanwhile. The draft must not undo that, or round its id.
    const theirs =
      '{"fields":{"message_effect_id":1234567890123456789},"buttons":[{"label":"Go","url":"https://shop.example"}]}';
    await fetch(`${servers.admin}/v1/jobs/1`, { method: "PATCH", body: theirs });
    await page.reload();
    await see(page, "Your unsaved changes are back", "Hello 1");
    assert.match(await field(page, "Other fields, as JSON").inputValue(), /:1234567890123456789\}/);
    await press(page, "Save");
    await see(card(page, "Message"), "Hello 1", "https://shop.example");

    await press(page, "Cancel Sale");
    const unsent = () => dialog(page).getByText(/will be left unsent/);
    await unsent()
      .filter({ hasNotText: await unsent().innerText() })
      .waitFor();
    await answer(page, "Keep it");
    await press(page, "Cancel Sale");
    await answer(page, "Cancel the job");
    await see(page, /^Cancelled$/, /· ended /);
    const messages = await servers.messages();
    await see(page, `${messages.length.toLocaleString("en")} of 5,000 sent`);
    assert.ok(messages.some((it) => /^(\d+) Hello \1$/.test(it)) && messages.includes("1 Helo"));
  },
};

/** @type {Scene} */
export const mending = {
  async play(page, servers) {
    await open(
      page,
      `jobs/${await servers.submit({ token: "123456:revoked", text: "one", recipients: [1, 2] })}`,
    );
    await see(page, /^Paused$/, "401");
    await press(page, "Replace the token");
    await fill(dialog(page), { Token: "123456:wrong-again" });
    await press(dialog(page), "Replace");
    await see(dialog(page), "refuses this token");
    await fill(dialog(page), { Token: "222:other" });
    await press(dialog(page), "Replace");
    await see(dialog(page), "This is the bot 222, but the job belongs to the bot 123456");
    await fill(dialog(page), { Token: TOKEN });
    await answer(page, "Replace");
    await see(page, "2 of 2 sent");

    // Only the platform knows that these links take too much room.
    const links = ids(6).map(
      (it) => `<a href="https://shop.example/${"x".repeat(1900)}">${it}</a>`,
    );
    // A short list could all be in flight before the fifth rejection, and leave nothing to pause.
    const readers = ids(120, 101);
    await open(
      page,
      `jobs/${await servers.submit({ name: "Links", text: links.join(" "), parse_mode: "HTML", recipients: readers })}`,
    );
    await see(page, /^Paused$/, "ENTITIES_TOO_LONG");
    await follow(page, "Correct");
    await fill(page, { Message: "<i>two</i>" });
    await press(page, "Save");
    await see(page, "120 of 120 sent");

    await servers.addFault({ fault: "blocked", when: { chat: 21 } });
    await servers.addFault({ fault: "error", when: { chat: 22 }, times: 1 });
    await open(page, `jobs/${await servers.submit({ text: "three", recipients: [21, 22, 23] })}`);
    await press(page, "Failed 1");
    assert.deepEqual(await downloadedChats(page, "Export the failed"), ["21"]);
    await press(page, "Unknown 1");
    await see(page, "may or may not have the message");
    assert.deepEqual(await downloadedChats(page, "Export the unknown"), ["22"]);
    await see(page, "Done, except 2");
    await refreshed(page);
    await press(page, "Retry the unknown");
    await see(dialog(page), "would get it twice");
    await answer(page, "Retry");
    await see(page, "2 of 3 sent", "between its end and its retry");
    assert.equal(await page.getByText("was down").count(), 0);
    const expected = [
      "1 one",
      "2 one",
      ...readers.map((it) => `${it} two`),
      "22 three",
      "23 three",
    ];
    assert.deepEqual(await servers.messages(), expected.toSorted());

    await servers.submit({ name: "Blocked", recipients: [21] });
    await follow(page, "Jobs");
    await page.getByRole("searchbox").fill("block");
    await see(row(card(page, "Ended"), "Blocked"), "Reached nobody");
    await row(page, "Links").waitFor({ state: "detached" });
  },
};
