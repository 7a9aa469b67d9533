"""The command line that the programs on the platforms' own SDKs have in common."""

import argparse
import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

CHATS = 5

Command = Callable[[str], Coroutine[Any, Any, object]]


async def send_to_five_chats(send: Callable[[int, str], Awaitable[str]], each: int) -> list[str]:
    """Offers texts to five chats all at once, and returns what the replies echo."""
    sends = [
        send(chat, f"{chat}-{number}") for chat in range(1, CHATS + 1) for number in range(each)
    ]
    return await asyncio.gather(*sends)


async def at_once(send: Callable[[str], Awaitable[str]], count: int) -> list[str]:
    """Offers numbered texts all at once, and returns what the replies echo."""
    return await asyncio.gather(*(send(str(number)) for number in range(count)))


async def in_quick_turn(edit: Callable[[str], Awaitable[str]]) -> list[str]:
    """Starts five edits 50 ms apart, and returns what the replies echo."""

    async def edit_in_turn(text: str) -> str:
        await asyncio.sleep(int(text) * 0.05)
        return await edit(text)

    return await at_once(edit_in_turn, 5)


def run(commands: Mapping[str, Command]) -> None:
    """Runs the command that the arguments name, and prints its result as JSON."""
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=commands)
    parser.add_argument("base_url")
    arguments = parser.parse_args()
    print(json.dumps(asyncio.run(commands[arguments.command](arguments.base_url))))
