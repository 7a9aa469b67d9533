"""Runs faulty traffic through a gateway and a guard, and fails if memory or disk keep growing."""

import argparse
import asyncio
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway import build
from outbox import verdict
from processes import free_port, running, total, wait_for_line
from sandbox import NETWORK
from shared import output
from speed import MILLION
from traffic import Traffic, call, repeat

MOST_GROWTH = 1.1
# Outages and faults take 0.12 of the time, and more of the calls, since a failure comes sooner.
LEAST_SERVED = 0.8
UP_SECONDS, DOWN_SECONDS = 55, 5
# By default these take days or millions of chats to reach, so nothing would be removed in a run.
CONFIG = """
keep_jobs = "3m"
keep_history = "5m"
caps.audience = 300
"""
FAULTS = [
    {"fault": "error", "status": 401, "when": {"method": "sendDice"}},
    {"fault": "error", "status": 502, "rate": 0.02},
    {"fault": "blocked", "rate": 0.02},
    {"fault": "slow", "seconds": 2, "rate": 0.01},
    {"fault": "wait", "seconds": 10, "when": {"bot_id": 1}},
]


@dataclass(frozen=True)
class Daemon:
    url: str
    admin: str
    pid: int
    data_dir: Path

    def memory(self) -> float:
        return total(self.pid, "status", "VmRSS") * 1024 / MILLION

    def disk(self) -> float:
        size = 0
        for file in self.data_dir.iterdir():
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        return size / MILLION


async def come_and_go(binary: Path, address: str) -> None:
    """Runs a faulty platform, and kills it once a minute."""
    while True:
        async with running(binary, "sandbox", "--listen", address, *NETWORK) as sandbox:
            url = await wait_for_line(sandbox, "sandbox listening on")
            for fault in FAULTS:
                if (status := call(f"{url}/_sandbox/faults", fault)) // 100 != 2:
                    raise RuntimeError(f"the sandbox answered {status} to {fault}")
            await asyncio.sleep(UP_SECONDS)
            sandbox.kill()
            await sandbox.wait()
        await asyncio.sleep(DOWN_SECONDS)


async def start(stack: AsyncExitStack, name: str, *command: str | Path) -> Daemon:
    admin = f"127.0.0.1:{free_port()}"
    data_dir = Path(stack.enter_context(TemporaryDirectory()))
    (config := data_dir / "botpace.toml").write_text(CONFIG)
    flags = ("--listen", "127.0.0.1:0", "--admin-listen", admin, "--data-dir", data_dir)
    process = await stack.enter_async_context(running(*command, *flags, "--config", config))
    url = await wait_for_line(process, f"{name} listening on")
    return Daemon(url, f"http://{admin}", process.pid, data_dir)


def forge(gateway: Daemon, seconds: int) -> int:
    script = Path(__file__).with_name("forgeries.lua")
    report = output("wrk", "-t1", "-c200", f"-d{seconds}", "-s", script, gateway.url)
    return int(report.splitlines()[-1])


def watch(megabytes: Callable[[], float], minutes: int) -> list[float]:
    """The median of each minute."""

    def sample() -> float:
        time.sleep(1)
        return megabytes()

    return [statistics.median(sample() for _ in range(60)) for _ in range(minutes)]


def is_flat(name: str, sizes: list[float]) -> bool:
    half = len(sizes) // 2
    growth = max(sizes[half:]) / max(sizes[:half])
    figure = f"{', '.join(f'{size:.1f}' for size in sizes)} MB: {growth:.2f} times"
    return verdict(name, figure, target=str(MOST_GROWTH), is_met=growth <= MOST_GROWTH)


def load(traffic: Traffic, gateway: Daemon, guard: Daemon, minutes: int) -> list[bool]:
    until = time.monotonic() + minutes * 60
    callers = traffic.callers()
    gauges = {
        "The gateway's memory": gateway.memory,
        "The gateway's data directory": gateway.disk,
        "The guard's memory": guard.memory,
        "The guard's data directory": guard.disk,
    }
    with ThreadPoolExecutor(len(callers) + len(gauges) + 1) as pool:
        tallies = [(it.__name__, pool.submit(repeat, it, rest, until)) for it, rest in callers]
        forged = pool.submit(forge, gateway, minutes * 60)
        sizes = {name: pool.submit(watch, gauge, minutes) for name, gauge in gauges.items()}
    statuses: dict[str, Counter[int]] = defaultdict(Counter)
    for kind, tally in tallies:
        statuses[kind] += tally.result()
    for kind, counts in statuses.items():
        print(f"| {kind} | {', '.join(f'{n:,} of {it}' for it, n in counts.most_common())} | |")
    print(f"| forged tokens | {forged.result():,} | |")
    served = statuses["replies"][200] / statuses["replies"].total()
    is_served = served >= LEAST_SERVED
    return [
        verdict("Replies served", f"{served:.2f}", target=str(LEAST_SERVED), is_met=is_served),
        *(is_flat(f"{name}, by the minute", it.result()) for name, it in sizes.items()),
    ]


async def soak(binary: Path, minutes: int) -> list[bool]:
    platform = f"127.0.0.1:{free_port()}"
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        outages = tasks.create_task(come_and_go(binary, platform))
        flags = ("--profile", "telegram", "--upstream", f"http://{platform}")
        guard = await start(stack, "guard", binary, "guard", *flags)
        upstream = ("--upstream", f"telegram={guard.url}")
        gateway = await start(stack, "gateway", binary, "serve", "--audience", *upstream)
        traffic = Traffic(gateway.url, gateway.admin)
        results = await asyncio.to_thread(load, traffic, gateway, guard, minutes)
        outages.cancel()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30, choices=range(2, 1441), metavar="N")
    minutes = parser.parse_args().minutes
    binary = build()
    print("| What | Measured | Target |\n|---|---|---|")
    sys.exit(0 if all(asyncio.run(soak(binary, minutes))) else 1)


if __name__ == "__main__":
    main()
