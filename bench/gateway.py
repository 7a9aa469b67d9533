"""Builds and runs botpace as it is packaged: the `dist` build, with no config."""

import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import REPOSITORY, running, wait_for_line


def build(*targets: str) -> Path:
    target = REPOSITORY / "target"
    what = ("-p", "botpace", *targets)
    subprocess.run(
        ["cargo", "build", "--profile", "dist", "--locked", *what, "--target-dir", target],
        cwd=REPOSITORY,
        check=True,
    )
    return target / "dist" / "botpace"


@asynccontextmanager
async def serve(binary: Path, upstream_url: str, *flags: str) -> AsyncIterator[str]:
    """Runs a gateway that remembers nothing of earlier runs, and yields its base URL."""
    with TemporaryDirectory(prefix="botpace-race-") as data_dir:
        async with running(
            binary,
            "serve",
            *("--listen", "127.0.0.1:0"),
            *("--admin-listen", "127.0.0.1:0"),
            *("--upstream", f"telegram={upstream_url}"),
            *("--data-dir", data_dir),
            *flags,
        ) as process:
            yield await wait_for_line(process, "gateway listening on")
