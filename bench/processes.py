"""Child processes that never outlive their run."""

import asyncio
import os
import socket
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent

START_SECONDS = 60
STOP_SECONDS = 10


class StartError(Exception):
    pass


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@asynccontextmanager
async def running(*command: str | Path) -> AsyncIterator[Process]:
    # A proxy set in the caller's shell has no place between two loopback ports.
    environment = {
        name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
    }
    # The gateway's log would land in the middle of the tables.
    environment.setdefault("BOTPACE_LOG", "error")
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, env=environment
    )
    try:
        yield process
    finally:
        await stop(process)


async def stop(process: Process) -> None:
    if process.returncode is not None:
        return
    process.terminate()
    try:
        await asyncio.wait_for(process.wait(), STOP_SECONDS)
    except TimeoutError:
        process.kill()
        await process.wait()


async def wait_for_line(process: Process, prefix: str) -> str:
    """Waits until the process prints a line that starts with `prefix`, and returns the rest."""
    assert process.stdout is not None
    try:
        async with asyncio.timeout(START_SECONDS):
            async for line in process.stdout:
                if (text := line.decode()).startswith(prefix):
                    return text.removeprefix(prefix).strip()
    except TimeoutError:
        raise StartError(f"no {prefix!r} line within {START_SECONDS} s") from None
    raise StartError(f"a process exited before it printed {prefix!r}")


def total(pid: int, pattern: str, field: str) -> int:
    texts = (status.read_text() for status in Path(f"/proc/{pid}").glob(pattern))
    return sum(int(text.split(f"\n{field}:")[1].split()[0]) for text in texts)
