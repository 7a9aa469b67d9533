// What an API's support does for one caller.

import assert from "node:assert/strict";
import {
  PHONE,
  answer,
  assertNothingIsCutOff,
  card,
  dialog,
  fill,
  follow,
  press,
  row,
  see,
} from "./page.js";
import { ids, post } from "./servers.js";

/**
 * The guard's config is in the test that plays this.
 *
 * @type {import("./page.js").Scene}
 */
export const grants = {
  browser: { viewport: PHONE },
  async play(page, servers) {
    async function passing() {
      const url = `${servers.front}/api/bot/spaces/s/channels/c/messages`;
      const heard = await Promise.all(ids(9).map(() => post(url, {}, { authorization: "Bot a" })));
      return heard.filter((it) => it.ok).length;
    }
    assert.equal(await passing(), 2);
    await follow(page, "Counters");
    const [inForce, counters] = [card(page, "In force"), card(page, "Counters")];
    await see(counters, "This caller also has bot_id=42", "1,000 a minute");

    await press(page, "New grant");
    await fill(dialog(page), { Caller: "bot=42", "Multiply by": "3", Reason: "<b>Launch</b>" });
    await press(dialog(page), "Grant");
    await see(dialog(page), "There is no key");
    await fill(dialog(page), { Caller: "bot_id = 42", "Limit to change": "channel" });
    await answer(page, "Grant");
    await see(row(inForce, "bot_id=42"), "× 3", "<b>Launch</b>");
    assert.equal(await passing(), 4);

    await fill(counters, { Caller: "bot_id=42 channel=c" });
    await press(page, "Show counters");
    await see(row(counters, "channel"), "6 an hour", /^6$/);
    await assertNothingIsCutOff(page);
    await press(page, "Remove the grant for bot_id=42");
    await answer(page, "Remove");
    await see(page, "No grants", "2 an hour");
    await press(page, "Reset channel");
    await answer(page, "Reset");
    assert.equal(await passing(), 2);
  },
};
