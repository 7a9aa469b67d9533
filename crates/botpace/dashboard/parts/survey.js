// What a new job would do: its estimate, its warnings and its first messages.

import { figure, prose } from "../basics.js";
import { h } from "../dom.js";
import { capitalized, counted, duration, moment, number, secondsUntil } from "../format.js";
import { inFormWords } from "../forms/labels.js";
import { messageOf } from "./message.js";

/** @import { Survey } from "../types.js" */

const MESSAGES_SHOWN = 3;

/**
 * @param {Survey} survey
 * @param {string | undefined} markup
 * @param {File[]} files
 */
export function surveyOf(survey, markup, files) {
  const {
    recipients,
    duplicates,
    left_out,
    not_picked,
    starts_at,
    schedule,
    runs,
    slots = [],
  } = survey;
  const dropped = [
    duplicates > 0 && `${counted(duplicates, "duplicate")} dropped`,
    left_out > 0 && `${number(left_out)} blocked or opted out`,
    not_picked > 0 && `${number(not_picked)} not picked`,
  ];
  const cost =
    survey.estimated_stars !== undefined &&
    `It costs about ${number(survey.estimated_stars)} Stars. ${survey.reminder ?? ""}`;
  const warnings = [
    ...(survey.warnings ?? []).map((it) => capitalized(inFormWords(it).text)),
    cost,
  ];
  const messages = survey.preview.slice(0, MESSAGES_SHOWN);
  const times = slots.slice(0, 5).map((it) => moment(it.at));
  return [
    h(
      "dl",
      "figures",
      figure(
        "Recipients",
        number(recipients),
        dropped.filter(Boolean).join(", ") || "None left out",
      ),
      figure(
        "Takes about",
        duration(Math.max(1, survey.estimated_seconds)),
        secondsUntil(starts_at) < 5 ? "From now" : `From ${moment(starts_at)}`,
      ),
    ),
    ...warnings.map((it) => it && h("p", "toned warn", ...prose(it))),
    runs &&
      h("p", "muted", `${schedule}. Next runs, in your time: ${runs.map(moment).join(" · ")}`),
    times.length > 1 && h("p", "muted", `First posts, in your time: ${times.join(" · ")}`),
    ...messages.map((it) => {
      const parts = it.calls.length > 1 ? `, in ${it.calls.length} messages` : "";
      return h(
        "div",
        "stack",
        h("p", "muted", `To ${it.chat_id}${parts}`),
        messageOf(it, markup, files),
      );
    }),
    recipients > messages.length &&
      h("p", "muted", `And ${number(recipients - messages.length)} more`),
  ];
}
