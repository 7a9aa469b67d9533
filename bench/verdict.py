"""Scores one run from the server's record alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scenarios import GROUP_ID, LONGEST_REPLY_SECONDS, Message, Scenario
from server import Arrival


@dataclass(frozen=True)
class Verdict:
    scenario: Scenario
    refusals: int
    missing: int
    duplicates: int
    out_of_order: int
    seconds: float
    """From the first accepted arrival to the last, the frozen group aside."""
    slowest_reply_seconds: float | None
    """From a user's message to the arrival of its reply."""

    @property
    def share_of_limit(self) -> float | None:
        """None if messages are missing, since finishing early by dropping them is no feat."""
        return None if self.missing else self.scenario.seconds_at_the_limit / self.seconds

    @property
    def delivered_once(self) -> bool:
        return self.missing == 0 and self.duplicates == 0

    @property
    def meets_target(self) -> bool:
        return (
            self.delivered_once
            and self.refusals <= self.scenario.tolerated_refusals
            and (self.slowest_reply_seconds or 0) <= LONGEST_REPLY_SECONDS
            and self.out_of_order == 0
            and (self.share_of_limit or 0) >= self.scenario.target_share
        )


def score(
    scenario: Scenario, arrivals: Sequence[Arrival], wrote_at: Mapping[int, float]
) -> Verdict:
    accepted = [arrival for arrival in arrivals if arrival.accepted]
    delivered = [arrival.message for arrival in accepted]
    times = [arrival.at for arrival in accepted if arrival.message.chat_id != GROUP_ID]
    replies = [arrival for arrival in accepted if arrival.message.chat_id in wrote_at]
    return Verdict(
        scenario,
        refusals=len(arrivals) - len(accepted),
        missing=len({*scenario.messages, *scenario.replies} - set(delivered)),
        duplicates=len(delivered) - len(set(delivered)),
        out_of_order=count_overtaken(delivered),
        seconds=times[-1] - times[0] if times else 0,
        slowest_reply_seconds=max(
            (reply.at - wrote_at[reply.message.chat_id] for reply in replies), default=None
        ),
    )


def count_overtaken(delivered: Iterable[Message]) -> int:
    """Counts the messages that arrived after a later message to the same chat."""
    highest: dict[int, int] = {}
    overtaken = 0
    for message in delivered:
        if message.number < highest.get(message.chat_id, 0):
            overtaken += 1
        else:
            highest[message.chat_id] = message.number
    return overtaken
