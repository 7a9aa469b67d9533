// What a broadcast would do: its estimate and its first messages.

import { h } from "./dom.js";
import { counted, duration, moment, number } from "./format.js";
import { figure } from "./parts.js";

/** @import { Survey } from "./types.js" */

/**
 * Messages are shown as they will be sent, so their markup is not rendered.
 *
 * @param {Survey} survey
 * @param {boolean} startsNow
 */
export function previewOf(
  { recipients, duplicates, estimated_seconds, starts_at, runs, preview, warnings = [] },
  startsNow,
) {
  const dropped = duplicates ? `${counted(duplicates, "duplicate")} dropped` : "No duplicates";
  return [
    h(
      "dl",
      "figures",
      figure("Recipients", number(recipients), dropped),
      figure(
        "Takes about",
        duration(Math.max(1, estimated_seconds)),
        startsNow ? "From now" : `From ${moment(starts_at)}`,
      ),
    ),
    ...warnings.map((warning) => h("p", "toned warn", `Warning: ${warning}`)),
    runs && h("p", "muted", `Next runs: ${runs.map(moment).join(" · ")}`),
    ...preview.map(({ chat_id, text }) =>
      h("div", "stack", h("p", "muted", `To ${chat_id}`), h("p", "message", text)),
    ),
    recipients > preview.length &&
      h("p", "muted", `And ${number(recipients - preview.length)} more`),
  ];
}
