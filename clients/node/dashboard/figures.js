// Compares the page's figures with a count of what the sandbox has received.

import assert from "node:assert/strict";
import { agree, card, field, fill, follow, open, row, see } from "./page.js";
import { TOKEN, ids } from "./servers.js";

/** @import { Locator, Page } from "playwright-core" */
/** @import { Scene } from "./page.js" */
/** @import { Arrival, Servers } from "./servers.js" */

/** botpace's own 429s, which the sandbox never sees. All are for the bot 2's frozen chat. */
const REFUSED = 4;

/** @param {string} text */
const numbersIn = (text) => (text.match(/\d+/g) ?? []).map(Number);

/** @param {Arrival[]} arrivals */
function countOf(arrivals) {
  const [limited, ok] = [429, 200].map(
    (status) => arrivals.filter((it) => it.status === status).length,
  );
  return {
    calls: arrivals.length,
    limited: limited ?? 0,
    failed: arrivals.length - (limited ?? 0) - (ok ?? 0),
  };
}

/**
 * The totals of the first two charts.
 *
 * @param {Page} page
 */
async function charted(page) {
  const [calls = "", troubles = ""] = await card(page, "Traffic")
    .locator("figcaption .facts")
    .allInnerTexts();
  return [numbersIn(calls)[0], ...numbersIn(troubles)];
}

/**
 * @param {Arrival[]} arrivals
 * @param {number} refused
 */
function inCharts(arrivals, refused) {
  const { calls, limited, failed } = countOf(arrivals);
  return [calls, limited, refused, failed];
}

/** @type {(within: Locator) => Promise<number[]>} */
const readings = async (within) =>
  (await within.locator("strong").allInnerTexts()).map((it) => Number.parseInt(it));

/**
 * The figures that count since the start. The scenes take less than a minute to get here.
 *
 * @param {Page} page
 * @param {Arrival[]} arrivals Since the start.
 * @param {number} refused
 */
async function compareLive(page, arrivals, refused) {
  const { calls, limited, failed } = countOf(arrivals);
  await agree(() => readings(page.locator(".figures")), [calls, limited + refused, failed, 2, 1]);
  await agree(() => charted(page), inCharts(arrivals, refused));
  const bots = new Set(arrivals.map((it) => it.bot));
  assert.equal(await card(page, "Bots").locator("li").count(), bots.size);
  for (const bot of bots) {
    const [own, ownRefused] = [arrivals.filter((it) => it.bot === bot), bot === "2" ? refused : 0];
    const [count, line] = [countOf(own), row(card(page, "Bots"), new RegExp(`^${bot}\\s`))];
    await agree(
      async () => (await readings(line)).slice(0, 3),
      [count.calls, count.limited + ownRefused, count.failed],
    );
  }
}

/**
 * The figures that come from the disk.
 *
 * @param {Page} page
 * @param {Servers} servers
 */
