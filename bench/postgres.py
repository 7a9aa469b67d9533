"""A PostgreSQL server of the benchmark's own, which can be made to hang."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import free_port

# PostgreSQL does not run as root.
NOBODY = 65_534


@dataclass(frozen=True)
class Postgres:
    url: str
    pid: int

    @contextmanager
    def hanging(self) -> Iterator[None]:
        """Stops the server and each of its connections' processes, and then lets them go on."""
        os.kill(self.pid, signal.SIGSTOP)
        listed = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        children = [int(child) for child in listed.split()]
        for child in children:
            os.kill(child, signal.SIGSTOP)
        try:
            yield
        finally:
            for process in [*children, self.pid]:
                os.kill(process, signal.SIGCONT)


@contextmanager
def postgres() -> Iterator[Postgres]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = NOBODY if os.getuid() == 0 else os.getuid()
    port = free_port()
    with TemporaryDirectory() as folder:
        os.chown(folder, user, -1)

        def run(program: str, *flags: str) -> None:
            command = [str(programs / program), "-D", "data", *flags]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "botpace", "-A", "trust", "-E", "UTF8", "--no-locale")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            pid = int(Path(folder, "data/postmaster.pid").read_text().split()[0])
            yield Postgres(f"postgres://botpace@127.0.0.1:{port}/postgres?sslmode=disable", pid)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
