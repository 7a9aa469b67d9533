"""What is sent in each race, over which network, and what botpace must reach."""

from dataclasses import dataclass
from typing import Literal

from limits import CHAT_RATE, OVERALL_RATE

GROUP_ID = -1001234567890

FIRST_USER_ID = 1_000_001
FIRST_USER_WRITES_AFTER_SECONDS = 0.5
SECONDS_BETWEEN_USERS = 0.87
"""Not a whole second, so that replies meet the window at every point of its cycle."""
LONGEST_REPLY_SECONDS = 0.25


@dataclass(frozen=True)
class Message:
    chat_id: int
    number: int
    """Its place among the messages to its chat, and also its text."""


@dataclass(frozen=True)
class Latency:
    """A one-way delay: a fixed part plus exponential jitter."""

    base_seconds: float
    mean_jitter_seconds: float


NEAR = Latency(base_seconds=0.020, mean_jitter_seconds=0.005)
FAR = Latency(base_seconds=0.100, mean_jitter_seconds=0.030)


@dataclass(frozen=True)
class Work:
    """The time that the server spends on a call, which is log-normal."""

    median_seconds: float
    comes_before_counting: bool = False
    sigma: float = 0.5


@dataclass(frozen=True)
class Scenario:
    title: str
    chats: int
    target_share: float
    """The least share of the limit that botpace must reach on the strict server."""
    messages_per_chat: int = 1
    processes: int = 1
    latency: Latency = NEAR
    work: Work | None = None
    """A scenario with work runs on the strict server only."""
    is_job: bool = False
    """Whether botpace sends it from its outbox. The libraries send it as usual."""
    group_freeze_seconds: int = 0
    """If set, one message to a group is offered first, and the server freezes that group."""
    users: int = 0
    """How many write to the bot during its broadcast. Each is owed one reply."""
    replier: Literal["lanes", "aiogram"] | None = None
    """A scenario with users has a bot of its own, and only botpace runs it."""
    true_overall: int = OVERALL_RATE.messages
    """What the server really allows in a second."""
    tolerated_refusals: int = 0

    @property
    def messages(self) -> list[Message]:
        """In the order offered. Chats take turns, which suits a limiter with one short queue."""
        to_group = [Message(GROUP_ID, 0)] if self.group_freeze_seconds else []
        return to_group + [
            Message(chat_id, number)
            for number in range(self.messages_per_chat)
            for chat_id in range(1, self.chats + 1)
        ]

    @property
    def replies(self) -> list[Message]:
        return [Message(FIRST_USER_ID + user, 0) for user in range(self.users)]

    @property
    def seconds_at_the_limit(self) -> float:
        """From the first arrival to the last at exactly the true rates, group aside."""
        return max(
            (self.chats * self.messages_per_chat + self.users - 1) / self.true_overall,
            (self.messages_per_chat - 1) / CHAT_RATE.per_second,
        )


SCENARIOS = {
    "broadcast": Scenario("600 chats, one message each", chats=600, target_share=0.96),
    "processes": Scenario("600 chats from 3 processes", chats=600, processes=3, target_share=0.96),
    "ordered": Scenario(
        "20 chats, 10 messages each", chats=20, messages_per_chat=10, target_share=0.88
    ),
    "frozen": Scenario(
        "300 chats, one group frozen for 15 s",
        chats=300,
        group_freeze_seconds=15,
        target_share=0.95,
        tolerated_refusals=1,
    ),
    "distant": Scenario(
        "600 chats, delay 100 ms + 30 ms jitter", chats=600, latency=FAR, target_share=0.85
    ),
    "drifted": Scenario(
        "600 chats, server allows only 20/s",
        chats=600,
        true_overall=20,
        target_share=0.88,
        tolerated_refusals=15,
    ),
    "slow": Scenario("900 chats, 0.3 s of work", chats=900, work=Work(0.3), target_share=0.88),
    "slower": Scenario("900 chats, 1 s of work", chats=900, work=Work(1), target_share=0.88),
    "slow-job": Scenario(
        "A job of 3,000, 4 s of work", chats=3000, work=Work(4), is_job=True, target_share=0.8
    ),
    "counted-late": Scenario(
        "900 chats, 1 s before counting",
        chats=900,
        work=Work(1, comes_before_counting=True),
        target_share=0.55,
        tolerated_refusals=10,
    ),
    "replies": Scenario(
        "20 replies during 600 chats, lanes",
        chats=600,
        users=20,
        replier="lanes",
        target_share=0.95,
    ),
    "aiogram": Scenario(
        "20 replies during 600 chats, aiogram",
        chats=600,
        users=20,
        replier="aiogram",
        target_share=0.95,
    ),
}
