"""Measures a job for a large audience, and what keeping audiences costs live calls."""

import asyncio
import json
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import running, total, wait_for_line
from proxies import OTHER_CORE, PORTS, PROXY_CORE, Proxy, load, nginx
from sandbox import arrivals_at, strict_sandbox

LAPS = 7
SECONDS = 8
# It answers as Telegram does, with the chat that was written to.
API = """
server {
    listen 127.0.0.1:%(port)s;
    default_type application/json;
    return 200 '{"ok":true,"result":{"message_id":1,"date":1800000000,"from":{"id":1,"is_bot":true,\
"first_name":"Shop"},"chat":{"id":$arg_chat_id,"first_name":"Subscriber","type":"private"},\
"text":"Your order is on its way"}}';
}
"""


@dataclass(frozen=True)
class Rates:
    without: float
    kept: float
    # The share of its rate that the gateway loses: the median, and the ends, of the laps.
    cost: float
    least_cost: float
    most_cost: float
    stored_chats: int


async def start_job(binary: Path, data_dir: Path, token: str) -> tuple[int, float, float]:
    """Gives the job's recipients, the seconds until its first message arrived, and the gateway's
    peak of memory by the time that it had read the whole audience."""

    def command(*words: str) -> str:
        whole = (str(binary), *words, "--data-dir", str(data_dir))
        environment = {"BOTPACE_TOKEN": token}
        done = subprocess.run(whole, env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    async with strict_sandbox(binary) as url:
        flags = ("--audience", "--upstream", f"telegram={url}", "--data-dir", str(data_dir))
        async with running(binary, "serve", *flags, *PORTS) as gateway:
            await wait_for_line(gateway, "gateway listening on")
            started = time.monotonic()
            button = "Shop=https://shop.example/?ref={{ chat_id }}"
            message = ("--text", "Hello {{ name }}", "--button", button)
            sent = await asyncio.to_thread(
                command, "send", "--audience", *message, "--again", "--detach", "--json"
            )
            while not arrivals_at(url):
                await asyncio.sleep(0.02)
            seconds, job = time.monotonic() - started, json.loads(sent)
            while job["recipients"] < json.loads(sent)["survey"]["recipients"]:
                await asyncio.sleep(0.5)
                job = json.loads(command("jobs", "show", str(job["id"]), "--json"))
            megabytes = total(gateway.pid, "status", "VmHWM") / 1000
            await asyncio.to_thread(command, "jobs", "cancel", str(job["id"]))
    return job["recipients"], seconds, megabytes


def stored_chats(binary: Path, data_dir: str) -> int:
    """The gateway stores all that it has seen before it answers."""
    command = (binary, "audience", "--json", "--data-dir", data_dir)
    listed = subprocess.run(command, env={}, capture_output=True, check=True).stdout
    return sum(audience["private"] for audience in json.loads(listed)["audiences"])


async def rate(binary: Path, folder: Path, *flags: str, are_known: bool) -> tuple[float, int]:
    """Gives the calls a second on one core, and the chats that the gateway has then stored."""
    calls = ("4000", "10" if are_known else "100", "query")
    with TemporaryDirectory(dir=folder) as data_dir:
        async with nginx(OTHER_CORE, API) as api:
            where = ("--upstream", f"telegram={api.url}", "--data-dir", data_dir)
            async with running(*PROXY_CORE, binary, "serve", *flags, *where, *PORTS) as gateway:
                proxy = Proxy(await wait_for_line(gateway, "gateway listening on"), gateway.pid)
                if are_known:
                    await asyncio.to_thread(load, proxy, 3, *calls)
                    await asyncio.to_thread(stored_chats, binary, data_dir)
                    # The next run starts with the same chats, whose windows must have passed.
                    await asyncio.sleep(1.1)
                lap = await asyncio.to_thread(load, proxy, SECONDS, *calls)
                return lap.rate, await asyncio.to_thread(stored_chats, binary, data_dir)


async def rates(binary: Path, folder: Path, *, are_known: bool) -> Rates:
    """Each lap runs both gateways, one after the other, because a machine's speed drifts."""
    laps = []
    for _ in range(LAPS):
        without, _chats = await rate(binary, folder, are_known=are_known)
        kept, chats = await rate(binary, folder, "--audience", are_known=are_known)
        laps.append((without, kept, 1 - kept / without, chats))
    all_without, all_kept, costs, all_chats = zip(*laps, strict=True)
    without, kept, cost = map(statistics.median, (all_without, all_kept, costs))
    return Rates(without, kept, cost, min(costs), max(costs), min(all_chats))
