// Buttons that do something, and the notice that says how it went.

import { causeOf, isUnanswered } from "./api.js";
import { prose } from "./basics.js";
import { byId, h, patch } from "./dom.js";
import { capitalized } from "./format.js";
import { refreshSoon } from "./poll.js";

/** @import { Attributes } from "./dom.js" */
/** @typedef {Record<string, (data: DOMStringMap) => unknown>} Actions */

const NOTICE_MS = 6000;

const notice = byId("notice", HTMLElement);
let noticedAt = 0;
let noticeTimer = 0;
notice.addEventListener("click", () => patch(notice));

/**
 * @param {string} text
 * @param {boolean} [isError] An error stays until it is dismissed.
 */
export function notify(text, isError = false) {
  const dismiss = h("button", { type: "button", class: "plain" }, "Dismiss");
  patch(notice, h("p", isError ? "bad" : "good", h("span", "", ...prose(text)), dismiss));
  clearTimeout(noticeTimer);
  noticedAt = performance.now();
  if (!isError) noticeTimer = setTimeout(() => patch(notice), NOTICE_MS);
}

/** A notice that has only just been given is about the view that it leads to. */
export function dismissOldNotice() {
  if (performance.now() - noticedAt > 500) patch(notice);
}

/** @type {(text: string, action: string, attributes?: Attributes) => HTMLButtonElement} */
export const button = (text, action, attributes) =>
  h("button", { type: "button", "data-action": action, "data-key": action, ...attributes }, text);

/**
 * Handles the {@link button}s in a container, present and future, one action at a time.
 *
 * @param {HTMLElement} container
 * @param {Actions} actions
 */
export function onAction(container, actions) {
  let isBusy = false;
  container.addEventListener("click", async ({ target, detail }) => {
    const pressed = target instanceof Element ? target.closest("button") : null;
    const action = actions[pressed?.dataset.action ?? ""];
    // By the second click of a double click, another button may have taken the first one's place.
    if (!pressed || !action || isBusy || detail > 1) return;
    isBusy = true;
    container.ariaBusy = "true";
    try {
      await action({ ...pressed.dataset });
    } catch (error) {
      const doubt = isUnanswered(error) ? ", so this may or may not have been done" : "";
      notify(`${capitalized(causeOf(error))}${doubt}.`, true);
    }
    isBusy = false;
    container.ariaBusy = null;
    refreshSoon();
  });
}
