// The race's sender for grammY's throttler with auto-retry. See bench/senders.py.

import { json } from "node:stream/consumers";
import { autoRetry } from "@grammyjs/auto-retry";
import { apiThrottler } from "@grammyjs/transformer-throttler";
import { Bot } from "grammy";

const [apiRoot, token] = process.argv.slice(2);
if (!apiRoot || !token) {
  console.error("usage: race-grammy.js BASE_URL TOKEN");
  process.exit(2);
}

const bot = new Bot(token, { client: { apiRoot } });
await bot.init();

console.log("ready");
const messages = /** @type {[number, string][]} */ (await json(process.stdin));

// The throttler refills every second counted from its creation. Creating it now gives it its
// best case: a whole second between the first two batches.
bot.api.config.use(apiThrottler());
// The last transformer installed runs first, so retries are throttled too.
bot.api.config.use(autoRetry());

// The throttler's timers do not keep Node running; in a real bot, polling does.
const keepAlive = setInterval(() => {}, 60_000);
await Promise.all(
  messages.map(([chatId, text]) =>
    bot.api.sendMessage(chatId, text).catch((error) => console.error(`grammY: ${error}`)),
  ),
);
clearInterval(keepAlive);
