// A bot on Node's own `fetch`, which fails on an interim response that it did not ask for.

import { burst, burstArguments } from "./burst.js";

const { baseUrl, token, chatId, count } = burstArguments();
await burst(async (text) => {
  const response = await fetch(`${baseUrl}/bot${token}/sendMessage`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ chat_id: chatId, text }),
  });
  if (!response.ok) throw new Error(await response.text());
}, count);
