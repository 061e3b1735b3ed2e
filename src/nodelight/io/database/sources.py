"""Copying tables into the workspace from a folder, a workbook, SQLite or a server. Nothing is ever written to those."""

import glob
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from nodelight.errors import InputError, unknown
from nodelight.io.database.workspace import RawTable, Workspace
from nodelight.io.formats import excel
from nodelight.io.formats.registry import EXCEL, TableRequest
from nodelight.io.paths import existing, format_of, part_files, reading
from nodelight.io.reader import Reader, as_list
from nodelight.io.tables.table import Table, plain
from nodelight.urls import is_url, passwords, without_password

TEXT_SUFFIXES, PARQUET_SUFFIXES = (".csv", ".tsv", ".tab"), (".parquet", ".pq")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, *EXCEL.suffixes, ".jsonl", ".ndjson")
MIN_STREAMED_BYTES = 2**24
"""DuckDB reads the files of a larger table itself, so they never have to fit in memory."""
BATCH_ROWS = 200_000
CONNECT_SECONDS = 10


def load_tables(space: Workspace, path: str) -> str:
    """Fill the workspace, and return the name of the database."""
    if is_url(path) and not path.startswith("sqlite"):
        name = _load_server(space, path)
    else:
        source = Path(path.partition(":///")[2] if is_url(path) else path).expanduser()
        name = table_name(source) or "database"
        if source.is_dir() and not part_files(source):
            _load_folder(space, source)
        elif not source.is_dir() and _is_sqlite(existing(source)):
            _load_sqlite(space, source)
        else:
            _load_file(space, source)
    space.reader.check_ignored(name, space.column_names)
    for entry in [*as_list(space.reader.use), *as_list(space.reader.categorical)]:
        _require_columns(space, entry)
    space.tables = {
        own: space.tables[own] for own in sorted(space.tables, key=str.casefold) if space.tables[own].columns
    }
    if not space.tables:
        raise InputError(f"{name} holds no tables. A folder's are its CSV, TSV, Parquet, JSON Lines and .xlsx files.")
    return name


def _require_columns(space: Workspace, entry: str) -> None:
    """Refuse a setting that lists anything but tables and columns."""
    names = [f"{table.name}.{column}" for table in space.tables.values() for column in table.columns]
    known = set(map(plain, [*names, *space.tables, *space.column_names, "label"]))
    for name in [] if plain(entry) in known else entry.split(","):
        if plain(name) not in known:
            raise unknown("column", name, names)


def read_one_table(reader: Reader, source: Any, role: str) -> Table:
    """Read a file or a DataFrame whose first full row names its columns."""
    return _with_header(reader.table(source, _is_header, role))


def _is_header(cells: Sequence[str]) -> bool:
    return False


def _with_header(table: Table) -> Table:
    return table.with_header(True) if table.has_header is None else table


def table_name(path: Path) -> str:
    """The file's name without its format and compression. ``dbo.orders.csv.gz`` gives ``dbo.orders``."""
    suffix = "" if path.is_dir() and not part_files(path) else format_of(path)
    return path.name[: path.name.lower().rindex(suffix)]


def _is_sqlite(path: Path) -> bool:
    with reading(path, "a database"), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _load_folder(space: Workspace, folder: Path) -> None:
    for path in sorted(folder.glob("[!._~]*")):
        if part_files(path) or (path.is_file() and format_of(path) in TABLE_SUFFIXES):
            _load_file(space, path, in_folder=True)
        elif path.is_file():
            space.reader.notes.append(f"{path.name} is not read, as its suffix is not that of a table.")


def _load_file(space: Workspace, path: Path, in_folder: bool = False) -> None:
    reader, name, files = space.reader, table_name(path), part_files(path) or [path]
    if format_of(path) in EXCEL.suffixes:
        with reading(path, "an Excel workbook"):
            sheets = excel.read_sheets(path, TableRequest(_is_header, reader.codec, reader.notes, "rows", reader.rules))
        for title, sheet in sheets.items():
            _add_table(space, name if in_folder and len(sheets) == 1 else title, _with_header(sheet))
    elif sum(file.stat().st_size for file in files) >= MIN_STREAMED_BYTES and _can_stream(files[0], reader):
        with reading(path, "a table"):
            _stream(space, name, files)
    else:
        _add_table(space, name, read_one_table(reader, str(path), "rows"))


def _add_table(space: Workspace, name: str, table: Table) -> None:
    raw = space.create(name, table.columns)
    raw.delimiter = table.delimiter or ","
    space.insert(raw, pa.table([pa.array(table.text(column).array) for column in table.columns], table.columns))


