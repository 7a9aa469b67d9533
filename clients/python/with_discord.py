"""Drives discord.py, unmodified."""

import discord

from sdk_commands import run, send_to_five_chats

TOKEN = "s3cret"


async def forty(base_url: str) -> list[str]:
    discord.http.Route.BASE = f"{base_url}/api/v10"
    async with discord.Client(intents=discord.Intents.none()) as client:
        await client.login(TOKEN)

        async def send(chat: int, text: str) -> str:
            return (await client.get_partial_messageable(chat).send(text)).content

        return await send_to_five_chats(send, each=8)


if __name__ == "__main__":
    run({"forty": forty})
