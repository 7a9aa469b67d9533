// Numbers, times and names in words.

/** @import { Limit, OfBot, Overview } from "./types.js" */

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const SMALL_NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const WINDOWS = new Map([
  [1, "a second"],
  [60, "a minute"],
  [3600, "an hour"],
  [86400, "a day"],
]);

export const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let serverClockAheadMs = 0;

/** @param {string} now As botpace's clock shows it, to the second. */
export function noteServerTime(now) {
  const ahead = Date.parse(now) - Date.now();
  serverClockAheadMs = Math.abs(ahead) > 5000 ? ahead : 0;
}

/** The time by botpace's clock, which decides when things are due. */
export const serverNow = () => Date.now() + serverClockAheadMs;

/** @param {number} value */
export const number = (value) => (value < 1 ? SMALL_NUMBER : NUMBER).format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name Such as `timed_out`. */
export const titled = (name) => capitalized(name.replaceAll("_", " "));

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.0005) return "0 s";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${number(seconds)} s`;
  const whole = Math.round(seconds);
  /** @type {(count: number, unit: string, rest: number, restUnit: string) => string} */
  const pair = (count, unit, rest, restUnit) =>
    `${Math.floor(count)} ${unit}${rest >= 1 ? ` ${Math.floor(rest)} ${restUnit}` : ""}`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return pair(whole / 60, "min", whole % 60, "s");
  if (whole < 86400) return pair(whole / 3600, "h", (whole % 3600) / 60, "min");
  return pair(whole / 86400, "d", (whole % 86400) / 3600, "h");
}

/** @param {number} seconds */
export function countdown(seconds) {
  const whole = Math.max(0, Math.ceil(seconds));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (/** @type {number} */ part) => String(part).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

/** @param {string | number} at */
export const clock = (at) => TIME.format(new Date(at));

/** @param {string | number} at */
export const hourAndMinute = (at) => MINUTE.format(new Date(at));

/**
 * In the browser's zone, and with the date unless that is today.
 *
 * @param {string | number} at
 */
export function moment(at) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date(serverNow()).toDateString();
  return (isToday ? TIME : DATE).format(date).replace(/(\d\d:\d\d):00$/, "$1");
}

/**
 * What a clock in a zone shows, as a `datetime-local` field writes it. It is empty for a zone that
 * only botpace can read, such as a column.
 *
 * @param {string | number} at
 * @param {string} [timeZone]
 */
export function wallTime(at, timeZone) {
  try {
    return new Date(at).toLocaleString("sv", { timeZone }).slice(0, 16).replace(" ", "T");
  } catch {
    return "";
  }
}

/** @param {string} at */
export const secondsUntil = (at) => (Date.parse(at) - serverNow()) / 1000;

/** @param {Pick<Limit, "count" | "window_seconds">} limit */
export const rate = ({ count, window_seconds }) =>
  `${number(count)} ${WINDOWS.get(window_seconds) ?? `in ${duration(window_seconds)}`}`;

/** @param {OfBot} of */
export const botName = ({ bot, bot_name }) => bot_name ?? bot;

/**
 * A guard has callers and penalties where a gateway has bots and freezes.
 *
 * @param {Overview} overview
 */
export const termsOf = ({ role }) =>
  role === "guard"
    ? { bot: "Caller", bots: "Callers", freeze: "penalty", freezes: "Penalties" }
    : { bot: "Bot", bots: "Bots", freeze: "freeze", freezes: "Freezes" };
