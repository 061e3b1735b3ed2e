"""networkx's edge lists, which write attributes as a Python dict, and may write a node as a tuple."""

import ast
import re
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.paths import open_text
from nodelight.io.reader import Reader
from nodelight.io.tables.table import Table

TUPLE = r"\([^()]*\)"
LINE = rf"({TUPLE}|[^MARK{{]+)[MARK]({TUPLE}|[^MARK{{]+)(?:[MARK](\{{.*\}}|[-+.\deE]+))?"
PATTERNS = [re.compile(LINE.replace("MARK", mark)) for mark in "\t ,;|"]
NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def is_python_list(sample: list[str]) -> bool:
    """Return whether these first lines all end in a dict, or all start with a tuple."""
    lines = [line.strip() for line in sample if line.strip() and not line.startswith("#")]
    return bool(lines) and any(
        all(re.fullmatch(pattern, line) for line in lines) for pattern in (r".+[\s,;|]\{.*\}", r"\([^(),]*,[^()]*\).+")
    )


def read_python_list(path: Path, reader: Reader) -> Table:
    """Return a table of source, target and each attribute. A dict is read as a literal, and is never run."""
    limits.check_text(path, reader.codec, columns=3)
    rows, attributes = {}, cache(_attributes)
    with open_text(path, reader.codec) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            is_hashtag = reader.rules.keeps_marked_rows and re.fullmatch(r"#\S.*\}", line)
            if not line or (line.startswith("#") and not is_hashtag):
                continue
            match = next(filter(None, (pattern.fullmatch(line) for pattern in PATTERNS)), None)
            if match is None or (values := attributes(match[3] or "{}")) is None:
                raise InputError(
                    f'{path.name}, line {number}: "{line[:60]}" is not two nodes and their attributes, as networkx '
                    'writes them. If names hold blanks, write the file with delimiter="\\t".'
                )
            rows[number] = {"source": match[1], "target": match[2]} | values
    limits.check_table(path.name, len(rows), len(set().union(*rows.values())))
    frame = pd.DataFrame(list(rows.values()), list(rows), dtype="str")
    return Table(path.name, frame.fillna({"weight": "1"}).fillna(""), delimiter=",")


def _attributes(text: str) -> dict[str, str] | None:
    try:
        values: Any = ast.literal_eval(NUMPY_SCALAR.sub(r"\1", text)) if text[0] == "{" else {"weight": text}
        return {str(key): str(value) for key, value in values.items() if key not in ("source", "target")}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        return None
