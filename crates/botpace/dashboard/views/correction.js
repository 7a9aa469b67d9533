// The form that corrects what a job has yet to send, or edits the copies that it has sent.

import { button, notify, onAction } from "../actions.js";
import { addressOf, goTo } from "../address.js";
import { KnownError, get, request } from "../api.js";
import { card, empty, heading, link } from "../basics.js";
import { h, patch } from "../dom.js";
import { counted, wallTime } from "../format.js";
import { draftStore } from "../forms/draft.js";
import { checkbox, errorLine, formOf, setValues, valuesOf } from "../forms/fields.js";
import { markupOf, messageFields } from "../forms/message.js";
import { recipientFields, upload } from "../forms/recipients.js";
import { readTiming, timingFields, timingValues } from "../forms/timing.js";
import { isUnfinished, jobName } from "../parts/job-row.js";
import { messageOf } from "../parts/message.js";

/** @import { Values } from "../forms/fields.js" */
/** @import { Job, Overview, View, ViewContext } from "../types.js" */

/** A correction leaves alone what it does not name, so these are removed by naming them as this. */
const REMOVED = { copy: "none", hours: "none", where: "true" };

/**
 * What differs between two readings of the form.
 *
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 * @returns {Record<string, any>}
 */
function changes(before, after) {
  const names = Object.keys(after).filter(
    (name) => JSON.stringify(after[name]) !== JSON.stringify(before[name]),
  );
  return Object.fromEntries(names.map((name) => [name, after[name] ?? Reflect.get(REMOVED, name)]));
}

/**
 * @param {Job} job
 * @param {boolean} editsSent
 */
function effectOf(job, editsSent) {
  if (editsSent)
    return `The message is edited in the ${counted(job.sent, "chat")} that it has been sent to. Those still to be sent get the old one, unless you correct the job too.`;
  if (job.kind === "schedule")
    return "Its later runs get the change, and so does a run in progress.";
  const goesOn = job.paused_by === "payload" ? " The job then goes on." : "";
  return `Only what has not been sent yet changes. Recipients that failed for the message’s content are tried again.${goesOn}`;
}

/**
 * @param {Job} job
 * @param {boolean} editsSent
 * @param {Overview} overview
 */
