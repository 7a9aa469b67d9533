// What the page says of bots and callers in trouble.

import assert from "node:assert/strict";
import { agree, answer, card, fill, follow, open, press, row, see } from "./page.js";
import { TOKEN, ids, post } from "./servers.js";

/** @import { Scene } from "./page.js" */

/**
 * The second sandbox imitates ReasonSpace.
 *
 * @type {Scene}
 */
export const troubledBots = {
  async play(page, servers) {
    await servers.addFault({ fault: "error", status: 401, when: { bot_id: 401 } });
    await servers.addFault({ fault: "error", when: { bot_id: 502 } });
    await servers.send(1, "401:a");
    await servers.send(1, "502:a");
    for (const [chat, seconds] of [
      [1, 200],
      [2, 150],
      [3, 100],
    ]) {
      await servers.addFault({ fault: "wait", seconds, when: { bot_id: 429, chat } });
      await servers.send(`${chat}`, "429:a", "/wait-0s");
    }
    await servers.addFault({
      fault: "wait",
      seconds: 600,
      times: 1,
      when: { bot_id: 123456, chat: -7 },
    });
    await servers.send(8);
    for (const _ of ids(3)) await servers.send(-7, TOKEN, "/queue");
    const bots = card(page, "Bots");
    await see(row(bots, /^401/), /^Failing$/, "refuses its token (401). Check that the token");
    await see(row(bots, /^502/), /^Failing$/, "no usable answer (502)");
    await see(row(bots, /^429/), "Mean retry_after 2 min 30 s, falling");
    await see(row(bots, /^123456/), /^Delayed$/, "3 queued calls waiting", "has paused its chat");
    await see(page.locator(".figures"), /^33 queued, oldest for/);

    await follow(card(page, "Freezes"), "Chat -7");
    await see(page, "The platform has paused it. Its next message may go in");
    await fill(page, { Bot: "502" });
    await see(page, "It may be sent a message now");
    await page.context().setOffline(true);
    await see(page.getByRole("alert"), "Cannot reach botpace. This is how things stood at");
    await page.context().setOffline(false);
    await see(page, /^Live$/);

    await servers.addFault({ fault: "wait", seconds: 900 }, 1);
    await post(
      `${servers.front}/reasonspace/wait-0s/api/bot/spaces/s1/channels/c1/messages`,
      { content: "x" },
      { authorization: "Bot a" },
    );
    await follow(page, "Freezes");
    await follow(page, "Channel c1");
    await see(page, "The platform has paused this channel");

    await open(page, "freezes");
    await servers.clearFaults();
    await press(page, "Lift Chat -7 of 123456");
    await answer(page, "Lift");
    await agree(
      async () => (await servers.messages()).filter((it) => it.startsWith("-7")).length,
      3,
    );

    await servers.addFault({ fault: "wait", seconds: 900, when: { chat: 5 } });
    await servers.addFault({ fault: "wait", seconds: 900, when: { chat: 6 } });
    const tokens = ids(74, 9001).map((it) => `${it}:a`);
    await Promise.all(
      tokens.flatMap((token) => [5, 6].map((chat) => servers.send(chat, token, "/wait-0s"))),
    );
    const total = (await servers.get("v1/freezes")).freezes.length;
    assert.ok(total > 150);
    await see(page, `${total} in all`, `50 of ${total}`);
    await page.getByRole("searchbox").fill("9074");
    await press(page, "Lift these 2");
    await answer(page, "Lift");
    await see(page, "None fits the search", `0 of ${total - 2}`);
    await follow(page, "Overview");
    await see(page.locator(".figures"), new RegExp(`^${total - 2}$`));
    await follow(page, /of 79 bots healthy/);
    await see(page, "50 of 79");
    await page.getByRole("searchbox").fill("failing");
    await agree(
      async () =>
        (
          await page.getByRole("heading", { level: 3 }).getByRole("link").allInnerTexts()
        ).toSorted(),
      ["401", "502"],
    );
  },
};

/**
 * The guard's profile is in the test that plays this.
 *
 * @type {Scene}
 */
export const guard = {
  async play(page, servers) {
    /** @type {(token: string, path: string, count: number) => Promise<number[]>} */
    const call = (token, path, count) =>
      Promise.all(
        ids(count).map(
          async () =>
            (await post(`${servers.front}/${path}`, {}, { authorization: `Bearer ${token}` }))
              .status,
        ),
      );
    const statuses = [
      ...(await call("first", "boards/b", 10)),
      ...(await call("second", "boards/b", 24)),
      ...(await call("third", "reports", 2)),
    ];
    assert.deepEqual(
      [200, 429].map((status) => statuses.filter((it) => it === status).length),
      [4, 32],
    );

    const [callers, refused] = [card(page, "Callers"), card(page, "Refused")];
    await see(page.locator(".figures"), /^3232 since /, /^44 since /);
    await see(row(callers, "globex"), "Refused/min 24", /^Limited$/, "address 127.0.0.1");
    await see(row(callers, "initech"), "Under penalty");
    await agree(
      async () =>
        (await refused.locator("tbody tr").allInnerTexts()).map((it) => it.replaceAll("\t", " ")),
      [
        "board 31",
        "reports 1",
        "In all 32",
        "globex board 24",
        "acme board 7",
        "initech reports 1",
      ],
    );
    await page.getByRole("img", { name: /^Refusals and errors.* 32 refused/ }).waitFor();
    const ofGateway = /\b(?:bots?|chats?|jobs?|freezes?|broadcast|platform)\b/i;
    assert.doesNotMatch(await page.locator("body").innerText(), ofGateway);

    await follow(refused, "globex");
    await see(card(page, "Slow, refused and failed calls"), "24 calls", "127.0.0.1");
    assert.doesNotMatch(await page.locator("body").innerText(), ofGateway);
    await follow(page, "Penalties");
    await see(page, "initech");
    await press(page, "Lift Reports of initech");
    await answer(page, "Lift");
    await see(page, "No penalties");
    assert.deepEqual(await call("third", "reports", 1), [200]);
  },
};
