"""Measures speed and memory beside nginx and governor, and fails if botpace misses a target."""

import asyncio
import statistics
import sys
from pathlib import Path

from gateway import build
from outbox import verdict
from proxies import Lap, botpace, lap
from shared import output

ROUNDS = 3
IDLE_SECONDS = 10
MILLION = 1_000_000


def medians(binary: Path, *runs: tuple[str, int]) -> list[float]:
    """The runs take turns, so that a slow spell of the machine touches them all."""
    engine = binary.parent / "examples" / "engine"
    rounds = [[float(output(engine, what, str(n))) for what, n in runs] for _ in range(ROUNDS)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


async def proxy(binary: Path) -> list[bool]:
    laps: dict[str, list[Lap]] = {"nginx": [], "hyper alone": [], "guard": [], "serve": []}
    for name in list(laps) * ROUNDS:
        laps[name].append(await lap(binary, name))
    typical = {name: sorted(it, key=lambda one: one.rate)[ROUNDS // 2] for name, it in laps.items()}
    peer, results = typical.pop("nginx"), []
    print(f"| nginx | {peer.rate:,.0f} a second, p99 {peer.p99_ms:.1f} ms | |")
    for name, own in typical.items():
        rate, p99 = own.rate / peer.rate, own.p99_ms / peer.p99_ms
        figure = f"{own.rate:,.0f} a second ({rate:.2f}), p99 {own.p99_ms:.1f} ms ({p99:.1f})"
        if name == "hyper alone":
            print(f"| {name} | {figure} | |")
        else:
            is_met = rate >= 1 and p99 <= 1.5
            results.append(verdict(name, figure, target="1.0 and 1.5", is_met=is_met))
    return results


def decide(binary: Path) -> list[bool]:
    results = []
    for keys, most in ((10_000, 2), (MILLION, 1)):
        kinds = ("windows", "buckets")
        peer, *own = medians(binary, *((what, keys) for what in ("governor", *kinds)))
        for kind, took in zip(kinds, own, strict=True):
            what = f"A decision over three {kind}, {keys:,} keys"
            figure = f"{took:.0f} ns, {took / peer:.1f} of governor's {peer:.0f}"
            results.append(verdict(what, figure, target=str(most), is_met=took <= peer * most))
    return results


def scale(binary: Path) -> list[bool]:
    private, group = medians(binary, ("private", MILLION), ("group", MILLION // 5))
    few, many = medians(binary, ("scheduler", 1_000), ("scheduler", MILLION))
    one, two = medians(binary, ("threads", 1), ("threads", 2))
    return [
        verdict("A private chat", f"{private:.0f} bytes", target="150", is_met=private <= 150),
        verdict("A full group", f"{group:.0f} bytes", target="400", is_met=group <= 400),
        verdict(
            "A call behind 1,000 and 1,000,000 chats",
            f"{few:.0f} and {many:.0f} ns, {many / few:.1f} times",
            target="2",
            is_met=many <= 2 * few,
        ),
        verdict(
            "One and two threads",
            f"{one:,.0f} and {two:,.0f} calls a second, {two / one:.1f} times",
            target="more",
            is_met=two > one,
        ),
    ]


def total(pid: int, pattern: str, field: str) -> int:
    texts = (status.read_text() for status in Path(f"/proc/{pid}").glob(pattern))
    return sum(int(text.split(f"\n{field}:")[1].split()[0]) for text in texts)


async def rest(binary: Path) -> list[bool]:
    async with botpace(binary, "serve", "http://127.0.0.1:9") as gateway:
        await asyncio.sleep(IDLE_SECONDS + 2)
        before = total(gateway.pid, "task/*/status", "voluntary_ctxt_switches")
        await asyncio.sleep(IDLE_SECONDS)
        woken = total(gateway.pid, "task/*/status", "voluntary_ctxt_switches") - before
        size = total(gateway.pid, "status", "VmRSS") * 1024 / MILLION
    return [
        verdict("A gateway at rest", f"{size:.1f} MB", target="30", is_met=size < 30),
        verdict(f"Its wake-ups in {IDLE_SECONDS} s", str(woken), target="0", is_met=woken == 0),
    ]


def main() -> None:
    binary = build("--bins", "--example", "engine", "--example", "relay")
    print("| What | Measured | Target |\n|---|---|---|")
    results = [*asyncio.run(proxy(binary)), *decide(binary), *scale(binary)]
    results += asyncio.run(rest(binary))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
