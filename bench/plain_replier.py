"""Answers each user through the gateway, having heard of them past it, as a webhook bot does."""

import asyncio
import sys
from urllib.parse import urlsplit

from aiohttp import ClientSession

from plain_sender import send_to_chat


async def main(base_url: str, token: str, server_url: str, users: str) -> None:
    url = urlsplit(f"{base_url}/bot{token}/sendMessage")
    print("ready", flush=True)
    offset = 0
    async with ClientSession() as session, asyncio.TaskGroup() as replies:
        for _ in range(int(users)):
            poll = session.get(f"{server_url}/bot{token}/getUpdates", params={"offset": offset})
            [update] = (await (await poll).json())["result"]
            offset = update["update_id"] + 1
            replies.create_task(send_to_chat(url, update["message"]["chat"]["id"], ["0"]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
