// The burst that the Node clients have in common.

/**
 * Sends numbered texts all at once, with no retry, and prints what became of each.
 *
 * @param {(text: string) => Promise<unknown>} send
 * @param {number} count
 */
export async function burst(send, count) {
  const texts = Array.from({ length: count }, (_, number) => String(number));
  /** @type {Record<string, string>} */
  const failed = {};
  await Promise.all(
    texts.map((text) =>
      send(text).catch((error) => {
        failed[text] = String(error);
      }),
    ),
  );
  const delivered = texts.filter((text) => !(text in failed));
  console.log(JSON.stringify({ delivered, failed }));
}

/** Reads `burst BASE_URL TOKEN CHAT_ID COUNT` from the command line. */
export function burstArguments() {
  const [command, baseUrl, token, chatId, count] = process.argv.slice(2);
  if (command !== "burst" || !baseUrl || !token || !chatId || !count) {
    throw new Error("usage: burst BASE_URL TOKEN CHAT_ID COUNT");
  }
  return { baseUrl, token, chatId: Number(chatId), count: Number(count) };
}
