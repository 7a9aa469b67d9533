"""An aiogram bot that awaits an edit every 100 ms, as one that streams a model's answer does."""

import asyncio
import json
import sys

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import Message

EDITS = 300
SECONDS_BETWEEN_EDITS = 0.1


async def stream(bot: Bot, chat_id: int) -> None:
    message = await bot.send_message(chat_id, "…")
    for number in range(1, EDITS + 1):
        edited, _ = await asyncio.gather(
            message.edit_text(str(number)).emit(bot), asyncio.sleep(SECONDS_BETWEEN_EDITS)
        )
        if not isinstance(edited, Message) or edited.text != str(number):
            sys.exit(f"edit {number} was answered with {edited!r}")
    # The platform's own record then shows when the last edit was made.
    await bot.get_chat(chat_id)


async def main(base_url: str, token: str, chats: str) -> None:
    session = AiohttpSession(api=TelegramAPIServer.from_base(base_url))
    async with Bot(token, session=session) as bot:
        await asyncio.gather(*(stream(bot, chat_id) for chat_id in json.loads(chats)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
