"""An aiogram bot that streams a file's text into one message, a few characters at a time.

It knows nothing of the limit on length, and does not wait for a tag to be complete.
"""

import asyncio
import sys
from pathlib import Path

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer

CHARACTERS_PER_EDIT = 37
SECONDS_BETWEEN_EDITS = 0.03


async def main(base_url: str, token: str, chat_id: int, parse_mode: str, answer: str) -> None:
    session = AiohttpSession(api=TelegramAPIServer.from_base(base_url))
    async with Bot(token, session=session) as bot:
        message = await bot.send_message(chat_id, "…")
        for start in range(0, len(answer), CHARACTERS_PER_EDIT):
            await message.edit_text(answer[: start + CHARACTERS_PER_EDIT], parse_mode=parse_mode)
            await asyncio.sleep(SECONDS_BETWEEN_EDITS)


if __name__ == "__main__":
    url, bot_token, chat, mode, path = sys.argv[1:]
    asyncio.run(main(url, bot_token, int(chat), mode, Path(path).read_text(encoding="utf-8")))
