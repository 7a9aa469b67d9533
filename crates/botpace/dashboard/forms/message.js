// The fields of a message: its text, its markup, its media and its buttons.

import { button, onAction } from "../actions.js";
import { option } from "../basics.js";
import { h, patch } from "../dom.js";
import { capitalized } from "../format.js";
import { parseJson } from "../json.js";
import { folded, given, input, labelled, mistake, pair } from "./fields.js";
import { LABELS } from "./labels.js";

/** @import { Button, Medium, Platform } from "../types.js" */
/** @import { Values } from "./fields.js" */
/** @typedef {{ media: Medium[], buttons: Button[], files: File[] }} Attachments */

const KINDS = ["photo", "video", "document", "audio", "animation", "voice"];
const PHOTO_TYPES = ["image/jpeg", "image/png", "image/webp"];
const VIDEO_TYPES = ["video/mp4", "video/quicktime"];

/** @param {File} file */
const kindOf = ({ type }) =>
  PHOTO_TYPES.includes(type) ? "photo" : VIDEO_TYPES.includes(type) ? "video" : "document";

/**
 * A copy of a file under a name that is new, and is neither a template nor changed by a form's encoding.
 *
 * @param {File} file
 * @param {string[]} taken
 */
function renamed(file, taken) {
  const plain = file.name.replace(/["{}\r\n\\]/g, "_").trim();
  let name = plain;
  for (let count = 2; taken.includes(name); count += 1)
    name = plain.replace(/(\.[^.]*)?$/, ` (${count})$1`);
  return new File([file], name, { type: file.type });
}

/**
 * The markup in which a platform reads a message.
 *
 * @param {string | null | undefined} chosen
 * @param {Platform | undefined} platform
 */
export const markupOf = (chosen, platform) =>
  platform?.parse_modes.find((it) => it === chosen) ?? platform?.parse_modes[0];

/** @param {string | undefined} text */
function fieldsOf(text) {
  try {
    const fields = parseJson(given(text) ?? "{}");
    if (fields?.constructor === Object) return fields;
  } catch {
    // The mistake below says what is wanted.
  }
  throw mistake(
    "fields",
    '“Other fields” takes a JSON object, such as `{"disable_notification": true}`',
  );
}

/**
 * An input whose files go to `take`, and which is then empty again.
 *
 * @param {string} label
 * @param {(files: File[]) => unknown} take
 * @param {import("../dom.js").Attributes} [attributes]
 */
function filePicker(label, take, attributes = { multiple: true }) {
  const picker = h("input", { type: "file", class: "unseen", ...attributes });
  picker.addEventListener("change", async () => {
    await take([...(picker.files ?? [])]);
    picker.value = "";
    picker.form?.dispatchEvent(new Event("input"));
  });
  return h("label", "button", label, picker);
}

/** @param {{ hasMedia: boolean }} options A message that has been sent cannot get other media. */
export function messageFields({ hasMedia }) {
  /** @type {Attachments} */
  let state = { media: [], buttons: [], files: [] };
  const text = h("textarea", { name: "text", rows: 6 });
  const markup = h("select", { name: "parse_mode" });
  const [rows, columns, namedFiles] = [h("div", "group"), h("span"), h("p", "hint")];

  /** @type {<T extends Medium | Button>(item: T, key: keyof T & string, control: HTMLInputElement | HTMLSelectElement) => HTMLElement} */
  const bound = (item, key, control) => {
    control.value = String(item[key]);
    control.addEventListener("input", () => Object.assign(item, { [key]: control.value }));
    return control;
  };

  function showRows() {
    /** @type {(list: string, place: number, name: string) => HTMLElement} */
    const remove = (list, place, name) =>
      button("Remove", "remove", {
        "data-list": list,
        "data-place": place,
        "aria-label": `Remove ${name}`,
      });
    const media = state.media.map((it, place) => {
      const name = `medium ${place + 1}`;
      const kind = h(
        "select",
        { "aria-label": `Kind of ${name}` },
        ...KINDS.map((each) => option(each, capitalized(each))),
      );
      const isFile = state.files.some((file) => file.name === it.source);
      const source = h("input", {
        "aria-label": `Source of ${name}`,
        placeholder: "URL, file id or {{ column }}",
        readonly: isFile,
      });
      return h(
        "div",
        "item",
        bound(it, "kind", kind),
        bound(it, "source", source),
        remove("media", place, name),
      );
    });
    const buttons = state.buttons.map((it, place) => {
      const name = `button ${place + 1}`;
      const label = h("input", { "aria-label": `Label of ${name}`, placeholder: "Label" });
      const url = h("input", { "aria-label": `Link of ${name}`, placeholder: "https://…" });
      return h(
        "div",
        "item",
        bound(it, "label", label),
        bound(it, "url", url),
        remove("buttons", place, name),
      );
    });
    rows.replaceChildren(...media, ...buttons);
    const named = state.files.filter((file) => !state.media.some((it) => it.source === file.name));
    namedFiles.textContent = named.length
      ? named.map((it) => it.name).join(", ")
      : "Needed when a column of the list names each row’s file.";
  }

  /**
   * @param {File[]} files
   * @param {boolean} areMedia
   */
  function addFiles(files, areMedia) {
    for (const chosen of files) {
      const file = areMedia
        ? renamed(
            chosen,
            state.media.map((it) => it.source),
          )
        : chosen;
      state.files = [...state.files.filter((it) => it.name !== file.name), file];
      if (areMedia) state.media.push({ kind: kindOf(file), source: file.name });
    }
    showRows();
  }

  const element = h(
    "div",
    "group",
    labelled("text", text, columns),
    rows,
    h(
      "div",
      "controls",
      hasMedia && filePicker("Add pictures or files", (files) => addFiles(files, true)),
      hasMedia && button("Add by link", "add-medium"),
      button("Add a button", "add-button"),
    ),
    pair(
      labelled("parse_mode", markup),
      hasMedia && input("copy", { placeholder: "Its link, or CHAT:ID" }),
    ),
    folded(
      "More for the message",
      input("fields", { placeholder: '{"disable_notification": true}' }),
      h(
        "div",
        "controls",
        filePicker(
          "A text file",
          async ([file]) => (text.value = (await file?.text())?.trimEnd() ?? text.value),
          { accept: "text/*,.md,.jinja" },
        ),
      ),
      hasMedia &&
        h(
          "div",
          "field",
          h(
            "div",
            "controls",
            filePicker(LABELS.named_files ?? "", (files) => addFiles(files, false), {
              multiple: true,
              name: "named_files",
            }),
          ),
          namedFiles,
        ),
    ),
  );

  /** @param {() => unknown} change */
  function changeRows(change) {
    change();
    showRows();
    rows.lastElementChild?.querySelector("input")?.focus();
    text.form?.dispatchEvent(new Event("input"));
  }
  onAction(element, {
    "add-medium": () => changeRows(() => state.media.push({ kind: "photo", source: "" })),
    "add-button": () => changeRows(() => state.buttons.push({ label: "", url: "" })),
    remove: ({ list, place }) =>
      changeRows(() => {
        if (list === "buttons") return state.buttons.splice(Number(place), 1);
        const [removed] = state.media.splice(Number(place), 1);
        state.files = state.files.filter((it) => it.name !== removed?.source);
      }),
  });
  showRows();

  return {
    element,
    attachments: () => state,

    /** @param {Attachments} attachments */
    setAttachments(attachments) {
      state = attachments;
      showRows();
    },

    /** @param {Platform | undefined} platform */
    offerMarkupOf(platform) {
      const modes = (platform?.parse_modes ?? []).map((mode) => option(mode, mode));
      patch(markup, option("", "The platform’s default"), ...modes, option("none", "None"));
    },

    /** @param {string[]} names */
    offerColumns(names) {
      const each = names.flatMap((name) => [" ", h("code", "", `{{ ${name} }}`)]);
      patch(
        columns,
        ...(names.length
          ? ["Its columns:", ...each]
          : ["A column First Name of the list is ", h("code", "", "{{ first_name }}"), "."]),
      );
    },

    /**
     * The message's part of an order.
     *
     * @param {Values} values
     */
    read: (values) => ({
      text: text.value,
      parse_mode: given(values.parse_mode),
      fields: fieldsOf(values.fields),
      buttons: state.buttons
        .filter((it) => given(it.label) || given(it.url))
        .map((it) => ({ ...it })),
      media: state.media.filter((it) => given(it.source)).map((it) => ({ ...it })),
      copy: given(values.copy),
    }),
  };
}
