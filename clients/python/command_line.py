"""The command line and the report that the Python clients have in common."""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

LONG_POLL_SECONDS = 10


@dataclass(frozen=True)
class Tour:
    """Wait for a message, echo it, upload a photo to its chat and download the photo again."""

    base_url: str
    token: str
    photo_path: Path
    download_path: Path


@dataclass(frozen=True)
class Burst:
    """Send numbered texts to one chat all at once, with no retry."""

    base_url: str
    token: str
    chat_id: int
    count: int

    @property
    def texts(self) -> list[str]:
        return [str(number) for number in range(self.count)]

    def report(self, outcomes: Iterable[object]) -> None:
        """Prints what became of each text, given its reply or its exception, in order."""
        failed = {
            text: f"{type(outcome).__name__}: {outcome}"
            for text, outcome in zip(self.texts, outcomes, strict=True)
            if isinstance(outcome, BaseException)
        }
        delivered = [text for text in self.texts if text not in failed]
        print(json.dumps({"delivered": delivered, "failed": failed}))


class Insist(Burst):
    """Like burst, but repeat each send after a timeout or a 429 until it is delivered."""


def parse_command(*, can_insist: bool = False) -> Tour | Burst:
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(required=True)

    def add_command(kind: type[Tour | Burst], **argument_types: type) -> None:
        command = commands.add_parser(kind.__name__.lower(), help=kind.__doc__)
        command.set_defaults(kind=kind)
        for name, argument_type in {"base_url": str, "token": str, **argument_types}.items():
            command.add_argument(name, type=argument_type)

    add_command(Tour, photo_path=Path, download_path=Path)
    add_command(Burst, chat_id=int, count=int)
    if can_insist:
        add_command(Insist, chat_id=int, count=int)

    arguments = vars(parser.parse_args())
    kind: type[Tour | Burst] = arguments.pop("kind")
    return kind(**arguments)
