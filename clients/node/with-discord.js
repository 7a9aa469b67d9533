// @discordjs/rest at its default settings, with only the base URL changed. It offers eight texts to
// each of five channels at once, and prints what the replies echo.

import { REST } from "@discordjs/rest";

const [command, baseUrl] = process.argv.slice(2);
if (command !== "forty" || !baseUrl) {
  console.error("usage: with-discord.js forty BASE_URL");
  process.exit(2);
}

const rest = new REST({ api: `${baseUrl}/api` }).setToken("s3cret");

/**
 * @param {number} chat
 * @param {number} number
 */
async function send(chat, number) {
  const body = { content: `${chat}-${number}` };
  const message = await rest.post(`/channels/${chat}00000000000000000/messages`, { body });
  return /** @type {{ content: string }} */ (message).content;
}

const sends = [1, 2, 3, 4, 5].flatMap((chat) =>
  Array.from({ length: 8 }, (_, number) => send(chat, number)),
);
console.log(JSON.stringify(await Promise.all(sends)));
