"""Runs mixed traffic with faults through a gateway and a guard, and fails if either grows."""

import argparse
import asyncio
import statistics
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway import build
from outbox import verdict
from processes import free_port, running, total, wait_for_line
from proxies import Proxy
from sandbox import NETWORK
from shared import output
from speed import MILLION
from traffic import Traffic, call, repeat

MOST_GROWTH = 1.1
# Outages and faults take 0.12 of the time, and more of the calls, since a failure comes sooner.
LEAST_SERVED = 0.8
UP_SECONDS, DOWN_SECONDS = 55, 5
FAULTS = [
    {"fault": "error", "status": 401, "when": {"method": "sendDice"}},
    {"fault": "error", "status": 502, "rate": 0.02},
    {"fault": "blocked", "rate": 0.02},
    {"fault": "slow", "seconds": 2, "rate": 0.01},
    {"fault": "wait", "seconds": 10, "when": {"bot_id": 1}},
]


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


async def start(stack: AsyncExitStack, name: str, *command: str | Path) -> tuple[Proxy, str]:
    admin = f"127.0.0.1:{free_port()}"
    data_dir = stack.enter_context(TemporaryDirectory())
    flags = ("--listen", "127.0.0.1:0", "--admin-listen", admin, "--data-dir", data_dir)
    process = await stack.enter_async_context(running(*command, *flags))
    url = await wait_for_line(process, f"{name} listening on")
    return Proxy(url, process.pid), f"http://{admin}"


def forge(gateway: Proxy, seconds: int) -> int:
    script = Path(__file__).with_name("forgeries.lua")
    report = output("wrk", "-t1", "-c200", f"-d{seconds}", "-s", script, gateway.url)
    return int(report.splitlines()[-1])


def watch(proxy: Proxy, minutes: int) -> list[float]:
    """The median of its resident megabytes in each minute."""

    def sample() -> float:
        time.sleep(1)
        return total(proxy.pid, "status", "VmRSS") * 1024 / MILLION

    return [statistics.median(sample() for _ in range(60)) for _ in range(minutes)]


def is_flat(name: str, sizes: list[float]) -> bool:
    half = len(sizes) // 2
    growth = max(sizes[half:]) / max(sizes[:half])
    figure = f"{', '.join(f'{size:.0f}' for size in sizes)} MB: {growth:.2f} times"
    return verdict(name, figure, target=str(MOST_GROWTH), is_met=growth <= MOST_GROWTH)


def load(traffic: Traffic, gateway: Proxy, guard: Proxy, minutes: int) -> list[bool]:
    until = time.monotonic() + minutes * 60
    callers = traffic.callers()
    with ThreadPoolExecutor(len(callers) + 3) as pool:
        tallies = [(it.__name__, pool.submit(repeat, it, rest, until)) for it, rest in callers]
        forged = pool.submit(forge, gateway, minutes * 60)
        sizes = [pool.submit(watch, proxy, minutes) for proxy in (gateway, guard)]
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
        is_flat("The gateway, by the minute", sizes[0].result()),
        is_flat("The guard, by the minute", sizes[1].result()),
    ]


async def soak(binary: Path, minutes: int) -> list[bool]:
    platform = f"127.0.0.1:{free_port()}"
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        outages = tasks.create_task(come_and_go(binary, platform))
        flags = ("--profile", "telegram", "--upstream", f"http://{platform}")
        guard, _ = await start(stack, "guard", binary, "guard", *flags)
        upstream = ("--upstream", f"telegram={guard.url}")
        gateway, admin = await start(stack, "gateway", binary, "serve", *upstream)
        traffic = Traffic(gateway.url, admin)
        results = await asyncio.to_thread(load, traffic, gateway, guard, minutes)
        outages.cancel()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, choices=range(2, 1441), metavar="N")
    minutes = parser.parse_args().minutes
    binary = build()
    print("| What | Measured | Target |\n|---|---|---|")
    sys.exit(0 if all(asyncio.run(soak(binary, minutes))) else 1)


if __name__ == "__main__":
    main()
