"""Prints the results as Markdown, a row as each run ends."""

from scenarios import SCENARIOS
from verdict import Verdict

SCENARIO_HEADING = "Scenario".ljust(max(len(scenario.title) for scenario in SCENARIOS.values()))
TEXT_HEADINGS = [SCENARIO_HEADING, "Contender"]
FIGURE_HEADINGS = [
    "  429s",
    "Out of order",
    "Missing",
    "Duplicated",
    "Seconds",
    "Of the limit",
    "Slowest reply",
]
TARGET_HEADING = "Target".ljust(len("0.00, MISSED"))


def print_heading(server_kind: str) -> None:
    print(f"\n## {server_kind.capitalize()} server\n")
    print_cells([*TEXT_HEADINGS, *FIGURE_HEADINGS, TARGET_HEADING])
    print_cells(
        [
            *("-" * len(heading) for heading in TEXT_HEADINGS),
            *(":".rjust(len(heading), "-") for heading in FIGURE_HEADINGS),
            "-" * len(TARGET_HEADING),
        ]
    )


def print_row(contender: str, verdict: Verdict, *, has_target: bool) -> None:
    share, reply = verdict.share_of_limit, verdict.slowest_reply_seconds
    texts = [verdict.scenario.title, contender]
    figures = [
        str(verdict.refusals),
        str(verdict.out_of_order),
        str(verdict.missing),
        str(verdict.duplicates),
        f"{verdict.seconds:.2f}",
        "-" if share is None else f"{share:.3f}",
        "-" if reply is None else f"{reply:.3f}",
    ]
    outcome = "met" if verdict.meets_target else "MISSED"
    target = f"{verdict.scenario.target_share:.2f}, {outcome}" if has_target else ""
    print_cells(
        [
            *map(str.ljust, texts, map(len, TEXT_HEADINGS)),
            *map(str.rjust, figures, map(len, FIGURE_HEADINGS)),
            target.ljust(len(TARGET_HEADING)),
        ]
    )


def print_cells(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
