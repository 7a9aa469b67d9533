// The fields that say when a job goes. A schedule is chosen in words, and sent as a cron pattern.

import { h } from "../dom.js";
import { BROWSER_ZONE, serverNow, wallTime } from "../format.js";
import { checkbox, given, input, mistake, pair, select, shownIf } from "./fields.js";
import { LABELS } from "./labels.js";

/** @import { Values } from "./fields.js" */

/** In the order of the week, each with its number in a cron pattern. */
const DAYS = Object.entries({ Mon: 1, Tue: 2, Wed: 3, Thu: 4, Fri: 5, Sat: 6, Sun: 0 });

/** @type {Record<string, string>} */
const WHENS = {
  keep: "As it is",
  now: "Now",
  at: "At a set time",
  column: "Each row at its own time",
  repeat: "On a schedule",
};

/** @param {string[]} whens The choices to offer. */
export function timingFields(whens) {
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const days = DAYS.map(([name, day]) => checkbox(`day_${day}`, name));
  return [
    shownIf(
      () => whens.length > 1,
      select(
        "when",
        whens.map((it) => [it, WHENS[it] ?? it]),
      ),
    ),
    shownIf(({ when }) => when === "at", input("at", { type: "datetime-local" })),
    shownIf(
      ({ when }) => when === "column",
      pair(
        input("at_column", { placeholder: "{{ when }}" }),
        select("date_order", [
          ["", "As the dates show"],
          ["dmy", "Day first (dmy)"],
          ["mdy", "Month first (mdy)"],
        ]),
      ),
    ),
    shownIf(
      ({ when }) => when === "repeat",
      pair(
        select("repeat", [
          ["daily", "Every day"],
          ["weekly", "On certain weekdays"],
          ["monthly", "Every month"],
          ["cron", "By a cron pattern"],
        ]),
        shownIf(({ repeat }) => repeat !== "cron", input("time", { type: "time", value: "09:00" })),
        shownIf(({ repeat }) => repeat === "cron", input("cron", { placeholder: "0 9 * * 1-5" })),
      ),
      shownIf(
        ({ repeat }) => repeat === "weekly",
        h("div", { class: "controls", role: "group", "aria-label": "Weekdays" }, ...days),
      ),
      shownIf(
        ({ repeat }) => repeat === "monthly",
        select("day_of_month", [
          ...Array.from(
            { length: 28 },
            (_, at) => /** @type {[string, string]} */ ([`${at + 1}`, `${at + 1}`]),
          ),
          ["L", "The last"],
        ]),
      ),
    ),
    checkbox("has_hours"),
    shownIf(
      ({ has_hours }) => has_hours,
      pair(
        input("hours_from", { type: "time", value: "09:00" }),
        input("hours_until", { type: "time", value: "21:00" }),
      ),
    ),
    shownIf(
      ({ when, has_hours }) => when !== "now" || has_hours,
      input(
        "zone",
        { list: "zones", placeholder: BROWSER_ZONE },
        "A name such as Europe/Berlin, or a column such as `{{ zone }}` for each recipient’s own.",
      ),
      h("datalist", { id: "zones" }, ...zones),
    ),
  ];
}

/**
 * Refuses a time that has passed. botpace itself would take it as "now", within its lateness limit.
 *
 * @param {string} time As a `datetime-local` field writes it.
 * @param {string} zone
 */
export function assertAhead(time, zone) {
  if (!time) throw mistake("at", `“${LABELS.at}” needs a date and a time`);
  const now = wallTime(serverNow(), zone);
  if (time < now)
    throw mistake("at", `That time has passed: in ${zone} it is ${now.replace("T", " ")} now`);
}

/** @param {Values} values */
function cronOf(values) {
  const { repeat, time = "", cron, day_of_month } = values;
  if (repeat === "cron") {
    if (!given(cron)) throw mistake("cron", `“${LABELS.cron}” is empty`);
    return given(cron);
  }
  if (!time) throw mistake("time", `“${LABELS.time}” is empty`);
  const [hour, minute] = time.split(":").map(Number);
  const days = DAYS.map(([, day]) => day).filter((day) => values[`day_${day}`]);
  if (repeat === "weekly" && days.length === 0)
    throw mistake("day_1", "Choose at least one weekday");
  return `${minute} ${hour} ${repeat === "monthly" ? day_of_month : "*"} * ${repeat === "weekly" ? days.join(",") : "*"}`;
}

/**
 * The timing's part of an order.
 *
 * @param {Values} values
 */
export function readTiming(values) {
  const { when, has_hours, hours_from, hours_until } = values;
  const [zone, column] = [given(values.zone) ?? BROWSER_ZONE, given(values.at_column)];
  if (when === "at") assertAhead(values.at ?? "", zone);
  if (when === "column" && !column) throw mistake("at_column", `“${LABELS.at_column}” is empty`);
  const template = column?.includes("{") ? column : `{{ ${column} }}`;
  return {
    at: when === "at" ? values.at : when === "column" ? template : undefined,
    date_order: when === "column" ? given(values.date_order) : undefined,
    cron: when === "repeat" ? cronOf(values) : undefined,
    hours: has_hours ? `${hours_from}-${hours_until}` : undefined,
    zone,
  };
}

/**
 * The fields' values for a job's pattern and hours.
 *
 * @param {string | null} pattern
 * @param {string | null} hours
 * @returns {Values}
 */
export function timingValues(pattern, hours) {
  const [hours_from = "09:00", hours_until = "21:00"] =
    hours?.replace("24:00", "00:00").split("-") ?? [];
  const values = { has_hours: hours ? "on" : "", hours_from, hours_until, cron: pattern ?? "" };
  const simple =
    /^(\d\d?) (\d\d?) (?:\* \* (\*|[0-6](?:[,-][0-6])*)|([1-9]|1\d|2[0-8]|L) \* \*)$/.exec(
      pattern?.trim() ?? "",
    );
  if (!simple) return { ...values, repeat: "cron" };
  const [, minute = "", hour = "", weekdays, day_of_month = "1"] = simple;
  const ranges = weekdays?.split(",").map((it) => it.split("-").map(Number)) ?? [];
  const days = DAYS.map(([, day]) => [
    `day_${day}`,
    ranges.some(([from = 0, to = from]) => from <= day && day <= to) ? "on" : "",
  ]);
  const repeat = weekdays === "*" ? "daily" : weekdays ? "weekly" : "monthly";
  return {
    ...values,
    ...Object.fromEntries(days),
    repeat,
    day_of_month,
    time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`,
  };
}
