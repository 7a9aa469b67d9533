"""The race's sender for python-telegram-bot's AIORateLimiter. See bench/senders.py."""

import asyncio
import json
import sys

from telegram.ext import AIORateLimiter, ApplicationBuilder

# The defaults (no retry, timeouts of 1 to 5 s) would lose messages, not merely delay them.
MAX_RETRIES = 1000
TIMEOUT_SECONDS = 120


async def main(base_url: str, token: str) -> None:
    application = (
        ApplicationBuilder()
        .token(token)
        .base_url(f"{base_url}/bot")
        .rate_limiter(AIORateLimiter(max_retries=MAX_RETRIES))
        .pool_timeout(TIMEOUT_SECONDS)
        .connect_timeout(TIMEOUT_SECONDS)
        .write_timeout(TIMEOUT_SECONDS)
        .read_timeout(TIMEOUT_SECONDS)
        .build()
    )
    async with application.bot as bot:
        print("ready", flush=True)
        messages: list[tuple[int, str]] = json.load(sys.stdin)

        sends = (bot.send_message(chat_id, text) for chat_id, text in messages)
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, BaseException):
                print(f"python-telegram-bot: {outcome!r}", file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
