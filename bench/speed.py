"""Measures speed and memory beside nginx and governor, and fails if botpace misses a target."""

import asyncio
import statistics
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from gateway import build
from instructions import cost_of_call
from outbox import verdict
from processes import total
from proxies import DECIDER, NAMES, Lap, botpace, lap
from release import RELEASE, released_engine
from replay import replays
from shared import output

ROUNDS = 3
IDLE_SECONDS = 10
MILLION = 1_000_000


@dataclass(frozen=True)
class Target:
    rate: float
    """The least share of nginx's rate."""
    p99: float
    """The largest multiple of nginx's p99."""
    allocations: int
    """The most allocations for a call, beyond those of hyper alone."""


TARGETS = {"guard": Target(1.0, 1.5, 10), "serve": Target(0.8, 2.0, 15)}


def medians(*runs: tuple[Path, str, int]) -> list[float]:
    """The runs take turns, so that a slow spell of the machine touches them all."""
    rounds = [[float(output(it, what, str(n))) for it, what, n in runs] for _ in range(ROUNDS)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


async def proxy(binary: Path) -> list[bool]:
    laps: dict[str, list[Lap]] = {name: [] for name in NAMES}
    for name in NAMES * ROUNDS:
        laps[name].append(await lap(binary, name))
    typical = {name: sorted(it, key=lambda one: one.rate)[ROUNDS // 2] for name, it in laps.items()}
    peer, results = typical.pop("nginx"), []
    print(f"| nginx | {peer.rate:,.0f} a second, p99 {peer.p99_ms:.1f} ms | |")
    for name, own in typical.items():
        rate, p99 = own.rate / peer.rate, own.p99_ms / peer.p99_ms
        figure = f"{own.rate:,.0f} a second ({rate:.2f}), p99 {own.p99_ms:.1f} ms ({p99:.1f})"
        if target := TARGETS.get(name):
            is_met = rate >= target.rate and p99 <= target.p99
            words = f"{target.rate} and {target.p99}"
            results.append(verdict(name, figure, target=words, is_met=is_met))
        elif name == DECIDER:
            times = own.rate / typical["guard"].rate
            figure += f", {times:.2f} times the guard"
            results.append(verdict(name, figure, target="1.5", is_met=times >= 1.5))
        else:
            print(f"| {name} | {figure} | |")
    return results


async def costs(binary: Path) -> list[bool]:
    measured = {name: await cost_of_call(binary, name) for name in NAMES}
    results = []
    for name, cost in measured.items():
        what = f"A call through {name}"
        figure = f"{cost.instructions:,.0f} instructions, {cost.allocations:.1f} allocations"
        if target := TARGETS.get(name):
            more = cost.allocations - measured["hyper alone"].allocations
            figure += f", {more:.1f} more than hyper alone"
            is_met = more <= target.allocations
            results.append(verdict(what, figure, target=str(target.allocations), is_met=is_met))
        else:
            print(f"| {what} | {figure} | |")
    return results


def decide(engine: Path, released: Path) -> list[bool]:
    results = []
    for keys, kind in product((10_000, MILLION), ("windows", "buckets")):
        runs = (engine, "governor", keys), (released, kind, keys), (engine, kind, keys)
        peer, before, took = medians(*runs)
        what = f"A decision over three {kind}, {keys:,} keys"
        figure = f"{took:.0f} ns, {took / peer:.1f} of governor's {peer:.0f}"
        target = f"{before:.0f} ns, as {RELEASE}"
        results.append(verdict(what, figure, target=target, is_met=took <= before))
    return results


def scale(engine: Path) -> list[bool]:
    private, group = medians((engine, "private", MILLION), (engine, "group", MILLION // 5))
    few, many = medians((engine, "scheduler", 1_000), (engine, "scheduler", MILLION))
    one, two = medians((engine, "threads", 1), (engine, "threads", 2))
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
    released = released_engine()
    binary = build("--bins", "--example", "engine", "--example", "relay")
    engine = binary.parent / "examples" / "engine"
    print("| What | Measured | Target |\n|---|---|---|")
    results = [*asyncio.run(proxy(binary)), *asyncio.run(costs(binary))]
    results += [*decide(engine, released), *scale(engine)]
    results += [*asyncio.run(rest(binary)), *replays(binary)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
