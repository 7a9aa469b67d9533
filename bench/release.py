"""Builds the first release's `engine` example, which today's must not be slower than."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import REPOSITORY

RELEASE = "3fb1552"
TARGET = REPOSITORY / "target"


def released_engine() -> Path:
    kept = TARGET / "dist" / f"engine-{RELEASE}"
    if kept.exists():
        return kept
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
    with TemporaryDirectory() as source:
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        forget_own_crates()
        # That version's `release` profile is what `dist` is today.
        profile = ("--profile", "dist", "--config", 'profile.dist.inherits="release"')
        build = ("cargo", "build", *profile, "--locked", "--target-dir", TARGET)
        try:
            subprocess.run([*build, "-p", "botpace", "--example", "engine"], cwd=source, check=True)
        finally:
            forget_own_crates()
    shutil.copy(TARGET / "dist" / "examples" / "engine", kept)
    return kept


def forget_own_crates() -> None:
    """Both versions share their dependencies, and cargo must not take one for the other."""
    for fingerprint in (TARGET / "dist" / ".fingerprint").glob("botpace-*"):
        shutil.rmtree(fingerprint)
