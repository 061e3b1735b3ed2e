"""A table that Spark, Dask or Hive has written as a folder of parts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from nodelight.errors import InputError, listing
from nodelight.io import limits
from nodelight.io.paths import part_files
from nodelight.io.tables.table import Table, stack


def read_parts(folder: Path, read: Callable[[Path], Table], notes: list[str]) -> Table:
    """Return the parts one below the other. A subfolder such as ``year=2024`` gives its rows that column."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{folder.name} is a Delta or Hudi table, whose parts hold deleted rows too. Save it as Parquet."
        )
    files = [path for path in part_files(folder) if path.stat().st_size]
    limits.check_bytes(folder.name, sum(path.stat().st_size for path in files), limits.MAX_BYTES)
    tables = list[Table]()
    for path in files:
        # The name leaves out the subfolders, whose column may be a private one.
        tables.append(replace(read(path), name=f"{folder.name}/{path.name}"))
        limits.check_table(folder.name, sum(map(len, tables)), len(tables[-1].columns))
    if not tables:
        raise InputError(f"{folder.name} has no rows.")
    tops = {tuple(table.frame.iloc[0]) for table in tables if table.has_header is None}
    if len(tables) > 1 and all(table.has_header is None for table in tables) and len(tops) == 1:
        tables = [table.with_header(True) for table in tables]
    elif tops and tables[0].has_header:  # Only the first part has the header.
        tables = [table if table.has_header else _under(table, tables[0].columns) for table in tables]
    for table in tables:
        if table.delimiter and table.has_header and set(table.columns) != set(tables[0].columns):
            raise InputError(f"{table.name} has other columns than {tables[0].name}: {listing(table.columns)}.")
    notes.append(f"{folder.name}: read its {len(files):,} part(s) as one table.")
    whole = stack([_with_partition(table, path.relative_to(folder)) for table, path in zip(tables, files)])
    return replace(whole, name=folder.name, has_header=tables[0].has_header)


def _under(table: Table, columns: list[str]) -> Table:
    frame = table.frame.reindex(columns=range(max(len(columns), *table.frame.columns + 1)), fill_value="")
    return replace(table, frame=frame.rename(columns=dict(enumerate(columns))), has_header=True)


def _with_partition(table: Table, path: Path) -> Table:
    pairs = (unquote(part).replace("__HIVE_DEFAULT_PARTITION__", "").split("=", 1) for part in path.parent.parts)
    return replace(table, frame=table.frame.assign(**dict(pairs))) if table.has_header else table
