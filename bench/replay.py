"""Times `botpace replay` beside a plain recount, which also checks what it reports."""

import json
import random
import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from outbox import verdict

MILLION = 1_000_000
START = 1_798_707_600
CALLS_A_SECOND = 500
COUNT, WINDOW_MS = 100, 60_000
PATH = "/api/v1/boards/7/notes?page=2"
AGENT = "python-httpx/0.28.1"

# From a token, an address and the time of arrival in milliseconds, to a line.
# Each call takes 20 ms.
Format = Callable[[str, str, int], str]


def nginx(token: str, address: str, at: int) -> str:
    local = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + at // 1000))
    return (
        f'{address} - - [{local}] "GET {PATH} HTTP/1.1" 200 512 "-" "{AGENT}" '
        f'msec={START + (at + 20) / 1000:.3f} request_time=0.020 authorization="Bearer {token}"'
    )


def caddy(token: str, address: str, at: int) -> str:
    headers = {"User-Agent": [AGENT], "Accept": ["*/*"], "Authorization": [f"Bearer {token}"]}
    request = {"remote_ip": address, "remote_port": "40000", "client_ip": address}
    request |= {"proto": "HTTP/1.1", "method": "GET", "host": "api.example", "uri": PATH}
    line = {
        "level": "info",
        "ts": START + (at + 20) / 1000,
        "logger": "http.log.access",
        "msg": "handled request",
        "request": {**request, "headers": headers},
        "bytes_read": 0,
        "user_id": "",
        "duration": 0.02,
        "size": 512,
        "status": 200,
        "resp_headers": {"Server": ["Caddy"], "Content-Type": ["application/json"]},
    }
    return json.dumps(line, separators=(",", ":"))


def traefik(token: str, address: str, at: int) -> str:
    started = datetime.fromtimestamp(START + at / 1000, UTC).isoformat()
    numbers = ("DownstreamContentSize", "OriginContentSize", "OriginDuration", "Overhead")
    counts = ("RequestContentSize", "RequestCount", "RetryAttempts")
    texts = ("ClientPort", "RequestAddr", "RequestHost", "RequestPort", "RequestProtocol")
    more = ("RequestScheme", "RouterName", "ServiceAddr", "ServiceName", "ServiceURL", "level")
    line = {
        **dict.fromkeys(numbers + counts, 512),
        **dict.fromkeys(texts + more, "api.example"),
        **dict.fromkeys(("StartLocal", "StartUTC", "time"), started),
        **dict.fromkeys(("DownstreamStatus", "OriginStatus"), 200),
        "ClientAddr": f"{address}:40000",
        "ClientHost": address,
        "ClientUsername": "-",
        "Duration": 20_000_000,
        "RequestMethod": "GET",
        "RequestPath": PATH,
        "request_Authorization": f"Bearer {token}",
    }
    return json.dumps(line, separators=(",", ":"))


def write_log(path: Path, line: Format, lines: int, callers: int) -> None:
    """A fifth of the calls come from 20 callers, which cross the limit."""
    choose = random.Random(7)
    with path.open("w") as log:
        for number in range(lines):
            caller = choose.randrange(20 if choose.random() < 0.2 else callers)
            address = f"10.{caller >> 16}.{caller >> 8 & 255}.{caller & 255}"
            # No two calls are just a window apart, where rounding would decide.
            at = number * 1_000 // CALLS_A_SECOND // 7 * 7
            log.write(line(f"token-{caller}", address, at) + "\n")


def recount(path: Path) -> int:
    """The refusals in a log of nginx."""
    passed: defaultdict[str, deque[int]] = defaultdict(deque)
    refused = 0
    with path.open() as log:
        for line in log:
            ended = line.split(" msec=")[1].split(" ", 1)[0]
            now, window = int(ended.replace(".", "")), passed[line.rsplit("Bearer ", 1)[1]]
            while window and window[0] <= now - WINDOW_MS:
                window.popleft()
            if len(window) < COUNT:
                window.append(now)
            else:
                refused += 1
    return refused


def replay(binary: Path, log: Path) -> tuple[int, float, float]:
    """The refusals, the seconds taken and the peak of memory in MB."""
    command = (binary, "replay", "--limit", f"{COUNT}/{WINDOW_MS}ms", "--json", log)
    timed = ("/usr/bin/time", "--format", "%e %M", *command)
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    seconds, kibibytes = map(float, done.stderr.split())
    return json.loads(done.stdout)["refused"], seconds, kibibytes * 1024 / MILLION


def replays(binary: Path) -> list[bool]:
    results = []
    with TemporaryDirectory() as folder:
        log = Path(folder, "access.log")
        write_log(log, nginx, MILLION, 10_000)
        started = time.monotonic()
        expected = recount(log)
        print(f"| A plain recount in Python | {time.monotonic() - started:.1f} s | |")
        peaks = []
        for line in (nginx, caddy, traefik):
            write_log(log, line, MILLION, 10_000)
            refused, seconds, peak = replay(binary, log)
            peaks.append(peak)
            what = f"A replay of a million lines of {line.__name__}"
            figure = f"{seconds:.1f} s, {peak:.0f} MB, {refused:,} refused"
            is_met = seconds <= 10 and refused == expected
            results.append(verdict(what, figure, target=f"10 s, {expected:,}", is_met=is_met))
        write_log(log, nginx, 4 * MILLION, 10_000)
        peak = replay(binary, log)[2]
        figure, is_met = f"{peak:.0f} MB, {peak / peaks[0]:.2f} times", peak <= 1.1 * peaks[0]
        results.append(verdict("Four times the lines", figure, target="1.1", is_met=is_met))
        write_log(log, nginx, MILLION, MILLION)
        print(f"| A million lines from 550,000 callers | {replay(binary, log)[2]:.0f} MB | |")
    return results
