"""Runs the same calls through nginx, hyper alone, `guard` and `serve`, each on one core."""

import asyncio
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import free_port, running, wait_for_line

DECIDER = "guard --decide-only"
DECIDER_WITH_BODY = "the same, shown the body"
NAMES = ("nginx", "hyper alone", "guard", DECIDER, DECIDER_WITH_BODY, "serve")
# How calls.lua writes the calls for each.
FORMS = {DECIDER: "described", DECIDER_WITH_BODY: "described-with-body"}
SECONDS = 8
# The words that go before a proxy's own command.
Launcher = tuple[str, ...]
PROXY_CORE, OTHER_CORE = ("taskset", "-c", "0"), ("taskset", "-c", "1")
PORTS = ("--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")

API = """
server {
    listen 127.0.0.1:%(port)s;
    default_type application/json;
    return 200 '{"ok":true,"result":{"message_id":1}}';
}
"""

LIMITER = """
limit_req_zone $token zone=token:32m rate=30r/s;
limit_req_zone $uri zone=method:32m rate=30r/s;
upstream api { server 127.0.0.1:%(api)s; keepalive 64; keepalive_requests 100000000; }
server {
    listen 127.0.0.1:%(port)s;
    location ~ ^/bot(?<token>[^/]+)/ {
        limit_req zone=token burst=30 nodelay;
        limit_req zone=method burst=30 nodelay;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_pass http://api;
    }
}
"""


@dataclass(frozen=True)
class Proxy:
    url: str
    pid: int
    form: str | None = None
    """How it is told of each call, if it only decides."""


@dataclass(frozen=True)
class Lap:
    calls: int
    rate: float
    p99_ms: float


@asynccontextmanager
async def nginx(launcher: Launcher, server: str, **values: str) -> AsyncIterator[Proxy]:
    port = free_port()
    with TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config.write_text(
            "daemon off; master_process off; pid pid; events { worker_connections 1024; }"
            "http { access_log off; keepalive_requests 100000000;"
            + "".join(f"{name}_temp_path {name};" for name in paths)
            + server % {"port": port, **values}
            + "}"
        )
        command = ("nginx", "-p", folder, "-c", str(config), "-e", "stderr")
        async with running(*launcher, *command) as process:
            await asyncio.sleep(2)
            yield Proxy(f"http://127.0.0.1:{port}", process.pid)


@asynccontextmanager
async def botpace(
    binary: Path, command: str, api: str, launcher: Launcher = PROXY_CORE
) -> AsyncIterator[Proxy]:
    flags = {
        "guard": ("--profile", "telegram", "--upstream", api),
        DECIDER: ("--profile", "telegram"),
        "serve": ("--upstream", f"telegram={api}"),
    }[command]
    with TemporaryDirectory() as data_dir:
        arguments = (*command.split(), *flags, *PORTS, "--data-dir", data_dir)
        async with running(*launcher, binary, *arguments) as process:
            name = "gateway" if command == "serve" else "guard"
            yield Proxy(await wait_for_line(process, f"{name} listening on"), process.pid)


@asynccontextmanager
async def relay(binary: Path, api: str, launcher: Launcher) -> AsyncIterator[Proxy]:
    example = binary.parent / "examples" / "relay"
    async with running(*launcher, example, api.removeprefix("http://")) as process:
        yield Proxy(await wait_for_line(process, "relay listening on"), process.pid)


def load(proxy: Proxy, seconds: int, *arguments: str) -> Lap:
    script = Path(__file__).with_name("calls.lua")
    wrk = (
        *OTHER_CORE,
        "wrk",
        "-t1",
        "-c64",
        f"-d{seconds}",
        "-s",
        str(script),
        proxy.url,
        *arguments,
        *(("40000", "5", proxy.form) if proxy.form else ()),
    )
    report = subprocess.run(wrk, capture_output=True, text=True, check=True).stdout
    calls, micros, p99, failed = map(float, report.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} of {calls:.0f} calls failed")
    return Lap(int(calls), calls / micros * 1e6, p99 / 1e3)


@asynccontextmanager
async def warmed_up(
    binary: Path, name: str, launcher: Launcher, seconds: int
) -> AsyncIterator[Proxy]:
    async with nginx(OTHER_CORE, API) as api:
        if name == "nginx":
            started = nginx(launcher, LIMITER, api=api.url.rsplit(":", 1)[1])
        elif name == "hyper alone":
            started = relay(binary, api.url, launcher)
        else:
            started = botpace(binary, DECIDER if name in FORMS else name, api.url, launcher)
        async with started as listening:
            proxy = replace(listening, form=FORMS.get(name))
            await asyncio.to_thread(load, proxy, seconds)
            # The next run starts with the same chats, whose windows must have passed.
            await asyncio.sleep(1.1)
            yield proxy


async def lap(binary: Path, name: str) -> Lap:
    async with warmed_up(binary, name, PROXY_CORE, 2) as proxy:
        return await asyncio.to_thread(load, proxy, SECONDS)
