"""Drives slack_sdk, unmodified."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from sdk_commands import at_once, in_quick_turn, run, send_to_five_chats

TOKEN = "xoxb-s3cret"


async def forty(base_url: str) -> list[str]:
    client = WebClient(TOKEN, base_url=f"{base_url}/api/")

    async def send(chat: int, text: str) -> str:
        posted = await asyncio.to_thread(client.chat_postMessage, channel=f"C{chat}", text=text)
        return str(posted["message"]["text"])

    return await send_to_five_chats(send, each=8)


async def outlast(base_url: str) -> list[str]:
    client = WebClient(TOKEN, base_url=f"{base_url}/api/")
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=40))

    async def send(text: str) -> str:
        posted = await asyncio.to_thread(client.chat_postMessage, channel="C1", text=text)
        return str(posted["message"]["text"])

    return await at_once(send, 40)


async def stream(base_url: str) -> list[str]:
    client = WebClient(TOKEN, base_url=f"{base_url}/api/")
    ts = client.chat_postMessage(channel="C1", text="…")["ts"]

    async def edit(text: str) -> str:
        edited = await asyncio.to_thread(client.chat_update, channel="C1", ts=ts, text=text)
        return str(edited["message"]["text"])

    return await in_quick_turn(edit)


async def refusals(base_url: str) -> dict[str, object]:
    """Posts as JSON, deletes as a form, fails inside a 200, and posts to a webhook."""
    client = WebClient(TOKEN, base_url=f"{base_url}/api/")
    posted = client.chat_postMessage(channel="#general", text="hello")
    client.chat_delete(channel=posted["channel"], ts=posted["ts"])
    errors = []
    for _ in range(4):
        try:
            client.chat_update(channel=posted["channel"], ts=posted["ts"], text="again")
        except SlackApiError as error:
            errors.append([error.response["error"], error.response.headers.get("retry-after")])
    webhook = WebhookClient(f"{base_url}/services/T1/B1/s3cret").send(text="alert")
    return {"errors": errors, "webhook": webhook.body}


if __name__ == "__main__":
    run({"forty": forty, "outlast": outlast, "stream": stream, "refusals": refusals})
