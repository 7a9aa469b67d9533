"""Drives discord.py, unmodified."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import discord

from sdk_commands import in_quick_turn, run, send_to_five_chats

TOKEN = "s3cret"


@asynccontextmanager
async def logged_in(base_url: str) -> AsyncIterator[discord.Client]:
    discord.http.Route.BASE = f"{base_url}/api/v10"
    async with discord.Client(intents=discord.Intents.none()) as client:
        await client.login(TOKEN)
        yield client


async def forty(base_url: str) -> list[str]:
    async with logged_in(base_url) as client:

        async def send(chat: int, text: str) -> str:
            return (await client.get_partial_messageable(chat).send(text)).content

        return await send_to_five_chats(send, each=8)


async def one(base_url: str) -> str:
    async with logged_in(base_url) as client:
        return (await client.get_partial_messageable(1).send("hello")).content


async def stream(base_url: str) -> list[str]:
    async with logged_in(base_url) as client:
        message = await client.get_partial_messageable(1).send("…")
        # The library makes one call at a time until it has seen a route's limit.
        await message.edit(content="……")

        async def edit(text: str) -> str:
            return (await message.edit(content=text)).content

        return await in_quick_turn(edit)


if __name__ == "__main__":
    run({"forty": forty, "one": one, "stream": stream})
