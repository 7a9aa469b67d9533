"""The peer for a large list: the script that people write, with no template and no checks."""

import csv
import json
import sqlite3
import sys
from pathlib import Path


def main(list_path: Path, database_path: Path) -> None:
    database = sqlite3.connect(database_path)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("CREATE TABLE recipients (chat TEXT UNIQUE, cells TEXT, state INTEGER)")
    database.execute("CREATE INDEX by_state ON recipients (state)")
    with list_path.open(newline="") as file, database:
        rows = ((row["chat_id"], json.dumps(row)) for row in csv.DictReader(file))
        database.executemany("INSERT OR IGNORE INTO recipients VALUES (?, ?, 0)", rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
