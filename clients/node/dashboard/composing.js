// Makes jobs on the page. The sandbox knows only `TOKEN` and one other.

import assert from "node:assert/strict";
import {
  agree,
  answer,
  button,
  card,
  dialog,
  downloadedChats,
  field,
  file,
  fill,
  follow,
  formError,
  hasFocus,
  open,
  press,
  see,
} from "./page.js";
import { TOKEN } from "./servers.js";

/** @import { Page } from "playwright-core" */
/** @import { Scene } from "./page.js" */

/** A picture of one pixel. */
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const LIST = file("list.csv", "chat_id,Name\n1,Ann <3\n2,Bo\n3,Cy\n1,Ann <3\n");

/**
 * @param {Page} page
 * @param {Parameters<typeof fill>[1]} values
 * @param {string} words
 */
async function isRefused(page, values, words) {
  await fill(page, values);
  await press(page, "Check and preview");
  await see(formError(page), words);
  assert.doesNotMatch(await formError(page).innerText(), /--\w/);
}

/** @type {Scene} */
export const photoWithButton = {
  async play(page, servers) {
    await servers.addFault({ fault: "blocked", when: { chat: 2 }, times: 1 });
    await follow(page, "New broadcast");
    const picture = file("sale.png", PNG, "image/png");
    await isRefused(
      page,
      { Message: "Hi <b>{{ name }}", "List of recipients": picture },
      "a picture or a video, and no list",
    );
    await isRefused(
      page,
      { "List of recipients": file("old.csv", Buffer.from("id,n\n1,\xe9", "latin1")) },
      "set “Encoding” to",
    );
    assert.ok(await hasFocus(field(page, "Encoding")));
    await isRefused(page, { "List of recipients": LIST, Markup: "HTML" }, "end tag");
    await isRefused(
      page,
      { Message: "Hi <b>{{ name }}</b>", Token: "123456:wrong" },
      "refuses this token (401",
    );
    await press(page, "Start sending");
    await see(formError(page), "refuses this token");
    assert.deepEqual((await servers.get("v1/jobs")).jobs, []);
    assert.deepEqual(
      (await servers.get("v1/overview")).bots,
      [],
      "a mistyped token is shown as a bot",
    );

    await press(page, "Add a button");
    await fill(page, {
      Token: TOKEN,
      "Add pictures or files": picture,
      "Label of button 1": "Order",
      "Link of button 1": "https://shop.example/?ref={{ chat_id }}",
    });
    await field(page, "Source of medium 1").waitFor();
    await fill(page, { Name: "Sale" });
    await see(page, "Draft kept");
    const otherTab = await page.context().newPage();
    await otherTab.goto(page.url());
    await fill(otherTab, { Message: "Another draft", "Add pictures or files": picture });
    assert.equal(await field(otherTab, "Source of medium 2").inputValue(), "sale (2).png");
    await otherTab.close();
    await page.reload();
    await see(page, "Your draft is back");
    assert.equal(await field(page, "Token").inputValue(), "");
    assert.doesNotMatch(await page.evaluate("JSON.stringify(localStorage)"), /s3cret/);

    await fill(page, { Token: TOKEN, "Test chat": "99" });
    await press(page, "Check and preview");
    const preview = card(page, "Preview");
    await see(page, "The token works: Sandbox · sandbox_bot · 123456", "1 duplicate dropped");
    await see(preview, "https://shop.example/?ref=1");
    assert.equal(await preview.locator("b").first().innerText(), "Ann <3");
    await page.waitForFunction("document.querySelector('.bubble img').naturalWidth === 1");
    await press(page, "Send a test");
    await see(page, "The test was sent to 99");

    // The job is made, and its answer is lost.
    await page.route("**/v1/jobs?unless*", (route) => route.fetch().then(() => route.abort()), {
      times: 1,
    });
    await press(page, "Start sending");
    await see(formError(page), "Start it again");
    await page.reload();
    await fill(page, { Token: TOKEN });
    await press(page, "Check and preview");
    await see(page, "The token works");
    await button(page, "Start sending").dblclick();
    await follow(dialog(page), "Open job 2: Sale");
    await see(page, "Done, except 1", "bot was blocked by the user");
    assert.deepEqual(await servers.messages(), ["1 Hi Ann <3", "3 Hi Cy", "99 Hi Ann <3"]);
    const first = (await servers.arrivals()).find((it) => it.keys.chat === "1");
    assert.deepEqual([first?.keys.method, first?.files[0]?.size], ["sendphoto", PNG.length]);
    assert.deepEqual(JSON.parse(first?.fields.reply_markup ?? ""), {
      inline_keyboard: [[{ text: "Order", url: "https://shop.example/?ref=1" }]],
    });

    await press(page, "Retry the failed");
    await answer(page, "Retry");
    await see(page, "3 of 3 sent");
    await follow(page, "Edit sent copies");
    await fill(page, { Message: "Bye {{ name }}" });
    await press(page, "Edit the copies");
    await see(page, "Edit of Sale", "3 of 3 edited");
    assert.deepEqual(await servers.messages(), [
      "1 Bye Ann <3",
      "2 Bye Bo",
      "3 Bye Cy",
      "99 Hi Ann <3",
    ]);
    await follow(page, "Job 2");
    await follow(page, "Edit sent copies");
    assert.equal(
      await field(page, "Message").and(page.locator("textarea")).inputValue(),
      "Bye {{ name }}",
    );
    await follow(page, "Back to the job");
    await press(page, "Delete sent copies");
    await see(dialog(page), "from 3 chats");
    await answer(page, "Delete them");
    await see(page, "3 of 3 deleted");
    assert.deepEqual(await servers.messages(), ["99 Hi Ann <3"]);
  },
};

