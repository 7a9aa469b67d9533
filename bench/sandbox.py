"""Runs `botpace sandbox` in place of a platform, and reads its record of arrivals."""

import json
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from processes import running, wait_for_line

NETWORK = ["--latency", "20ms", "--jitter", "5ms"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@asynccontextmanager
async def strict_sandbox(binary: Path) -> AsyncIterator[str]:
    """Yields its URL."""
    async with running(binary, "sandbox", "--strict", "--listen", "127.0.0.1:0", *NETWORK) as it:
        yield await wait_for_line(it, "sandbox listening on")


def arrivals_at(sandbox: str) -> list[dict[str, Any]]:
    with DIRECT.open(f"{sandbox}/_sandbox/arrivals") as response:
        return list(json.load(response)["arrivals"])
