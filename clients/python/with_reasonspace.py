"""Drives reasonspace-bot, unmodified."""

from collections.abc import Awaitable

from reasonspace_bot.client import BotClient
from reasonspace_bot.errors import RateLimitError

from sdk_commands import at_once, run, send_to_five_chats

TOKEN = "bot_s3cret"


async def fifty(base_url: str) -> list[str]:
    async with BotClient(TOKEN, api_url=base_url) as client:

        async def send(chat: int, text: str) -> str:
            return str((await client.send_message(f"c{chat}", text, space_id="s1"))["content"])

        return await send_to_five_chats(send, each=10)


async def outlast(base_url: str) -> list[str]:
    """A space takes 60 messages a minute."""
    async with BotClient(TOKEN, api_url=base_url) as client:

        async def send(text: str) -> str:
            return str((await client.send_message("c1", text, space_id="s1"))["content"])

        return await at_once(send, 70)


async def error_of(call: Awaitable[object]) -> dict[str, object] | None:
    try:
        await call
    except RateLimitError as error:
        return {"detail": error.detail, "retry_after": error.retry_after}
    return None


async def refusals(base_url: str) -> dict[str, object]:
    """Expects a guard that allows two messages a minute in a space, and six calls."""
    async with BotClient(TOKEN, api_url=base_url) as client:
        await client.send_message("c1", "first", space_id="s1")
        await client.send_message("c1", "second", space_id="s1")
        space = await error_of(client.send_message("c1", "third", space_id="s1"))
        texts = [it["content"] for it in await client.list_messages("c1", space_id="s1")]
        events = await client.get_events()
        await client.list_roles("s1")
        members = await error_of(client.list_members("s1"))
    return {"texts": texts, "events": events, "space": space, "members": members}


if __name__ == "__main__":
    run({"fifty": fifty, "outlast": outlast, "refusals": refusals})
