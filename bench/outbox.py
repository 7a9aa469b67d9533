"""Measures the outbox through `botpace send`, and fails if it misses a target."""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from audiences import Rates, rates, start_job
from gateway import build
from processes import REPOSITORY
from sandbox import arrivals_at, strict_sandbox

TOKEN = "1:benchmark"
MILLION = 1_000_000
RUNS = 5


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def write_list(path: Path, count: int) -> Path:
    chats = random.Random(count)
    with path.open("w") as file:
        file.write("chat_id,name\n")
        for number in range(count):
            file.write(f"{chats.randrange(1, 8_000) * MILLION + number},Subscriber {number}\n")
    return path


def environment() -> dict[str, str]:
    return {"BOTPACE_TOKEN": TOKEN, "BOTPACE_LOG": "error"}


def cost_of(*command: str | Path) -> Cost:
    started = time.monotonic()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, env=environment(), stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[1]} failed")
    return Cost(time.monotonic() - started, usage.ru_maxrss / 1000)


def verdict(what: str, figure: str, *, target: str, is_met: bool) -> bool:
    print(f"| {what} | {figure} | {target}, {'met' if is_met else 'MISSED'} |", flush=True)
    return is_met


def accept_lists(binary: Path, folder: Path) -> list[bool]:
    """With no gateway and `--detach`, one process reads, checks and stores the whole list."""
    costs = []
    for count in (MILLION // 10, MILLION):
        recipients = write_list(folder / "list.csv", count)
        command = (binary, "send", "--to", recipients, "--text", "Hello {{ name }}", "--detach")
        runs = [cost_of(*command, "--data-dir", folder / f"{count}-{run}") for run in range(RUNS)]
        seconds = statistics.median(run.seconds for run in runs)
        costs.append(Cost(seconds, max(run.megabytes for run in runs)))
    tenth, whole = costs
    peer_script = REPOSITORY / "bench" / "plain_import.py"
    peer = cost_of(sys.executable, peer_script, folder / "list.csv", folder / "peer.db")
    growth = whole.seconds / tenth.seconds
    return [
        verdict(
            "1,000,000 recipients accepted",
            f"{whole.seconds:.1f} s, {whole.megabytes:.0f} MB"
            f" (the plain script: {peer.seconds:.1f} s, {peer.megabytes:.0f} MB)",
            target="10 s and 100 MB",
            is_met=whole.seconds <= 10 and whole.megabytes <= 100,
        ),
        verdict("Ten times the list", f"{growth:.1f} times", target="12", is_met=growth <= 12),
    ]


async def deliver(binary: Path, folder: Path, count: int, *flags: str) -> tuple[Any, list[float]]:
    """Returns the job, and when the sandbox accepted each message."""
    recipients = write_list(folder / "list.csv", count)
    async with strict_sandbox(binary) as url:
        where = ("--upstream", f"telegram={url}", "--data-dir", str(folder / f"job-{count}"))
        what = ("--to", str(recipients), "--text", "Hello {{ name }}", "--json")
        command = [str(binary), "send", *what, *where, *flags]
        done = await asyncio.to_thread(
            subprocess.run, command, env=environment(), capture_output=True, check=True
        )
        arrivals = arrivals_at(url)
    chats = {arrival["keys"]["chat"] for arrival in arrivals if arrival["status"] == 200}
    if not len(arrivals) == len(chats) == count:
        raise SystemExit(f"{len(arrivals)} calls reached {len(chats)} of {count} chats")
    return json.loads(done.stdout), [arrival["at_us"] / MILLION for arrival in arrivals]


def judge_estimate(what: str, job: dict[str, Any], times: list[float]) -> bool:
    estimate, real = job["estimated_seconds"], times[-1] - times[0]
    error = estimate / real - 1
    figure = f"{estimate:.1f} s against {real:.1f} s, {error:+.1%}"
    return verdict(f"Estimate for {what}", figure, target="5%", is_met=abs(error) <= 0.05)


async def send_jobs(binary: Path, folder: Path) -> list[bool]:
    paid, paid_times = await deliver(binary, folder, 60_000, "--paid-stars", "10000")
    capped, capped_times = await deliver(binary, folder, 21_000, "--paid-stars", "1950")
    free, free_times = await deliver(binary, folder, 1_800)
    rate = (len(paid_times) - 1) / (paid_times[-1] - paid_times[0])
    figure = f"{rate:.0f} a second, {paid['stars_spent']} Stars"
    return [
        verdict("A paid job of 60,000", figure, target="950", is_met=rate >= 950),
        judge_estimate("that job", paid, paid_times),
        judge_estimate("21,000 that reach their cap", capped, capped_times),
        judge_estimate("1,800 at the free rate", free, free_times),
    ]


def judge_cost(what: str, found: Rates) -> bool:
    return verdict(
        f"What audiences cost `serve`, with {what}",
        f"{found.cost:.1%} (laps from {found.least_cost:.1%} to {found.most_cost:.1%}):"
        f" {found.kept:,.0f} calls a second against {found.without:,.0f},"
        f" with {found.stored_chats:,} chats stored",
        target="10%",
        is_met=found.stored_chats > 0 and found.cost <= 0.1,
    )


async def keep_audiences(binary: Path, folder: Path) -> list[bool]:
    members, data_dir = write_list(folder / "list.csv", MILLION), folder / "audience"
    cost_of(binary, "audience", "import", members, "--data-dir", data_dir)
    starts = [await start_job(binary, data_dir, TOKEN) for _ in range(3)]
    seconds = statistics.median(start[1] for start in starts)
    megabytes = max(start[2] for start in starts)
    is_whole = all(start[0] == MILLION for start in starts)
    return [
        verdict(
            "A job for an audience of 1,000,000 starts",
            f"{seconds:.1f} s, {megabytes:.0f} MB",
            target="10 s and 100 MB",
            is_met=is_whole and seconds <= 10 and megabytes <= 100,
        ),
        judge_cost("chats that it knows", await rates(binary, folder, are_known=True)),
        judge_cost("a new chat in every call", await rates(binary, folder, are_known=False)),
    ]


def main() -> None:
    binary = build()
    print("| What | Measured | Target |\n|---|---|---|")
    # The system's temporary directory may be in memory, where a commit costs nothing.
    with TemporaryDirectory(dir=REPOSITORY / "target") as name:
        results = accept_lists(binary, Path(name)) + asyncio.run(send_jobs(binary, Path(name)))
        results += asyncio.run(keep_audiences(binary, Path(name)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
