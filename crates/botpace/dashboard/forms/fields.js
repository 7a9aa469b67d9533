// A form's fields: how they are built, read and filled, and how a mistake in one is shown.

import { KnownError, causeOf } from "../api.js";
import { option, prose } from "../basics.js";
import { h, patch } from "../dom.js";
import { capitalized } from "../format.js";
import { LABELS, inFormWords } from "./labels.js";

/** @import { Attributes, Child } from "../dom.js" */
/** @typedef {Record<string, string>} Values By each field's name. A checkbox has `on` or nothing. */

/** @type {WeakMap<Element, (values: Values) => unknown>} */
const conditions = new WeakMap();
let fieldCount = 0;

/**
 * @param {string} name
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function labelled(name, control, hint) {
  fieldCount += 1;
  control.id = `field-${fieldCount}`;
  const note =
    hint &&
    h(
      "p",
      { class: "hint", id: `${control.id}-hint` },
      ...(typeof hint === "string" ? prose(hint) : [hint]),
    );
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div", "field", h("label", { for: control.id }, LABELS[name] ?? name), control, note);
}

/** @type {(name: string, attributes?: Attributes, hint?: Child) => HTMLElement} */
export const input = (name, attributes, hint) =>
  labelled(name, h("input", { name, ...attributes }), hint);

/** @type {(name: string, choices: [value: string, label: string][], hint?: Child) => HTMLElement} */
export const select = (name, choices, hint) =>
  labelled(name, h("select", { name }, ...choices.map((it) => option(...it))), hint);

/** @type {(name: string, label?: string) => HTMLElement} */
export const checkbox = (name, label) =>
  h("label", "check", h("input", { type: "checkbox", name }), label ?? LABELS[name]);

/** @type {(...fields: Child[]) => HTMLElement} */
export const pair = (...fields) => h("div", "pair", ...fields);

/** @type {(title: string, ...fields: Child[]) => HTMLElement} */
export const folded = (title, ...fields) =>
  h("details", "", h("summary", "", title), h("div", "group", ...fields));

/**
 * Fields that are shown only while a condition holds.
 *
 * @param {(values: Values) => unknown} condition
 * @param {Child[]} fields
 */
export function shownIf(condition, ...fields) {
  const group = h("div", "group", ...fields);
  conditions.set(group, condition);
  return group;
}

/** @param {HTMLFormElement} form */
const controlsOf = (form) =>
  /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[name]:not([type=file])")]);

/** @type {(form: HTMLFormElement) => Values} */
export const valuesOf = (form) =>
  Object.fromEntries(
    controlsOf(form).map((it) => [it.name, it.type !== "checkbox" || it.checked ? it.value : ""]),
  );

/**
 * @param {HTMLFormElement} form
 * @param {Values} values
 */
export function setValues(form, values) {
  for (const control of controlsOf(form)) {
    const value = values[control.name];
    if (value === undefined) continue;
    if (control.type === "checkbox") control.checked = value !== "";
    else control.value = value;
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0)
      control.selectedIndex = 0;
  }
  arrange(form);
}

/**
 * Shows the fields that the choices so far call for.
 *
 * @param {HTMLFormElement} form
 */
export function arrange(form) {
  const values = valuesOf(form);
  for (const group of form.querySelectorAll("div")) {
    const condition = conditions.get(group);
    if (condition) group.hidden = !condition(values);
  }
}

/**
 * A value without the spaces around it, unless it is empty.
 *
 * @param {string | undefined} value
 */
export const given = (value) => value?.trim() || undefined;

/** @type {(field: string, message: string) => KnownError} */
export const mistake = (field, message) => new KnownError(message, { field });

/** The line in which a form says what went wrong. */
export function errorLine() {
  const element = h("p", { class: "error", role: "alert" });
  let isBusy = false;

  /**
   * Does one thing at a time. If it fails, says why, and leads to the field that is at fault.
   *
   * @param {HTMLFormElement} form
   * @param {() => Promise<unknown>} work
   */
  async function attempt(form, work) {
    if (isBusy) return;
    [isBusy, form.ariaBusy] = [true, "true"];
    patch(element);
    try {
      await work();
    } catch (error) {
      const { text, field } = inFormWords(causeOf(error));
      patch(element, ...prose(capitalized(text).replace(/([^.])$/, "$1.")));
      const control = form.querySelector(
        `[name="${(error instanceof KnownError && error.field) || field}"]`,
      );
      control?.closest("details")?.setAttribute("open", "");
      if (control instanceof HTMLElement) control.focus();
    }
    [isBusy, form.ariaBusy] = [false, null];
  }

  return { element, attempt, clear: () => patch(element) };
}

/**
 * A form that shows only the fields that apply, and whose own checks stand in for the browser's.
 *
 * @param {Attributes} attributes
 * @param {(form: HTMLFormElement) => void} submit
 * @param {Child[]} children
 */
export function formOf(attributes, submit, ...children) {
  const form = h("form", { autocomplete: "off", novalidate: true, ...attributes }, ...children);
  form.addEventListener("input", () => arrange(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(form);
  });
  arrange(form);
  return form;
}
