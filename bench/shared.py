"""Measures gateways and guards on one Redis, and fails if they miss a target."""

import asyncio
import math
import statistics
import subprocess
import sys
import time
import urllib.error
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway import build, serve
from outbox import verdict
from processes import free_port, running, wait_for_line
from sandbox import DIRECT, arrivals_at, strict_sandbox

CHATS = 600
ROUNDS = 3
BARE_SCRIPT = (
    "for _, key in ipairs(KEYS) do redis.call('INCR', key) redis.call('PEXPIRE', key, 60000) end"
)


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@asynccontextmanager
async def redis(port: str) -> AsyncIterator[str]:
    with TemporaryDirectory() as folder:
        flags = ("--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder)
        async with running("redis-server", *flags):
            ping = ["redis-cli", "-p", port, "ping"]
            while (await asyncio.to_thread(subprocess.run, ping, capture_output=True)).returncode:
                await asyncio.sleep(0.01)
            yield f"redis://127.0.0.1:{port}"


def send(gateway: str, chat: int) -> None:
    DIRECT.open(f"{gateway}/wait-60s/bot1:a/sendMessage?chat_id={chat}&text=hello").close()


def send_all(gateways: list[str]) -> None:
    with ThreadPoolExecutor(90) as pool:
        list(pool.map(lambda chat: send(gateways[chat % 3], chat), range(1, CHATS + 1)))


def bare_rate(port: str) -> float:
    script = output("redis-cli", "-p", port, "script", "load", BARE_SCRIPT)
    keys = [f"{name}:__rand_int__" for name in "abc"]
    flags = ("-p", port, "-c", "50", "-n", "200000", "-r", "10000", "--csv")
    table = output("redis-benchmark", *flags, "evalsha", script, "3", *keys)
    return float(table.splitlines()[-1].split(",")[1].strip('"'))


async def decide(binary: Path) -> bool:
    rates: dict[str, list[float]] = {"bare": [], "guard": [], "gateway": []}
    for side in list(rates) * ROUNDS:
        async with redis(port := free_port()) as url:
            example = binary.parent / "examples" / "decisions"
            rate = bare_rate(port) if side == "bare" else float(output(example, url, side))
            rates[side].append(rate)
            if side == "gateway":
                # The windows of a second run out, and leave the other two of each bot.
                await asyncio.sleep(3)
                keys = int(output("redis-cli", "-p", port, "dbsize"))
                report = output("redis-cli", "-p", port, "info", "memory")
                size = int(report.split("used_memory:")[1].split()[0]) / keys
    bare, guard, gateway = (statistics.median(each) for each in rates.values())
    print(f"| A gateway's reservations, each with its report | {gateway:,.0f} a second | |")
    print(f"| A counter that holds 20 calls | {size:.0f} bytes | |")
    figure = f"{guard:,.0f} a second, {guard / bare:.2f} of the bare script's {bare:,.0f}"
    return verdict("A guard's decisions", figure, target="0.5", is_met=guard >= bare / 2)


async def share(binary: Path) -> list[bool]:
    port = free_port()
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(strict_sandbox(binary))
        async with redis(port) as url:
            nodes = [serve(binary, upstream, "--redis", url) for _ in range(3)]
            gateways = [await stack.enter_async_context(node) for node in nodes]
            await asyncio.to_thread(send_all, gateways)
        arrivals = arrivals_at(upstream)

        held = asyncio.create_task(asyncio.to_thread(send, gateways[0], CHATS + 1))
        await asyncio.sleep(10)
        async with redis(port):
            back = time.monotonic()
            await held
            recovery = time.monotonic() - back

    refused = sum(arrival["status"] != 200 for arrival in arrivals)
    reached = (CHATS - 1) / 30 / ((arrivals[-1]["at_us"] - arrivals[0]["at_us"]) / 1e6)
    is_clean = len(arrivals) == CHATS and refused == 0
    return [
        verdict(
            "Three gateways, 600 chats",
            f"{refused} 429s at {reached:.3f}",
            target="none at 0.93",
            is_met=is_clean and reached >= 0.93,
        ),
        verdict(
            "A held call after an outage", f"{recovery:.1f} s", target="5", is_met=recovery <= 5
        ),
    ]


def time_refusal(guard: str) -> float:
    started = time.monotonic()
    with suppress(urllib.error.HTTPError):
        DIRECT.open(f"{guard}/bot1:a/sendMessage?chat_id=1").close()
        return math.inf
    return time.monotonic() - started


async def fail_closed(binary: Path) -> bool:
    port = free_port()
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(redis(port))
        sandbox = running(binary, "sandbox", "--listen", "127.0.0.1:0")
        api = await wait_for_line(await stack.enter_async_context(sandbox), "sandbox listening on")
        flags = ("--profile", "telegram", "--upstream", api, "--redis", url)
        ports = ("--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
        data_dir = ("--data-dir", stack.enter_context(TemporaryDirectory()))
        process = await stack.enter_async_context(
            running(binary, "guard", *flags, *ports, *data_dir)
        )
        guard = await wait_for_line(process, "guard listening on")
        await asyncio.sleep(1)
        output("redis-cli", "-p", port, "client", "pause", "3000")
        took = await asyncio.to_thread(time_refusal, guard)
    return verdict("A guard's refusal, Redis hung", f"{took:.2f} s", target="1", is_met=took <= 1)


def main() -> None:
    binary = build("--bins", "--examples")
    print("| What | Measured | Target |\n|---|---|---|")
    results = [asyncio.run(measure(binary)) for measure in (decide, fail_closed)]
    results += asyncio.run(share(binary))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
