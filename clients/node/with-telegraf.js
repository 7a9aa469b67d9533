// A bot on Telegraf at its default settings, with only the base URL changed.

import { Telegraf } from "telegraf";
import { burst, burstArguments } from "./burst.js";

const { baseUrl, token, chatId, count } = burstArguments();
const { telegram } = new Telegraf(token, { telegram: { apiRoot: baseUrl } });
await burst((text) => telegram.sendMessage(chatId, text), count);
