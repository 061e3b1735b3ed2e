"""Excel workbooks. A sheet is turned into text, so that its titles and headers are found as those of any table are."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from nodelight.io import limits
from nodelight.io.formats.delimited import read_text
from nodelight.io.formats.registry import TableRequest
from nodelight.io.tables.table import Table, plain

LAST_ROW = 2**20
SHEET_NAMES = {
    "edges": ("edges", "edge", "edgelist", "links", "connections", "relationships", "ties"),
    "nodes": ("nodes", "node", "nodelist", "vertices", "elements", "attributes"),
    "target nodes": ("targetnodes",),
    "splits": ("splits",),
}


def has_sheet(path: Path, role: str) -> bool:
    """Return whether one of the workbook's sheets is named for that role."""
    with _workbook(path) as book:
        return any(plain(name) in SHEET_NAMES[role] for name in book.sheetnames)


def read_sheet(path: Path, request: TableRequest) -> Table:
    """Return the sheet that is named for the role, or else the first that holds anything and has no other role."""
    role, text = request.role, ""
    taken = {name for names in SHEET_NAMES.values() for name in names}
    with _workbook(path) as book:
        wanted = SHEET_NAMES.get(role, ())
        sheets = sorted(
            book.worksheets, key=lambda sheet: (plain(sheet.title) not in wanted, plain(sheet.title) in taken)
        )
        for sheet in sheets:
            text = _as_csv(path.name, sheet)
            if "," in text or (text.strip() and role != "edges"):  # One column of text is a cover sheet.
                if len(sheets) > 1:
                    request.notes.append(f'{path.name}: took the {role} from sheet "{sheet.title}".')
                break
    return read_text(path.name, text, request)


def read_sheets(path: Path, request: TableRequest) -> dict[str, Table]:
    """Return every sheet that holds anything, by its title."""
    with _workbook(path) as book:
        texts = {sheet.title: _as_csv(path.name, sheet) for sheet in book.worksheets}
    return {
        title: read_text(f"{path.name}, sheet {title}", text, request) for title, text in texts.items() if text.strip()
    }


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    limits.check_archive(path, limits.MAX_MARKUP_BYTES)
    limits.check_xml_members(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles, which do not matter here.
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            yield book


def _as_csv(name: str, sheet: Any) -> str:
    sheet.reset_dimensions()  # Some programs declare the wrong size.
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for count, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [
            int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell for cell in row
        ]
        while cells and cells[-1] is None:
            cells.pop()
        writer.writerow(cells)
        if count > LAST_ROW:
            raise ValueError(f"it has a row past Excel's last, {LAST_ROW:,}")
        limits.check_table(name, count, len(row))
        limits.check_bytes(name, text.tell(), limits.MAX_MARKUP_BYTES)
    return text.getvalue()
