"""Telegram's published limits, enforced strictly or leniently."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Rate:
    messages: int
    seconds: float
    burst: int
    """The size of the lenient server's bucket."""

    @property
    def per_second(self) -> float:
        return self.messages / self.seconds


CHAT_RATE = Rate(messages=1, seconds=1, burst=3)
GROUP_RATE = Rate(messages=20, seconds=60, burst=20)
OVERALL_RATE = Rate(messages=30, seconds=1, burst=30)


class Limit(Protocol):
    def opens_at(self) -> float:
        """The earliest time at which one more message fits."""

    def spend(self, now: float) -> None: ...


class SlidingWindow:
    def __init__(self, rate: Rate) -> None:
        self._seconds = rate.seconds
        self._latest = deque([-math.inf] * rate.messages, maxlen=rate.messages)

    def opens_at(self) -> float:
        return self._latest[0] + self._seconds

    def spend(self, now: float) -> None:
        self._latest.append(now)


class TokenBucket:
    """Starts full. Its whole state is the time at which it will be full again."""

    def __init__(self, rate: Rate) -> None:
        self._burst = rate.burst
        self._seconds_per_token = 1 / rate.per_second
        self._full_at = -math.inf

    def opens_at(self) -> float:
        return self._full_at - (self._burst - 1) * self._seconds_per_token

    def spend(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + self._seconds_per_token


LimitKind = Callable[[Rate], Limit]

SERVER_KINDS: dict[str, LimitKind] = {"strict": SlidingWindow, "lenient": TokenBucket}


class FloodControl:
    """Judges one bot's messages, which must be presented in order of arrival."""

    def __init__(self, kind: LimitKind, group_freeze_seconds: int, overall: int) -> None:
        self._overall = kind(Rate(messages=overall, seconds=OVERALL_RATE.seconds, burst=overall))
        self._chats: defaultdict[int, Limit] = defaultdict(lambda: kind(CHAT_RATE))
        self._groups: defaultdict[int, Limit] = defaultdict(lambda: kind(GROUP_RATE))
        self._group_freeze_seconds = group_freeze_seconds
        self._first_seen: dict[int, float] = {}

    def judge(self, chat_id: int, now: float) -> int | None:
        """Accepts a message, or returns its `retry_after`. A refusal spends nothing."""
        limits = [self._overall, self._chats[chat_id]]
        wait = 0.0
        if chat_id < 0:
            limits.append(self._groups[chat_id])
            wait = self._freeze_left(chat_id, now)

        wait = max(wait, *(limit.opens_at() - now for limit in limits))
        if wait > 0:
            return math.ceil(wait)
        for limit in limits:
            limit.spend(now)
        return None

    def _freeze_left(self, group_id: int, now: float) -> float:
        """A group's freeze starts with the first message to it."""
        return self._group_freeze_seconds - (now - self._first_seen.setdefault(group_id, now))
