"""A bot on aiogram at its default settings, with only the base URL changed."""

import asyncio

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import FSInputFile, Message

from command_line import LONG_POLL_SECONDS, Burst, Tour, parse_command


async def next_message(bot: Bot) -> Message:
    offset = None
    while True:
        for update in await bot.get_updates(offset=offset, timeout=LONG_POLL_SECONDS):
            if update.message:
                return update.message
            offset = update.update_id + 1


async def run_tour(bot: Bot, tour: Tour) -> None:
    message = await next_message(bot)
    await bot.send_message(message.chat.id, f"echo: {message.text}")

    sent = await bot.send_photo(message.chat.id, FSInputFile(tour.photo_path))
    largest = max(sent.photo or [], key=lambda size: size.width * size.height)
    await bot.download(largest, destination=tour.download_path)


async def run_burst(bot: Bot, burst: Burst) -> None:
    sends = (bot.send_message(burst.chat_id, text) for text in burst.texts)
    burst.report(await asyncio.gather(*sends, return_exceptions=True))


async def main(command: Tour | Burst) -> None:
    session = AiohttpSession(api=TelegramAPIServer.from_base(command.base_url))
    async with Bot(command.token, session=session) as bot:
        match command:
            case Tour():
                await run_tour(bot, command)
            case Burst():
                await run_burst(bot, command)


if __name__ == "__main__":
    asyncio.run(main(parse_command()))