async function correctionForm(job, editsSent, overview) {
  const [isSchedule, platform] = [
    job.kind === "schedule",
    overview.platforms.find((it) => it.name === job.platform),
  ];
  const isEdit = editsSent || job.kind === "edit";
  const hasTiming = !isEdit && isUnfinished(job);
  const hasRecipients = hasTiming && (isSchedule || (job.audience && job.recipients === 0));
  const [message, error] = [messageFields({ hasMedia: !isEdit }), errorLine()];
  const recipients = recipientFields(isSchedule ? ["keep", "list", "chats"] : ["keep"]);
  const draft = draftStore(`${editsSent ? "edit" : "correct"} ${job.id} ${job.created_at}`);
  /** @type {{ jobs: Job[] }} */
  const { jobs: children } = editsSent ? await get("v1/jobs", { parent: job.id }) : { jobs: [] };
  /** The copies now say what this says. */
  const lastEdit = children.find((it) => it.kind === "edit" && it.sent + it.pending > 0);
  const preview = h("div", "group");
  const form = formOf(
    { class: "editor" },
    () => error.attempt(form, showPreview),
    h(
      "div",
      "column",
      card(
        "Content",
        [],
        h("div", "fields", h("p", "advice", effectOf(job, editsSent)), message.element),
      ),
      hasTiming &&
        card(
          "Timing",
          [],
          h(
            "div",
            "fields",
            ...timingFields(isSchedule ? ["repeat"] : ["keep", "now", "at", "column"]),
            isSchedule && checkbox("from_next_run"),
          ),
        ),
      hasRecipients && card("Recipients", [], h("div", "fields", recipients.element)),
    ),
    h("div", "column beside", card("Preview", [], h("div", "fields chat", preview))),
    h(
      "footer",
      "bottom-bar",
      error.element,
      h("button", "", "Preview"),
      button(editsSent ? "Edit the copies" : "Save", "save", { class: "primary" }),
    ),
  );

  function read() {
    const values = valuesOf(form);
    const timing = hasTiming
      ? { ...readTiming(values), ...(values.when === "now" && { at: "now" }) }
      : {};
    const { list, part } = hasRecipients ? recipients.read(values) : { list: undefined, part: {} };
    return { list, all: { ...readMessage(values), ...timing, ...part } };
  }

  /** @param {Values} values */
  function readMessage(values) {
    const part = message.read(values);
    // `none` would turn the escaping off, where the platform's default markup has one.
    return { ...part, parse_mode: part.parse_mode ?? platform?.default_parse_mode ?? "none" };
  }

  async function showPreview() {
    const values = valuesOf(form);
    if (["list", "chats"].includes(values.source ?? "")) {
      return patch(
        preview,
        empty(
          "p",
          "No preview with new recipients",
          "When you save, the message is checked for each recipient.",
        ),
      );
    }
    const found = await request(
      "POST",
      `v1/jobs/${job.id}/preview`,
      changes(original, readMessage(values)),
    );
    patch(
      preview,
      h("p", "muted", `To ${found.chat_id}`),
      messageOf(found, markupOf(values.parse_mode, platform), message.attachments().files),
    );
  }

  async function save() {
    const [{ list, all }, { files }, values] = [read(), message.attachments(), valuesOf(form)];
    const correction = changes(original, all);
    // An edit may well go back to the job's own text.
    if (editsSent) correction.text = all.text;
    if (Object.keys(correction).length === 0 && !list && files.length === 0)
      throw new KnownError("Nothing has been changed yet");
    if (values.from_next_run) correction.from_next_run = true;
    const changed = editsSent
      ? await request("POST", `v1/jobs/${job.id}/edit-sent`, correction)
      : await request("PATCH", `v1/jobs/${job.id}`, await upload(correction, list, files));
    await draft.discard();
    notify(editsSent ? "This job edits the copies." : "The job is corrected.");
    goTo(`jobs/${changed.id}`);
  }

  message.offerMarkupOf(platform);
  message.offerColumns(job.columns);
  recipients.offerExamples(platform?.examples ?? []);
  /** @param {Job} source The job whose message the form is to show. */
  function showMessageOf({ text, parse_mode, fields, copy, media, buttons }) {
    message.setAttachments({
      media: structuredClone(media),
      buttons: structuredClone(buttons),
      files: [],
    });
    const modes = [...(platform?.parse_modes ?? []), "none"];
    setValues(form, {
      text,
      parse_mode: modes.find((it) => it.toLowerCase() === parse_mode?.toLowerCase()) ?? "",
      fields: Object.keys(fields).length ? JSON.stringify(fields) : "",
      copy: copy ?? "",
    });
  }
  const zone = job.zone ?? "UTC";
  setValues(form, {
    ...timingValues(job.pattern, job.hours),
    where: job.where ?? "",
    zone,
    at: wallTime(job.starts_at, zone),
  });
  showMessageOf(job);
  const original = read().all;
  if (lastEdit) showMessageOf(lastEdit);

  // A draft holds only what was changed, so that it cannot undo what somebody else corrects meanwhile.
  const untouched = { values: valuesOf(form), ...structuredClone(message.attachments()) };
  const kept = await draft.load();
  if (kept) {
    setValues(form, kept.values);
    const { media = untouched.media, buttons = untouched.buttons, files } = kept;
    message.setAttachments({
      media: structuredClone(media),
      buttons: structuredClone(buttons),
      files,
    });
    recipients.setList(kept.list);
  }
  form.addEventListener("input", () => {
    error.clear();
    patch(preview, empty("p", "Preview to see the change"));
    const { files, ...rows } = message.attachments();
    void draft.save({
      values: changes(untouched.values, valuesOf(form)),
      ...changes(untouched, rows),
      list: recipients.list(),
      files,
    });
  });
  onAction(form, { save: () => error.attempt(form, save) });
  void error.attempt(form, showPreview);
  return { form, draft, hasDraft: kept !== null };
}

/** @type {(context: ViewContext) => View} */
export function correctionView({ overview, parts: [id, action] }) {
  const [element, editsSent] = [h("div", "view"), action === "edit-sent"];
  const title = editsSent ? "Edit the sent copies" : "Correct";
  return {
    title,
    element,
    async refresh() {
      if (element.hasChildNodes()) return;
      /** @type {Job} */
      const job = await get(`v1/jobs/${id}`);
      const { form, draft, hasDraft } = await correctionForm(job, editsSent, overview);
      const note = hasDraft && h("span", "muted", "Your unsaved changes are back");
      element.append(
        heading(
          `${title}: ${jobName(job)}`,
          note,
          link("Back to the job", addressOf(`jobs/${id}`)),
          button("Discard the changes", "discard"),
        ),
        form,
      );
      onAction(element, { discard: () => draft.discard().then(() => goTo(`jobs/${id}`)) });
    },
  };
}
