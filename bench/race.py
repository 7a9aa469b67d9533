"""Races botpace against the limiters of three Telegram libraries.

Exits with status 1 if a message is lost or duplicated, or if botpace misses a target.
"""

import argparse
import asyncio
import gc
import sys
from contextlib import AsyncExitStack
from itertools import product
from pathlib import Path
from subprocess import CalledProcessError

import gateway
import table
from limits import SERVER_KINDS, FloodControl
from processes import StartError
from scenarios import SCENARIOS, Scenario
from senders import BOTPACE, SENDERS, send_all, send_as_job
from server import Server
from users import Users
from verdict import Verdict, score


class Options(argparse.Namespace):
    scenarios: list[str]
    contenders: list[str]
    servers: list[str]
    botpace: Path | None
    seed: int


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="scripts/race", description=__doc__)
    for flag, names in [
        ("--scenarios", list(SCENARIOS)),
        ("--contenders", list(SENDERS)),
        ("--servers", list(SERVER_KINDS)),
    ]:
        described = f"any of {', '.join(names)} (default: all)"
        parser.add_argument(
            flag, nargs="+", choices=names, default=names, metavar="NAME", help=described
        )
    parser.add_argument(
        "--botpace", type=Path, metavar="PATH", help="race this binary instead of building one"
    )
    parser.add_argument("--seed", type=int, default=1, help="seeds the jitter (default: 1)")
    return parser.parse_args(namespace=Options())


async def run_contender(
    server_kind: str, scenario: Scenario, contender: str, options: Options
) -> Verdict:
    flood_control = FloodControl(
        SERVER_KINDS[server_kind], scenario.group_freeze_seconds, scenario.true_overall
    )
    users = Users(scenario.users)
    server = Server(flood_control, users, scenario, options.seed)
    async with AsyncExitStack() as stack:
        base_url = server_url = await stack.enter_async_context(server.listen())
        if contender != BOTPACE:
            await send_all(contender, base_url, server_url, scenario)
        elif scenario.is_job:
            assert options.botpace is not None
            await send_as_job(options.botpace.absolute(), server_url, scenario)
        else:
            assert options.botpace is not None
            binary = options.botpace.absolute()
            base_url = await stack.enter_async_context(gateway.serve(binary, base_url))
            await send_all(contender, base_url, server_url, scenario)
    return score(scenario, server.arrivals, users.wrote_at)


def run_race(options: Options) -> bool:
    """Runs one contender at a time, so that none disturbs another. Returns whether all passed."""
    if BOTPACE in options.contenders and options.botpace is None:
        options.botpace = gateway.build()

    # A collection during a run would stall the server and pass for network jitter.
    gc.disable()
    passed = True
    for server_kind in options.servers:
        table.print_heading(server_kind)
        for name, contender in product(options.scenarios, options.contenders):
            if SCENARIOS[name].replier and contender != BOTPACE:
                continue
            if SCENARIOS[name].work and server_kind != "strict":
                continue
            gc.collect()
            verdict = asyncio.run(run_contender(server_kind, SCENARIOS[name], contender, options))
            has_target = contender == BOTPACE and server_kind == "strict"
            table.print_row(contender, verdict, has_target=has_target)
            passed &= verdict.meets_target if has_target else verdict.delivered_once
    return passed


if __name__ == "__main__":
    try:
        sys.exit(0 if run_race(parse_options()) else 1)
    except (CalledProcessError, OSError, StartError) as error:
        sys.exit(f"race: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
