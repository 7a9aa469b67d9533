// A bot on grammY at its default settings, with only the base URL changed.

import { writeFile } from "node:fs/promises";
import { Bot, InputFile } from "grammy";
import { burst } from "./burst.js";

/** @import { Api } from "grammy" */
/** @import { PhotoSize } from "grammy/types" */

const USAGE = `usage: with-grammy.js tour BASE_URL TOKEN PHOTO_PATH DOWNLOAD_PATH
       with-grammy.js burst BASE_URL TOKEN CHAT_ID COUNT`;

const LONG_POLL_SECONDS = 10;

/** @param {Api} api */
async function nextMessage(api) {
  /** @type {number | undefined} */
  let offset;
  for (;;) {
    for (const update of await api.getUpdates({ offset, timeout: LONG_POLL_SECONDS })) {
      if (update.message) return update.message;
      offset = update.update_id + 1;
    }
  }
}

/** @param {PhotoSize} size */
function area(size) {
  return size.width * size.height;
}

/**
 * grammY has no download call of its own; its guide has bots fetch this URL.
 *
 * @param {Api} api
 * @param {string} fileId
 */
async function download(api, fileId) {
  const file = await api.getFile(fileId);
  const response = await fetch(`${api.options?.apiRoot}/file/bot${api.token}/${file.file_path}`);
  if (!response.ok) throw new Error(`the download failed with status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/**
 * Waits for a message, echoes it, uploads a photo to its chat and downloads the photo again.
 *
 * @param {Api} api
 * @param {string} photoPath
 * @param {string} downloadPath
 */
async function tour(api, photoPath, downloadPath) {
  const message = await nextMessage(api);
  await api.sendMessage(message.chat.id, `echo: ${message.text}`);

  const sent = await api.sendPhoto(message.chat.id, new InputFile(photoPath));
  const largest = sent.photo.reduce((best, size) => (area(size) > area(best) ? size : best));
  await writeFile(downloadPath, await download(api, largest.file_id));
}

const [command, apiRoot, token, first, second] = process.argv.slice(2);
if (!(command === "tour" || command === "burst") || !apiRoot || !token || !first || !second) {
  console.error(USAGE);
  process.exit(2);
}

const { api } = new Bot(token, { client: { apiRoot } });
if (command === "tour") {
  await tour(api, first, second);
} else {
  await burst((text) => api.sendMessage(Number(first), text), Number(second));
}
