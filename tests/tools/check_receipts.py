"""Holds every receipt in a folder to the schema: check_receipts.py SCHEMA FOLDER."""

import json
import sys
from pathlib import Path

from jsonschema.validators import validator_for


def faults(validator, path):
    try:
        receipt = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        return [str(error)]
    return [
        f"/{'/'.join(map(str, error.absolute_path))}: {error.message[:300]}"
        for error in validator.iter_errors(receipt)
    ]


def main(schema_path, folder):
    receipts = sorted(Path(folder).glob("*.json"))
    if not receipts:
        return 0
    schema = json.loads(Path(schema_path).read_text(encoding="utf-8"))
    validator_class = validator_for(schema)
    validator_class.check_schema(schema)
    validator = validator_class(schema)
    invalid = 0
    for path in receipts:
        found = faults(validator, path)
        invalid += bool(found)
        for fault in found:
            print(f"{path}: {fault}", file=sys.stderr)
    print(f"{len(receipts) - invalid} of {len(receipts)} receipts match {schema_path}")
    return 1 if invalid else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
