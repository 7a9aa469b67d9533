"""Prints, as JSON, what a JSON Schema objects to in each of some TOML files."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator


def main() -> None:
    schema_path, *paths = map(Path, sys.argv[1:])
    schema = json.loads(schema_path.read_text())
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    files = [tomllib.loads(path.read_text()) for path in paths]
    print(json.dumps([[it.json_path for it in validator.iter_errors(file)] for file in files]))


if __name__ == "__main__":
    main()
