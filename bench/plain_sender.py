"""The sender behind botpace: no limiter, no retry, no timeout, a connection for each message.

It writes HTTP itself because it has to know when a request has left, which HTTP libraries hide.
"""

import asyncio
import json
import sys
from collections import defaultdict
from urllib.parse import SplitResult, urlsplit

# The gateway keeps the order in which it receives a chat's requests. They travel on separate
# connections, so only a head start puts one before the next.
HEAD_START_SECONDS = 0.02


def format_request(url: SplitResult, chat_id: int, text: str) -> bytes:
    body = json.dumps({"chat_id": chat_id, "text": text})
    return (
        f"POST {url.path} HTTP/1.1\r\n"
        f"Host: {url.netloc}\r\n"
        "Connection: close\r\n"
        "Content-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n"
        f"\r\n{body}"
    ).encode()


async def read_reply(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    reply = await reader.read()
    writer.close()
    if not reply.startswith(b"HTTP/1.1 200"):
        print(f"plain sender: {reply!r}", file=sys.stderr)


async def send_to_chat(url: SplitResult, chat_id: int, texts: list[str]) -> None:
    async with asyncio.TaskGroup() as replies:
        for text in texts:
            reader, writer = await asyncio.open_connection(url.hostname, url.port)
            writer.write(format_request(url, chat_id, text))
            await writer.drain()
            replies.create_task(read_reply(reader, writer))
            await asyncio.sleep(HEAD_START_SECONDS)


async def main(base_url: str, token: str) -> None:
    url = urlsplit(f"{base_url}/bot{token}/sendMessage")

    print("ready", flush=True)
    texts_by_chat: defaultdict[int, list[str]] = defaultdict(list)
    for chat_id, text in json.load(sys.stdin):
        texts_by_chat[chat_id].append(text)

    await asyncio.gather(*(send_to_chat(url, *chat) for chat in texts_by_chat.items()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