/** @type {Scene} */
export const audienceAndCopy = {
  async play(page, servers) {
    await follow(page, "Audiences");
    await see(page, "No audience yet");
    await fill(page, {
      Bot: "123456",
      "List of recipients": file("all.csv", "id;Language\n1;uk\n2;uk\n3;uk\n4;en\n5;uk"),
    });
    await press(page, "Import");
    await see(page, "Added 5 and updated 0", "Audience of 123456");

    const chat = card(page, "One chat");
    /** @type {(id: string, action: string) => Promise<void>} */
    const change = async (id, action) => {
      await fill(chat, { Chat: id });
      await press(chat, "Look up");
      await press(chat, action);
    };
    await change("1", "Opt out");
    await press(chat, "Make active");
    await see(chat, /^Active$/);
    await change("2", "Opt out");
    await see(chat, /^Opted out$/);
    await change("3", "Forget");
    await answer(page, "Forget it");
    await fill(page, { Condition: 'language == "uk"' });
    await press(page, "Count");
    await see(page, "3 chats, of which a job would go to 2");
    assert.deepEqual(await downloadedChats(page, "Export as CSV"), ["1", "2", "5"]);

    await fetch(`${servers.sandboxes[0]}/bot${TOKEN}/sendMessage?chat_id=-50&text=original`);
    for (const isRepeat of [false, true]) {
      await follow(page, "Write to them");
      await fill(page, { Token: TOKEN, Condition: 'language == "uk"', "Post to copy": "-50:1" });
      await press(page, "Check and preview");
      await see(page, "A copy of the post", "1 blocked or opted out", "The token works");
      await press(page, "Start sending");
      if (isRepeat) await answer(page, "Send it a second time");
      await see(page, /^Done$/);
      await open(page, "audiences/telegram/123456");
    }
    await agree(
      () => servers.messages(),
      ["-50", "1", "1", "5", "5"].map((it) => `${it} original`),
    );
    await press(page, "Forget all");
    await see(dialog(page), "All 4 chats");
    await answer(page, "Forget them all");
    await see(page, "No audience yet");
  },
};