def _can_stream(path: Path, reader: Reader) -> bool:
    is_text = format_of(path) in TEXT_SUFFIXES and path.suffix not in (".bz2", ".xz") and reader.codec == "utf-8-sig"
    return is_text or format_of(path) in PARQUET_SUFFIXES


def _stream(space: Workspace, name: str, files: list[Path]) -> None:
    paths, delimiter = [glob.escape(str(file)) for file in files], ","
    if format_of(files[0]) in PARQUET_SUFFIXES:
        rows = space.connection.read_parquet(paths, hive_partitioning=len(files) > 1)
    else:
        delimiter = space.value("SELECT Delimiter FROM sniff_csv($1)", paths[0])
        rows = space.connection.read_csv(
            paths, header=True, all_varchar=True, sep=delimiter, quotechar='"', hive_partitioning=len(files) > 1
        )
    raw = space.create(name, rows.columns)
    raw.delimiter = delimiter
    space.insert(raw, rows)


def _load_sqlite(space: Workspace, path: Path) -> None:
    address = f"{path.absolute().as_uri()}?mode=ro"
    with reading(path, "a SQLite database"), closing(sqlite3.connect(address, uri=True)) as connection:
        connection.execute("BEGIN")  # All tables are read as they were at one moment.
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        for (name,) in connection.execute(listed).fetchall():
            cursor = connection.execute('SELECT * FROM "' + name.replace('"', '""') + '"')
            raw = space.create(name, [column[0] for column in cursor.description])
            while rows := cursor.fetchmany(BATCH_ROWS):
                _insert_rows(space, raw, rows)
            parts = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])
            raw.key = tuple(part for (part,) in parts)
            keys: dict[int, list[tuple[str, str, str | None]]] = {}
            declared = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
            for number, parent, own, other in connection.execute(declared, [name]):
                keys.setdefault(number, []).append((parent, own, other))
            for parents, columns, others in (zip(*key) for key in keys.values()):
                raw.references.append((columns, parents[0], tuple(filter(None, others))))


def _load_server(space: Workspace, url: str) -> str:
    shown = without_password(url)
    try:
        import sqlalchemy
    except ImportError:
        raise InputError('A database URL needs the databases extra: pip install ".[databases]".') from None
    try:
        address = sqlalchemy.make_url(url)
        if address.drivername in ("postgres", "postgresql"):
            address = address.set(drivername="postgresql+psycopg")
        arguments, options = {}, {}
        if address.get_backend_name() == "postgresql":
            arguments = {"connect_timeout": address.query.get("connect_timeout", CONNECT_SECONDS)}
            options = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"}
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, connect_args=arguments)
        with engine.connect().execution_options(**options) as connection:  # It is never committed.
            catalogue = sqlalchemy.inspect(connection)
            for name in catalogue.get_table_names():
                columns = [column["name"] for column in catalogue.get_columns(name)]
                raw = space.create(name, columns)
                raw.key = tuple(catalogue.get_pk_constraint(name)["constrained_columns"])
                raw.references = [
                    (tuple(key["constrained_columns"]), key["referred_table"], tuple(key["referred_columns"]))
                    for key in catalogue.get_foreign_keys(name)
                ]
                wanted: list[Any] = [
                    sqlalchemy.column(own) if own in raw.columns else sqlalchemy.null() for own in columns
                ]
                query = sqlalchemy.select(*wanted).select_from(sqlalchemy.table(name))
                for rows in connection.execute(query.execution_options(yield_per=BATCH_ROWS)).partitions():
                    _insert_rows(space, raw, rows)
    except ImportError as error:
        raise InputError(f"{shown} needs a driver that is not installed: pip install {error.name}.") from None
    except InputError:
        raise
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        if any("@" in password for password in passwords(url)) and url.count("@") > 1:
            cause = "an @ in the password must be written %40"  # The driver would show its end as the host.
        for password in passwords(url):
            cause = cause.replace(password, "***")
        hint = "" if passwords(url) else " No password is ever saved, so give the whole URL if one is needed."
        raise InputError(f"{shown} cannot be read: {cause[:300].rstrip('.')}.{hint}") from None
    return address.database or "database"


def _insert_rows(space: Workspace, raw: RawTable, rows: Iterable[Sequence[Any]]) -> None:
    arrays = [_as_array(cells) for cells in zip(*rows)]
    space.insert(raw, pa.table(arrays, [str(index) for index in range(len(arrays))]))


def _as_array(cells: Sequence[Any]) -> pa.Array:
    """One column of a driver's rows. Its cells may be of mixed types, or of one that Arrow lacks."""
    first = next((cell for cell in cells if cell is not None), "")
    if isinstance(first, str | int | float):
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([cell if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell) for cell in cells])
