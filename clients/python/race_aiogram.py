"""An ordinary long-polling aiogram bot that answers users while it broadcasts.

Only its base URL is changed. See bench/senders.py.
"""

import asyncio
import json
import sys

from aiogram import Bot, Dispatcher
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import Message

# aiogram has 100 connections. With all of them taken, a reply would queue inside the bot, where no
# gateway can see it.
CONCURRENT_SENDS = 90


async def broadcast(bot: Bot, messages: list[tuple[int, str]]) -> None:
    remaining = iter(messages)

    async def work() -> None:
        for chat_id, text in remaining:
            await bot.send_message(chat_id, text)

    await asyncio.gather(*(work() for _ in range(CONCURRENT_SENDS)))


async def main(base_url: str, token: str, users: str) -> None:
    bot = Bot(token, session=AiohttpSession(api=TelegramAPIServer.from_base(base_url)))
    dispatcher = Dispatcher()
    answered = asyncio.Semaphore(0)

    @dispatcher.message()
    async def answer(message: Message) -> None:
        await message.answer("0")
        answered.release()

    polling = asyncio.create_task(dispatcher.start_polling(bot))
    print("ready", flush=True)
    await broadcast(bot, await asyncio.to_thread(json.load, sys.stdin))
    for _ in range(int(users)):
        await answered.acquire()
    await dispatcher.stop_polling()
    await polling


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
