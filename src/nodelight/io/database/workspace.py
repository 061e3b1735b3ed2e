"""A temporary DuckDB database that holds a copy of the user's tables, as text.

Its tables are called ``t0``, ``t1``... and their columns ``c0``, ``c1``..., so no name of the user's is ever part of a
query. The user's values enter queries only as parameters or as data.
"""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nodelight.errors import InputError, unknown
from nodelight.io.inference import roles
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.table import TEXT, Table, plain

if TYPE_CHECKING:
    import duckdb

MEMORY_LIMIT = "1200MB"
"""Beyond this, DuckDB spills to the temporary folder."""
MAX_THREADS = 4
SAMPLE_ROWS = 20_000
BLANKS = ("", "null", "NaN", "nan", "NaT", *roles.NULL_IDS)


@dataclass(eq=False)
class RawTable:
    """One of the user's tables.

    Args:
        name: The user's name for it.
        sql: Its name in the workspace.
        columns: The name in the workspace of each column that is not ignored.
        delimiter: That of its text file, which tells how its numbers are written.
        key: Its declared primary key.
        references: Its declared foreign keys: the columns, the parent table, and the parent's columns if given.
    """

    name: str
    sql: str
    columns: dict[str, str]
    num_rows: int = 0
    delimiter: str = ","
    key: tuple[str, ...] = ()
    references: list[tuple[tuple[str, ...], str, tuple[str, ...]]] = field(default_factory=list)

    def find(self, name: str) -> str | None:
        """Return the column that goes by this name, whatever its case and separators."""
        return name if name in self.columns else next((own for own in self.columns if plain(own) == plain(name)), None)

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise unknown(f"column in {self.name} called", name, self.columns)
        return column

    def hashed(self, columns: Sequence[str], alias: str = "") -> str:
        """Return SQL for the 64-bit hash of a key, which is NULL if any part of the key is."""
        parts = [alias + self.columns[column] for column in columns]
        return f"CASE WHEN {' AND '.join(f'{part} IS NOT NULL' for part in parts)} THEN hash({', '.join(parts)}) END"

    def cells(self, texts: pd.Series) -> Cells:
        """Return some texts of one column in the form that the readers of numbers and dates take."""
        frame = texts.fillna("").astype(TEXT).to_frame()
        return Cells(_Excerpt(self.name, frame, self.delimiter), str(texts.name))


class _Excerpt(Table):
    """Some of a table's cells, whose lines are not known."""

    def where(self, position: int) -> str:
        return self.name


