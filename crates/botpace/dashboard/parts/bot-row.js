// One bot or caller in a list: its health, its figures and what to do.

import { addressOf } from "../address.js";
import { badge, empty, link, prose } from "../basics.js";
import { h } from "../dom.js";
import { duration, moment, number, secondsUntil, titled } from "../format.js";

/** @import { Bot, Overview } from "../types.js" */

/** @type {Record<string, string>} */
const HEALTH_TONES = { healthy: "good", recovering: "accent", failing: "bad", drifting: "bad" };

/** @type {(label: string, value: string) => HTMLElement} */
const reading = (label, value) => h("span", "", `${label} `, h("strong", "", value));

/**
 * @param {Bot} bot
 * @param {Overview} overview
 */
export function botRow(bot, { role, bots }) {
  const { last_minute, mean_retry_after, retry_after_trend } = bot;
  const [isGuard, name] = [role === "guard", bot.name ?? bot.bot];
  const hasNamesake = bots.some((it) => it !== bot && (it.name ?? it.bot) === name);
  const about = [
    ...(isGuard
      ? Object.entries(bot.identity)
          .toReversed()
          .map((it) => it.join(" "))
          .filter((it) => it !== name && !it.endsWith(` ${name}`))
      : [bot.platform, name !== bot.bot && bot.bot]),
    hasNamesake && `token ${bot.fingerprint}`,
  ];
  const pause =
    mean_retry_after !== null &&
    [duration(mean_retry_after), retry_after_trend].filter(Boolean).join(", ");
  const history = link(name, addressOf("history", { bot: bot.fingerprint }));
  return h(
    "li",
    { class: "stack", "data-key": bot.fingerprint },
    h(
      "div",
      "line",
      h("h3", "", history, h("span", "muted", `\u2002${about.filter(Boolean).join(" · ")}`)),
      badge(
        isGuard && bot.health === "paused" ? "Under penalty" : titled(bot.health),
        HEALTH_TONES[bot.health] ?? "warn",
      ),
    ),
    h(
      "p",
      "facts",
      reading(isGuard ? "Passed/min" : "Calls/min", number(last_minute.attempts)),
      reading(
        isGuard ? "Refused/min" : "429s/min",
        number(last_minute.platform_429s + last_minute.own_429s),
      ),
      reading("Errors/min", number(last_minute.errors)),
      bot.queued > 0 && reading("Queued", number(bot.queued)),
      pause && reading("Mean retry_after", pause),
      secondsUntil(bot.last_call_at) < -60 && reading("Last call", moment(bot.last_call_at)),
      isGuard &&
        link("Counters", addressOf("grants", { caller: `fingerprint=${bot.fingerprint}` })),
    ),
    h("p", "small", ...prose(bot.verdict)),
    ...bot.advice.map((advice) => h("p", "advice", h("strong", "", "Tip: "), ...prose(advice))),
  );
}

/** @param {Overview} overview */
export function noBots({ role, started_at }) {
  const hint =
    role === "gateway"
      ? "Point a bot’s base URL at this gateway. It appears here with its first call."
      : "A caller appears here with its first call through this guard.";
  return empty("li", `No call since the start at ${moment(started_at)}`, hint);
}
