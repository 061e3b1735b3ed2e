"""A table as JSON: a record on each line, or a list of records."""

import io
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.formats.registry import TableRequest
from nodelight.io.tables.table import Table, from_frame

SKIPPED = re.compile(r"\s*(?:#|//|```|$)")


def read_records(path: Path, request: TableRequest) -> Table:
    """Return a row for each record. The keys of an inner record become columns such as ``source[id]``."""
    text = limits.read_markup(path).decode(request.encoding)
    limits.check_brackets(path.name, text.encode(), "json")
    records = _records(path.name, text)
    if are_lists := all(isinstance(record, list) for record in records):
        records = [{f"column_{at}": value for at, value in enumerate(record, 1)} for record in records]
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("it is not a list of records")
    limits.check_table(path.name, len(records), len(set().union(*records)))
    # As objects, long ids keep every digit beside a missing one.
    table = from_frame(pd.DataFrame(records, dtype=object), path.name, request.rules)
    return Table(table.name, table.frame, has_header=not are_lists)


def _records(name: str, text: str) -> list[Any]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and not SKIPPED.match(text):
            raise
    else:
        return document if isinstance(document, list) else [document]
    records = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records += [] if SKIPPED.match(line) else [json.loads(line)]
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {number} is not a record of JSON Lines: {error.msg}.") from None
    return records
