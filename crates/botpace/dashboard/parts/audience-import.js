// The form that adds a list to a bot's audience.

import { notify } from "../actions.js";
import { goTo, withQuery } from "../address.js";
import { request } from "../api.js";
import { card } from "../basics.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { errorLine, formOf, given, input, labelled, mistake, valuesOf } from "../forms/fields.js";
import { listOptions, upload } from "../forms/recipients.js";

/** @param {{ platform: string, bot: string }} [audience] Without one, the form asks for the bot. */
export function importCard(audience) {
  const [picker, error] = [h("input", { type: "file", name: "list" }), errorLine()];

  /** @param {HTMLFormElement} form */
  async function send(form) {
    const { bot: typed, id_column, encoding } = valuesOf(form);
    const [bot, list] = [audience?.bot ?? given(typed), picker.files?.[0]];
    if (!bot) throw mistake("bot", "Give the bot’s id or name");
    // It would stand in the request's URL, which a proxy may log.
    if (bot.includes(":"))
      throw mistake("bot", "Give only the number before the colon, and not the whole token");
    if (!list) throw mistake("list", "Choose a list");
    const query = {
      platform: audience?.platform,
      id_column: given(id_column),
      encoding: given(encoding),
    };
    const path = withQuery(`v1/audiences/${encodeURIComponent(bot)}/import`, query);
    const done = await request("POST", path, await upload(null, list));
    form.reset();
    notify(
      `Added ${number(done.added)} and updated ${number(done.updated)}, by the column \`${done.id_column}\`.`,
    );
    goTo(`audiences/${done.audience.platform}/${done.audience.bot}`);
  }

  const form = formOf(
    { class: "fields" },
    (it) => error.attempt(it, () => send(it)),
    !audience &&
      input("bot", {}, "Its name in the config, or the number that its token begins with."),
    labelled(
      "list",
      picker,
      "CSV, TSV, xlsx, JSON or bare ids. Its columns are kept. No block or opt-out is undone.",
    ),
    listOptions(),
    error.element,
    h("div", "controls", h("button", "", "Import")),
  );
  return card("Import a list", [], form);
}
