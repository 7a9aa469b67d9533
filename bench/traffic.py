"""The soak's callers. Each kind makes one call, and gives its status."""

import itertools
import json
import random
import socket
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from sandbox import DIRECT

NO_ANSWER = 0
NEW_CHATS = itertools.count(1_000_000)


def call(url: str, body: object = None, content_type: str = "application/json") -> int:
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": content_type})
    try:
        with DIRECT.open(request, timeout=60) as response:
            response.read()
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return NO_ANSWER


@dataclass(frozen=True)
class Traffic:
    gateway: str
    admin: str

    def send(self, options: str, bot: int, chat: int) -> int:
        url = f"{self.gateway}{options}/bot{bot}:real/sendMessage"
        return call(url, {"chat_id": chat, "text": f"Number {random.random()}"})

    def replies(self) -> int:
        return self.send("/reply", random.randrange(1, 50), next(NEW_CHATS))

    def groups(self) -> int:
        return self.send("/wait-2s", 50, -random.randrange(1, 10))

    def queued(self) -> int:
        return self.send("/queue/ttl-30s", 51, next(NEW_CHATS))

    def uploads(self) -> int:
        head = b'--x\r\nContent-Disposition: form-data; name="document"; filename="a"\r\n\r\n'
        url = f"{self.gateway}/bot52:real/sendDocument?chat_id={next(NEW_CHATS)}"
        body = head + random.randbytes(1_000_000) + b"\r\n--x--\r\n"
        return call(url, body, "multipart/form-data; boundary=x")

    def jobs(self) -> int:
        chats = list(itertools.islice(NEW_CHATS, 200))
        order = {"token": "1:real", "text": "Hello {{ chat_id }}", "recipients": chats}
        return call(f"{self.admin}/v1/jobs", order)

    def garbage(self) -> int:
        return call(f"{self.gateway}/wait-1s/bot53:real/sendMessage", b'{"a":[' * 1000)

    def hang_ups(self) -> int:
        address = urlsplit(self.gateway)
        with socket.create_connection((address.hostname, address.port or 80)) as connection:
            connection.sendall(b"GET /bot54:real/sendMessage?chat_id=1&text=a HTTP/1.1\r\n\r\n")
            time.sleep(0.05)
        return NO_ANSWER

    def scrapes(self) -> int:
        return call(f"{self.admin}/metrics")

    def callers(self) -> list[tuple[Callable[[], int], float]]:
        """Each caller, and the seconds that it rests between calls."""
        return [
            *[(self.replies, 0.05)] * 8,
            *[(self.groups, 0.2)] * 4,
            (self.queued, 0.1),
            (self.uploads, 0.5),
            (self.jobs, 15),
            (self.garbage, 0.2),
            (self.hang_ups, 0.05),
            (self.scrapes, 5),
        ]


def repeat(caller: Callable[[], int], rest: float, until: float) -> Counter[int]:
    statuses: Counter[int] = Counter()
    while time.monotonic() < until:
        statuses[caller()] += 1
        time.sleep(rest)
    return statuses
