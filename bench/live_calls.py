"""Times a bot's live calls while its outbox is crowded or hangs. It fails on a missed target."""

import asyncio
import json
import math
import os
import sys
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gateway import build
from postgres import postgres
from processes import REPOSITORY, running, wait_for_line
from sandbox import DIRECT, arrivals_at, strict_sandbox

TOKEN = "1:benchmark"
TARGET_SECONDS = 0.25
CALLS_A_SECOND = 10
FIRST_LIVE_CHAT = 900_000_000
JOBS = 2_000
ROWS = 20


def ask(url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with DIRECT.open(request) as response:
        return json.load(response)


@dataclass(frozen=True)
class Setup:
    sandbox: str
    gateway: str
    admin: str

    def submit(self, chats: range) -> None:
        ask(f"{self.admin}/v1/jobs", {"token": TOKEN, "text": "news", "recipients": list(chats)})

    def time_call(self, chat: int, started: float) -> float:
        ask(f"{self.gateway}/bot{TOKEN}/sendMessage", {"chat_id": chat, "text": "live"})
        return time.monotonic() - started

    async def time_calls(self, seconds: int) -> list[float]:
        """Each call is timed from when it was due, so a slow one cannot hide those behind it."""
        calls = []
        for number in range(seconds * CALLS_A_SECOND):
            call = asyncio.to_thread(self.time_call, FIRST_LIVE_CHAT + number, time.monotonic())
            calls.append(asyncio.create_task(call))
            await asyncio.sleep(1 / CALLS_A_SECOND)
        return sorted(await asyncio.gather(*calls))

    def chats_reached(self) -> list[int]:
        arrivals = arrivals_at(self.sandbox)
        chats = [int(arrival["keys"]["chat"]) for arrival in arrivals if arrival["status"] == 200]
        if not len(arrivals) == len(chats) == len(set(chats)):
            raise SystemExit("a call was refused, or arrived twice")
        return chats

    def report(self, what: str, times: list[float]) -> bool:
        chats = self.chats_reached()
        if sum(chat >= FIRST_LIVE_CHAT for chat in chats) != len(times):
            raise SystemExit("a live call did not arrive")
        median, p99 = (times[math.ceil(len(times) * share) - 1] for share in (0.5, 0.99))
        verdict = "met" if p99 < TARGET_SECONDS else "MISSED"
        figures = f"{len(times)} | {median:.3f} s | {p99:.3f} s, {verdict} | {times[-1]:.3f} s"
        print(f"| {what} | {figures} | {len(chats) - len(times)} |", flush=True)
        return p99 < TARGET_SECONDS


@asynccontextmanager
async def set_up(binary: Path, *flags: str) -> AsyncIterator[Setup]:
    free = "127.0.0.1:0"
    async with strict_sandbox(binary) as url:
        # The system's temporary directory may be in memory, where a commit costs nothing.
        with TemporaryDirectory(dir=REPOSITORY / "target") as folder:
            ports = ("--listen", free, "--admin-listen", free, "--upstream", f"telegram={url}")
            async with running(binary, "serve", *ports, "--data-dir", folder, *flags) as gateway:
                front = await wait_for_line(gateway, "gateway listening on")
                yield Setup(url, front, await wait_for_line(gateway, "admin listening on"))


async def beside_one_job(binary: Path) -> bool:
    async with set_up(binary) as setup:
        setup.submit(range(1, 5_000))
        await asyncio.sleep(3)
        return setup.report("One broadcast", await setup.time_calls(30))


async def beside_many_jobs(binary: Path) -> bool:
    async with set_up(binary) as setup:
        for job in range(1, JOBS + 1):
            setup.submit(range(job * 100, job * 100 + ROWS))
        is_met = setup.report(f"{JOBS:,} jobs", await setup.time_calls(120))
        sent = {chat // 100 for chat in setup.chats_reached() if chat < FIRST_LIVE_CHAT}
        if len(sent) < JOBS:
            raise SystemExit(f"{JOBS - len(sent)} jobs have not had a turn")
        return is_met


async def while_storage_hangs(binary: Path) -> bool:
    os.environ["BOTPACE_SECRET_KEY"] = "the benchmark's own key"
    with postgres() as server:
        async with set_up(binary, "--postgres", server.url) as setup:
            setup.submit(range(1, 5_000))
            await asyncio.sleep(3)
            calls = asyncio.create_task(setup.time_calls(30))
            await asyncio.sleep(2)
            with server.hanging():
                await asyncio.sleep(20)
            return setup.report("A broadcast whose PostgreSQL hangs for 20 s", await calls)


def main() -> None:
    binary = Path(sys.argv[1]) if len(sys.argv) > 1 else build()
    print("| Beside | Live calls | Median | p99 | Slowest | Sent by jobs |\n" + "|---" * 6 + "|")
    scenarios = (beside_one_job, beside_many_jobs, while_storage_hangs)
    results = [asyncio.run(scenario(binary)) for scenario in scenarios]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
