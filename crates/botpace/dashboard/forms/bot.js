// The fields that say which bot sends, and the check of its token.

import { request } from "../api.js";
import { given, input, mistake, pair, select, shownIf } from "./fields.js";

/** @import { Overview, TokenAnswer } from "../types.js" */
/** @import { Values } from "./fields.js" */
/** @typedef {{ platform: string, bot?: string, token?: string }} Credential */

/**
 * @param {Overview} overview
 * @param {string} [platform] Offer only this one's bots.
 */
export function botFields({ named_bots, platforms }, platform) {
  const names = named_bots
    .filter((it) => !platform || it.platform === platform)
    .map((it) => it.name);
  /** @type {(name: string) => [string, string]} */
  const choice = (name) => [name, name];
  const token = input("token", { type: "password", autocomplete: "new-password" });
  return [
    names.length > 0 && select("bot", [...names.map(choice), ["", "Another bot, by its token"]]),
    shownIf(
      ({ bot }) => !bot,
      platform
        ? token
        : pair(
            select(
              "platform",
              platforms.map((it) => choice(it.name)),
            ),
            token,
          ),
    ),
  ];
}

/**
 * The platform that the fields lead to.
 *
 * @param {Values} values
 * @param {Overview} overview
 */
export function platformOf({ bot, platform }, { named_bots, platforms }) {
  const name = named_bots.find((it) => it.name === bot)?.platform ?? platform;
  return platforms.find((it) => it.name === name);
}

/** @type {(values: Values, overview: Overview) => Credential} */
export function credentialOf(values, overview) {
  const platform = platformOf(values, overview)?.name ?? "";
  return values.bot ? { platform, bot: values.bot } : { platform, token: given(values.token) };
}

/**
 * Fails if the platform refuses the token. Otherwise says whose it is, or why that is not known.
 *
 * @param {Credential} credential
 * @param {string} [chat] One of the recipients.
 */
export async function checkToken(credential, chat) {
  if (!credential.bot && !credential.token) throw mistake("token", "Give the bot’s token");
  /** @type {TokenAnswer} */
  const { works, names, bot, bot_name, platform, reason } = await request(
    "POST",
    "v1/tokens/check",
    { ...credential, chat },
  );
  if (works === false) throw mistake("token", `${platform} refuses this token (${reason})`);
  const whose = [...new Set([...names, bot_name ?? bot])].join(" · ");
  return {
    works,
    bot,
    words: works
      ? `The token works: ${whose}, on ${platform}.`
      : `The token could not be checked: ${reason}.`,
  };
}

/**
 * Keeps a pasted token out of a field whose text goes into a URL. A bot's id stands before its colon.
 *
 * @param {HTMLInputElement} field
 */
export function withoutToken(field) {
  field.addEventListener("input", () => {
    const id = /^\s*(\d+):/.exec(field.value)?.[1];
    if (id) field.value = id;
  });
  return field;
}
