"""The contenders' sender programs, and how they are driven.

A sender takes BASE_URL and TOKEN as arguments and prints `ready` once it has loaded. It then reads
a JSON array of `[chat_id, text]` pairs from standard input, which is its signal to start. It offers
them all at once, in that order, names any failures on standard error, and exits when done.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import REPOSITORY, running, wait_for_line
from scenarios import Message, Scenario
from server import TOKEN

BOTPACE = "botpace"

SENDERS: dict[str, list[str | Path]] = {
    BOTPACE: [sys.executable, REPOSITORY / "bench/plain_sender.py"],
    "ptb": [sys.executable, REPOSITORY / "clients/python/race_ptb.py"],
    "grammy": ["node", REPOSITORY / "clients/node/race-grammy.js"],
    "teloxide": [REPOSITORY / "target/clients/teloxide/debug/teloxide-client", "race"],
}

GIVE_UP_SECONDS = 180


def commands(
    contender: str, base_url: str, server_url: str, scenario: Scenario
) -> list[list[str | Path]]:
    users = str(scenario.users)
    match scenario.replier:
        case "aiogram":
            return [
                [
                    sys.executable,
                    REPOSITORY / "clients/python/race_aiogram.py",
                    base_url,
                    TOKEN,
                    users,
                ]
            ]
        case "lanes":
            replier = REPOSITORY / "bench/plain_replier.py"
            return [
                [*SENDERS[contender], f"{base_url}/bulk", TOKEN],
                [sys.executable, replier, f"{base_url}/reply", TOKEN, server_url, users],
            ]
        case None:
            return [[*SENDERS[contender], base_url, TOKEN]] * scenario.processes


async def send_all(contender: str, base_url: str, server_url: str, scenario: Scenario) -> None:
    """Deals the scenario's messages out to its sender processes and waits for them to finish."""
    programs = commands(contender, base_url, server_url, scenario)
    messages, count = scenario.messages, scenario.processes
    shares = [
        encode(messages[index::count] if index < count else []) for index in range(len(programs))
    ]

    async with AsyncExitStack() as stack:
        senders = [await stack.enter_async_context(running(*program)) for program in programs]
        for sender in senders:
            await wait_for_line(sender, "ready")

        runs = (sender.communicate(share) for sender, share in zip(senders, shares, strict=True))
        try:
            await asyncio.wait_for(asyncio.gather(*runs), GIVE_UP_SECONDS)
        except TimeoutError:
            print(f"{contender}: stopped after {GIVE_UP_SECONDS} s", file=sys.stderr)


async def send_as_job(binary: Path, server_url: str, scenario: Scenario) -> None:
    """`botpace send` with no gateway running, which delivers the job itself."""
    recipients = "".join(f"{message.chat_id}\n" for message in scenario.messages)
    with TemporaryDirectory(prefix="botpace-race-") as data_dir:
        async with running(
            *("env", f"BOTPACE_TOKEN={TOKEN}", binary, "send", "--to", "-", "--text", "0"),
            *("--upstream", f"telegram={server_url}", "--data-dir", data_dir),
        ) as process:
            await asyncio.wait_for(process.communicate(recipients.encode()), GIVE_UP_SECONDS)


def encode(messages: list[Message]) -> bytes:
    return json.dumps([[message.chat_id, str(message.number)] for message in messages]).encode()
