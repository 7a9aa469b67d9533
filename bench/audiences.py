"""Measures a job for a large audience, and what keeping audiences costs live calls."""

import asyncio
import json
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import running, wait_for_line
from proxies import OTHER_CORE, PROXY_CORE, Proxy, load, nginx
from sandbox import arrivals_at, strict_sandbox

LAPS = 7
SECONDS = 10
PORTS = ("--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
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


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


async def start_job(binary: Path, data_dir: Path, token: str) -> tuple[int, float, float]:
    """Gives the job's recipients, the seconds until its first message arrived, and the gateway's
    peak of memory by the time that it had read the whole audience."""

    def command(*words: str) -> str:
        whole = (binary, *words, "--data-dir", data_dir)
        environment = {"BOTPACE_TOKEN": token}
        return subprocess.run(whole, env=environment, capture_output=True, check=True).stdout.decode()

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
            megabytes = peak_megabytes(gateway.pid)
            await asyncio.to_thread(command, "jobs", "cancel", str(job["id"]))
    return job["recipients"], seconds, megabytes


async def rate(binary: Path, folder: Path, *flags: str) -> tuple[float, int]:
    """Gives the calls a second on one core, and the chats that the gateway has then stored."""
    with TemporaryDirectory(dir=folder) as data_dir:
        async with nginx(OTHER_CORE, API) as api:
            where = ("--upstream", f"telegram={api.url}", "--data-dir", data_dir)
            async with running(*PROXY_CORE, binary, "serve", *flags, *where, *PORTS) as gateway:
                proxy = Proxy(await wait_for_line(gateway, "gateway listening on"), gateway.pid)
                lap = await asyncio.to_thread(load, proxy, SECONDS, "audience.lua")
                command = (binary, "audience", "--json", "--data-dir", data_dir)
                listed = subprocess.run(command, env={}, capture_output=True, check=True).stdout
    return lap.rate, sum(audience["private"] for audience in json.loads(listed)["audiences"])


async def rates(binary: Path, folder: Path) -> tuple[float, float, int]:
    """Gives the median rates without and with audiences, and the fewest chats that were stored."""
    laps = [
        (await rate(binary, folder), await rate(binary, folder, "--audience")) for _ in range(LAPS)
    ]
    without, kept = (statistics.median(lap[side][0] for lap in laps) for side in (0, 1))
    return without, kept, min(lap[1][1] for lap in laps)