async function compareKept(page, servers) {
  const arrivals = await servers.arrivals();
  const { calls, limited, failed } = countOf(arrivals);
  const inDay = async () =>
    (await page.locator(".figures").innerText()).match(/\d+(?= since \d)/g)?.map(Number);
  await agree(inDay, [calls, limited + REFUSED, failed]);
  const ofJob = arrivals.filter((it) => it.fields.text === "hello");
  const ended = [200, 403, 502].map((status) => ofJob.filter((it) => it.status === status).length);
  await agree(() => readings(row(card(page, "Jobs"), "Mixed")), ended);
  await see(row(card(page, "Jobs"), "Queued calls"), "0 of 2 sent");

  for (const [range, title] of [
    ["Last hour", "a minute"],
    ["Last day", "in 5 min"],
    ["Last week", "in 30 min"],
  ]) {
    await field(page, "Time to chart").selectOption({ label: range });
    await see(page, `Calls ${title}`);
    await agree(() => charted(page), inCharts(arrivals, REFUSED));
  }
  await field(page, "Bot to chart").selectOption({ label: "2" });
  await agree(
    () => charted(page),
    inCharts(
      arrivals.filter((it) => it.bot === "2"),
      REFUSED,
    ),
  );

  await follow(page, "History");
  const list = card(page, "Slow, refused and failed calls");
  /** @type {(values: Record<string, string>, fits: (it: Arrival) => boolean, more?: number) => Promise<void>} */
  const compareSearch = async (values, fits, more = 0) => {
    await fill(page, { Bot: "", Chat: "", ...values });
    const count = arrivals.filter(fits).length + more;
    await agree(
      async () => [
        numbersIn(await list.locator("header").innerText())[0],
        await list.locator("tbody tr").count(),
      ],
      [count, count],
    );
  };
  await compareSearch({ Outcome: "Failed" }, (it) => [400, 401, 403].includes(it.status));
  await compareSearch({ Outcome: "Unknown" }, (it) => it.status === 502);
  await compareSearch({ Outcome: "Rate limited" }, (it) => it.status === 429);
  await compareSearch(
    { Outcome: "Rate limited", Chat: "77" },
    (it) => it.status === 429 && it.keys.chat === "77",
  );
  await compareSearch(
    { Outcome: "Any", Bot: "2" },
    (it) => it.bot === "2" && it.status !== 200,
    REFUSED,
  );
  await see(row(card(page, "Refused by botpace"), /^freeze/), `${REFUSED}`);
  await compareSearch({ Time: "Between…", Until: "2020-01-01T09:00" }, () => false);
  assert.doesNotMatch(await page.content(), /private words|s3cret/);
}

/** @type {Scene} */
export const beforeRestart = {
  async play(page, servers) {
    for (const fault of [
      { fault: "blocked", when: { chat: 3 } },
      { fault: "blocked", when: { chat: 4 } },
      { fault: "error", when: { chat: 5 } },
      { fault: "wait", seconds: 3600, when: { bot_id: 2, chat: -9 } },
      { fault: "wait", seconds: 1, times: 3, when: { bot_id: 4, chat: 77 } },
      { fault: "error", status: 401, when: { bot_id: 401 } },
    ]) {
      await servers.addFault(fault);
    }
    const began = performance.now();
    const repeated = servers.send(77, "4:a").then(() => (performance.now() - began) / 1000);
    await servers.submit({ name: "Mixed", recipients: ids(40) });
    await Promise.all(ids(12, 100).map((chat) => servers.send(chat)));
    await Promise.all(ids(7).map(() => fetch(`${servers.front}/bot3:reader/getMe`)));
    await Promise.all(ids(2).map((chat) => servers.send(chat, "401:a")));
    await servers.send(1, "2:a");
    for (const _ of ids(REFUSED + 1)) assert.equal(await servers.send(-9, "2:a"), 429);
    for (const _ of ids(2)) await servers.send(-9, "2:a", "/queue");
    const took = await repeated;
    await see(row(card(page, "Jobs"), "Mixed"), "Done, except 3");

    await compareLive(page, await servers.arrivals(), REFUSED);
    const [, , calls, waited = ""] = await row(card(page, "Busiest chats"), /^77/)
      .locator("td")
      .allInnerTexts();
    assert.equal(calls, "4");
    assert.ok(
      Number.parseFloat(waited) >= 3 && Number.parseFloat(waited) <= took + 0.5,
      `${waited} of ${took}`,
    );
    await compareKept(page, servers);
  },
};

/** @type {Scene} */
export const afterRestart = {
  async play(page, servers) {
    await see(page, "No call since the start");
    await open(page, "chat?bot=2&chat=-9");
    await see(page, "The platform has paused it");
    await open(page, "");
    const earlier = (await servers.arrivals()).length;
    await Promise.all([3, 200, 201].map((chat) => servers.send(chat, TOKEN)));
    await compareLive(page, (await servers.arrivals()).slice(earlier), 0);
    await compareKept(page, servers);
  },
};
