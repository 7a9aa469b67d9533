"""A bot on python-telegram-bot at its default settings, with only the base URL changed."""

import asyncio
from datetime import timedelta

from telegram import Bot, Message
from telegram.error import RetryAfter, TimedOut
from telegram.ext import ApplicationBuilder

from command_line import LONG_POLL_SECONDS, Burst, Insist, Tour, parse_command


async def next_message(bot: Bot) -> Message:
    offset = None
    while True:
        for update in await bot.get_updates(offset=offset, timeout=LONG_POLL_SECONDS):
            if update.message:
                return update.message
            offset = update.update_id + 1


async def run_tour(bot: Bot, tour: Tour) -> None:
    message = await next_message(bot)
    await bot.send_message(message.chat_id, f"echo: {message.text}")

    sent = await bot.send_photo(message.chat_id, tour.photo_path)
    largest = max(sent.photo, key=lambda size: size.width * size.height)
    file = await bot.get_file(largest)
    await file.download_to_drive(tour.download_path)


async def run_burst(bot: Bot, burst: Burst) -> None:
    sends = (bot.send_message(burst.chat_id, text) for text in burst.texts)
    burst.report(await asyncio.gather(*sends, return_exceptions=True))


async def send_until_delivered(bot: Bot, chat_id: int, text: str) -> Message:
    """The retry loop that bots commonly write, which duplicates any send that was only slow."""
    while True:
        try:
            return await bot.send_message(chat_id, text)
        except TimedOut:
            continue
        except RetryAfter as refusal:
            wait = refusal.retry_after
            await asyncio.sleep(wait.total_seconds() if isinstance(wait, timedelta) else wait)


async def run_insist(bot: Bot, burst: Insist) -> None:
    sends = (send_until_delivered(bot, burst.chat_id, text) for text in burst.texts)
    burst.report(await asyncio.gather(*sends, return_exceptions=True))


async def main(command: Tour | Burst) -> None:
    application = (
        ApplicationBuilder()
        .token(command.token)
        .base_url(f"{command.base_url}/bot")
        .base_file_url(f"{command.base_url}/file/bot")
        .build()
    )
    async with application.bot as bot:
        match command:
            case Tour():
                await run_tour(bot, command)
            case Insist():
                await run_insist(bot, command)
            case Burst():
                await run_burst(bot, command)


if __name__ == "__main__":
    asyncio.run(main(parse_command(can_insist=True)))