class Workspace:
    """The tables, and the connection that queries them. ``open_workspace`` makes one."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, reader: Reader) -> None:
        self.connection, self.reader = connection, reader
        self.tables: dict[str, RawTable] = {}
        self.column_names: list[str] = []
        self._numbers = itertools.count()

    def create(self, name: str, columns: Sequence[str]) -> RawTable:
        """Add an empty table. Ignored columns and row numbers get no place in it."""
        if name in self.tables:
            raise InputError(f'There are two tables called "{name}". Keep one of them.')
        self.column_names += columns
        kept = {
            column: f"c{index}"
            for index, column in enumerate(columns)
            if not (self.reader.is_ignored(column) | self.reader.is_ignored(f"{name}.{column}"))
            and not column.startswith("Unnamed: ")
        }
        table = self.tables[name] = RawTable(name, self.fresh_name("t"), kept)
        self.run(f"CREATE TABLE {table.sql} ({', '.join(f'{own} VARCHAR' for own in kept.values() or ['empty'])})")
        return table

    def insert(self, table: RawTable, rows: pa.Table | duckdb.DuckDBPyRelation) -> None:
        """Add rows that have all the columns given to ``create``, in that order.

        Every source spells a cell alike: with no padding, a blank as NULL, and a whole number without ``.0``.
        """
        if not table.columns:
            return
        if isinstance(rows, pa.Table):
            rows = rows.rename_columns([f"c{index}" for index in range(rows.num_columns)])
        self.connection.register("incoming", rows)
        marks = [*BLANKS, *(self.reader.missing_marks or ())]
        own = list(table.columns.values())
        texts = ", ".join(f"#{int(column[1:]) + 1}::VARCHAR AS {column}" for column in own)
        trimmed = ", ".join(f"if(prefix({c}, ' ') OR suffix({c}, ' '), trim({c}), {c}) AS {c}" for c in own)
        whole = ", ".join(
            f"if(suffix({c}, '.0') AND regexp_full_match({c}, '-?\\d+\\.0'), {c}[:-3], {c}) AS {c}" for c in own
        )
        blanked = ", ".join(f"if(list_contains($1, {column}), NULL, {column})" for column in own)
        query = f"SELECT {blanked} FROM (SELECT {whole} FROM (SELECT {trimmed} FROM (SELECT {texts} FROM incoming)))"
        table.num_rows += self.value(f"INSERT INTO {table.sql} {query}", marks)
        self.connection.unregister("incoming")

    def find(self, name: str) -> RawTable | None:
        """Return the table that goes by this name, whatever its case and separators."""
        alike = (table for own, table in self.tables.items() if plain(own) == plain(name))
        return self.tables.get(name) or next(alike, None)

    def require(self, name: str) -> RawTable:
        if (table := self.find(name.strip())) is None:
            raise unknown("table", name, self.tables)
        return table

    def split_name(self, text: str) -> tuple[RawTable, str]:
        """Return the table in ``TABLE`` or ``TABLE.REST``, and the rest. Either name may hold dots."""
        text = text.strip()
        for end in [len(text), *(index for index in reversed(range(len(text))) if text[index] == ".")]:
            if table := self.find(text[:end]):
                return table, text[end + 1 :].strip()
        return self.require(text.partition(".")[0]), ""

    def fresh_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def run(self, query: str, *parameters: Any) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(query, parameters)

    def row(self, query: str, *parameters: Any) -> tuple[Any, ...]:
        """Return the first row of a query, or () if it has none."""
        return next(iter(self.run(query, *parameters).fetchall()), ())

    def value(self, query: str, *parameters: Any) -> Any:
        """Return the first cell of a query, or None if it has no rows."""
        return next(iter(self.row(query, *parameters)), None)

    def frame(self, query: str) -> pd.DataFrame:
        return self.connection.sql(query).to_arrow_table().to_pandas()

    def store(self, **columns: Any) -> str:
        """Copy arrays into a new table, in which NaN becomes NULL, and return its name."""
        name = self.fresh_name("m")
        arrays = {column: pa.array(values, from_pandas=True) for column, values in columns.items()}
        self.connection.from_arrow(pa.table(arrays)).create(name)
        return name

    def sample(self, table: RawTable, source: str | None = None) -> pd.DataFrame:
        """Return some rows under the user's column names. The choice does not depend on the order of the rows.

        Args:
            source: SQL for the rows to choose from, if they are not all of the table's.
        """
        own = ", ".join(table.columns.values())
        rows = self.frame(f"SELECT {own} FROM {source or table.sql} ORDER BY hash({own}) LIMIT {SAMPLE_ROWS}")
        return rows.set_axis(list(table.columns), axis=1).astype(TEXT)

    def converted(
        self, table: RawTable, column: str, convert: Callable[[pd.Series], np.ndarray], source: str | None = None
    ) -> str:
        """Return SQL for the numbers that a Python function makes of a column's distinct texts."""
        own = table.columns[column]
        found = self.frame(f"SELECT DISTINCT {own} FROM {source or table.sql} WHERE {own} IS NOT NULL ORDER BY 1")
        texts = found[own].astype(TEXT).rename(column)
        lookup = self.store(text=texts, value=np.asarray(convert(texts), np.float64))
        return f"(SELECT value FROM {lookup} WHERE text = {own})"


@contextmanager
def open_workspace(reader: Reader) -> Iterator[Workspace]:
    """Give an empty workspace, and delete it afterwards. It never installs or loads an extension of DuckDB."""
    import duckdb  # Only a run on a database pays for this.

    with tempfile.TemporaryDirectory(prefix="nodelight-") as folder:
        settings: dict[str, Any] = {
            "temp_directory": folder,
            "memory_limit": MEMORY_LIMIT,
            "threads": min(pa.cpu_count(), MAX_THREADS),  # Each thread needs its share of the memory.
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with closing(duckdb.connect(config=settings)) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            # In a notebook without ipywidgets the bar is off already, and setting it either way is an error.
            if connection.execute("SELECT current_setting('enable_progress_bar')").fetchone() == (True,):
                connection.execute("SET enable_progress_bar = false")
            try:
                yield Workspace(connection, reader)
            except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
                raise InputError(
                    f"There is too little room to aggregate these tables: {str(error).splitlines()[0]} "
                    "Set TMPDIR to a larger disk, or leave columns out with --data.ignore."
                ) from None
