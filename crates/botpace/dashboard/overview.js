// The panels that only show the overview: headline figures, bots, freezes and learned limits.

import { byId, h, patch } from "./dom.js";
import { botName, countdown, counted, duration, moment, number, titled } from "./format.js";
import { badge, empty, figure, prose } from "./parts.js";

/** @import { Bot, Lesson, Overview } from "./types.js" */

const MOST_ROWS = 100;
/** The overview lists no more, so totals over that many may leave some out. */
const MOST_BOTS = 50;

/** @type {Record<string, string>} */
const HEALTH_TONES = {
  healthy: "good",
  recovering: "accent",
  drifting: "bad",
  paused: "warn",
  limited: "warn",
};

/** @param {Overview} overview */
function figures({ role, bots, freezes, waiting, oldest_waiting_seconds }) {
  /** @param {(bot: Bot) => number} of */
  const total = (of) =>
    number(bots.reduce((sum, bot) => sum + of(bot), 0)) + (bots.length < MOST_BOTS ? "" : "+");
  const unwell = bots.filter((bot) => bot.health !== "healthy").length;
  const longest = freezes.reduce((most, it) => Math.max(most, it.seconds_left), 0);
  const isGateway = role === "gateway";
  return [
    figure(
      "Calls a minute",
      total((bot) => bot.calls_per_minute),
      `${total((bot) => bot.calls_today)} today`,
    ),
    figure(
      "429s a minute",
      total((bot) => bot.refusals_per_minute),
      bots.length
        ? `${bots.length - unwell} of ${counted(bots.length, "bot")} healthy`
        : "No bots yet",
    ),
    isGateway &&
      figure(
        "Waiting",
        number(waiting),
        waiting ? `Oldest for ${duration(oldest_waiting_seconds)}` : "Nothing is held",
      ),
    figure(
      isGateway ? "Freezes" : "Penalties",
      number(freezes.length),
      freezes.length ? `Clear in ${countdown(longest)}` : "None in force",
      freezes.length > 0 && "warn",
    ),
  ];
}

/** @type {(label: string, value: string) => HTMLElement} */
const reading = (label, value) => h("span", "", `${label} `, h("strong", "", value));

/** @param {Bot} bot */
function botRow(bot) {
  const about = [bot.platform, bot.name && bot.bot].filter(Boolean).join(" · ");
  return h(
    "li",
    { class: "stack", "data-key": `${bot.platform} ${bot.fingerprint}` },
    h(
      "div",
      "line",
      h("h3", "clip", bot.name ?? bot.bot, h("span", "muted", `\u2002${about}`)),
      badge(titled(bot.health), HEALTH_TONES[bot.health]),
    ),
    h(
      "p",
      "facts",
      reading("Calls/min", number(bot.calls_per_minute)),
      reading("429s/min", number(bot.refusals_per_minute)),
      bot.retry_after_average >= 0.05 &&
        reading("Mean retry_after", duration(bot.retry_after_average)),
    ),
    h("p", "verdict", ...prose(bot.verdict)),
    ...bot.advice.map((advice) => h("p", "advice", h("strong", "", "Tip: "), ...prose(advice))),
  );
}

/** @param {Lesson} lesson */
function finding({ kind, value }) {
  if (typeof value !== "number") return titled(kind);
  return kind === "count" ? `Lowered to ${number(value)}` : `${duration(value)} apart`;
}

/** @type {(title: string, note: string, value: HTMLElement) => HTMLElement} */
const row = (title, note, value) =>
  h("li", "line", h("div", "", h("p", "", title), h("p", "muted", note)), value);

/** @type {(id: string, rows: HTMLElement[], count: number, title: string, hint: string) => void} */
function showList(id, rows, count, title, hint) {
  const rest = count > rows.length && h("li", "muted", `And ${number(count - rows.length)} more`);
  patch(byId(id, HTMLElement), ...rows, rest, !count && empty("li", title, hint));
}

/** @param {Overview} overview */
export function showOverview(overview) {
  const { role, bots, freezes, learned } = overview;
  patch(byId("figures", HTMLElement), ...figures(overview));

  const howToStart =
    role === "gateway"
      ? "Point a bot’s base URL at this gateway. It appears here with its first call."
      : "A bot appears here with its first call through this guard.";
  showList("bots", bots.map(botRow), bots.length, "No bots yet", howToStart);

  const frozen = freezes
    .slice(0, MOST_ROWS)
    .map((it) =>
      row(
        `${titled(it.scope)} ${it.key ?? ""}`,
        [botName(it, bots), `until ${moment(it.until)}`].filter(Boolean).join(" · "),
        h("span", { class: "number countdown", role: "timer" }, countdown(it.seconds_left)),
      ),
    );
  if (role === "guard") {
    patch(byId("freezes-title", HTMLElement), "Penalties");
    showList(
      "freezes",
      frozen,
      freezes.length,
      "No penalties",
      "A caller that earns one counts down here.",
    );
    return;
  }
  showList(
    "freezes",
    frozen,
    freezes.length,
    "Nothing is frozen",
    "A pause that a platform asks for counts down here.",
  );

  const lessons = learned
    .slice(0, MOST_ROWS)
    .map((it) =>
      row(
        `${titled(it.name)} ${it.key ?? ""}`,
        `${botName(it, bots)} · for ${duration(it.seconds_left)} more`,
        h("span", "number", finding(it)),
      ),
    );
  showList(
    "learned",
    lessons,
    learned.length,
    "Nothing learned",
    "A limit that proves tighter than its profile appears here.",
  );
}
