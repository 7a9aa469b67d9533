"""Counts the instructions and allocations of a call under callgrind. Unlike times, they repeat."""

import asyncio
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from proxies import PROXY_CORE, load, warmed_up

WARM_UP_SECONDS = 8
SECONDS = 6
# Only the calls' own thread is counted. Those that write to disk work by the clock, and under
# callgrind far fewer calls would share their cost.
CALLGRIND = (
    "valgrind",
    "--quiet",
    "--tool=callgrind",
    "--instr-atstart=no",
    "--separate-threads=yes",
)
ALLOCATIONS = re.compile(
    r"^cfn=(?:malloc|calloc|realloc|posix_memalign|memalign|aligned_alloc)\ncalls=(\d+)", re.M
)


@dataclass(frozen=True)
class Cost:
    instructions: float
    allocations: float


async def cost_of_call(binary: Path, name: str) -> Cost:
    with TemporaryDirectory() as folder:
        output = Path(folder, "profile")
        options = ("--compress-strings=no", f"--callgrind-out-file={output}")
        launcher = (*PROXY_CORE, *CALLGRIND, *options)
        async with warmed_up(binary, name, launcher, WARM_UP_SECONDS) as proxy:
            control(proxy.pid, "--instr=on")
            calls = (await asyncio.to_thread(load, proxy, SECONDS)).calls
            control(proxy.pid, "--instr=off")
            # A proxy that is slow to stop is killed, and would write no profile.
            control(proxy.pid, "--dump")
        profile = Path(f"{output}.1-01").read_text()
    instructions = int(profile.rsplit("totals:", 1)[1])
    return Cost(instructions / calls, sum(map(int, ALLOCATIONS.findall(profile))) / calls)


def control(pid: int, command: str) -> None:
    subprocess.run(["callgrind_control", command, str(pid)], capture_output=True, check=True)
