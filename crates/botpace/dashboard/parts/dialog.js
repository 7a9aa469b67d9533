// A question that must be answered before something is done.

import { h, patch } from "../dom.js";
import { errorLine, formOf, valuesOf } from "../forms/fields.js";

/** @import { Child } from "../dom.js" */
/** @import { Values } from "../forms/fields.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Child[] | Promise<Child[]>} describe Says what will happen. It is asked again at
 *   each refresh, so that its numbers stay true.
 * @property {Child[]} [fields]
 * @property {string} yes
 * @property {string} [no]
 * @property {boolean} [isDangerous]
 * @property {(values: Values) => Promise<unknown>} [run] If it fails, the dialog stays and says why.
 */

/** @type {{ dialog: HTMLDialogElement, refresh: () => Promise<void> } | null} */
let open = null;

export const refreshDialog = () => open?.refresh();

export const closeDialog = () => open?.dialog.close();

/**
 * @param {Question} question
 * @returns {Promise<boolean>} Whether the answer was yes.
 */
export async function ask({ title, describe, fields = [], yes, no = "Go back", isDangerous, run }) {
  const description = h("div", { id: "question", class: "stack" });
  const refresh = async () => patch(description, ...(await describe()));
  await refresh();

  const error = errorLine();
  const decline = h("button", { type: "button", autofocus: fields.length === 0 }, no);
  const accept = h("button", isDangerous ? "danger" : "primary", yes);
  const form = formOf(
    {},
    (it) =>
      error.attempt(it, async () => {
        await run?.(valuesOf(it));
        dialog.close("yes");
      }),
    h("header", "", h("h2", "", title)),
    h("div", "fields", description, ...fields, error.element),
    h("footer", "", decline, accept),
  );
  const attributes = { role: "alertdialog", "aria-label": title, "aria-describedby": "question" };
  const dialog = h("dialog", attributes, form);
  decline.addEventListener("click", () => dialog.close());
  // The second click of the double click that opened the dialog is no answer.
  accept.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());

  document.body.append(dialog);
  dialog.showModal();
  open = { dialog, refresh };
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  open = null;
  dialog.remove();
  return dialog.returnValue === "yes";
}
