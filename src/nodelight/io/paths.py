"""Finding files, and opening them."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nodelight.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".edgelist", ".parquet", ".pq", ".npy", ".npz", "")
SOURCE_SUFFIXES = (".xlsx", ".jsonl", ".ndjson")
"""Tables that give way to another file of the same name, which was probably saved from them."""
PART = re.compile(r"part[-._]?(?:\w-)?\d|data_\d|\d{5}|.*[-_]\d{12}|.*-of-\d{5}|[0-9a-f]{32}")
"""How Spark, Dask, DuckDB, Hive, BigQuery, Beam and Arrow name the parts of a table."""


def format_of(path: Path) -> str:
    """Return the suffix in lower case, without that of any compression."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def stem(path: Path) -> str:
    """Return the name up to its first dot."""
    return path.name.partition(".")[0]


def folder_files(folder: Path, skipped: Sequence[str] = ()) -> dict[str, Path]:
    """Return the tables and matrices in a folder, by their name before the first dot, less any ``skipped`` patterns."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        role, separator, rest = stem(path).partition("_")
        name = role.lower() + separator + rest
        if (
            (path.is_file() or part_files(path))
            and not any(map(path.match, skipped))
            and format_of(path) in (*TABLE_SUFFIXES, *SOURCE_SUFFIXES)
            and (role.lower() in ("edges", "nodes", "features", "splits") or name == "target_nodes")
        ):
            if name in found and (_is_source(path) or _is_source(found[name])):
                path = found[name] if _is_source(path) else path
            elif name in found:
                raise InputError(f"{folder} holds both {found[name].name} and {path.name}. Keep one of them there.")
            found[name] = path
    return found


def _is_source(path: Path) -> bool:
    return path.is_dir() or format_of(path) in SOURCE_SUFFIXES


def part_files(folder: Path) -> list[Path]:
    """Return the parts of the one table that a folder holds; or none, if it is not such a folder."""
    parts = []
    for path in sorted(folder.glob("[!._]*")) if folder.is_dir() else ():
        if path.is_dir() and "=" in path.name:
            parts += part_files(path)
        elif path.is_file() and (PART.match(path.name) or folder.suffix in TABLE_SUFFIXES[:-1]):
            parts.append(path)
        else:
            return []
    return parts


def existing(source: str | Path) -> Path:
    """Return the path, or say why it cannot be read."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty.")
    return path


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading, and decompress it if its suffix says so."""
    import fsspec

    with fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), "rb", "infer") as file:
        yield file


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open a file as text, and decompress it if its suffix says so."""
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding)


@contextmanager
def reading(path: Path, kind: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turn a parser's failure into an error that names the file, and what ``kind`` of file it was taken for."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        raise not_text(path, encoding) from None
    except MemoryError:
        raise InputError(f"{path.name} is too large to read in the memory that this process may use.") from None
    except Exception as error:  # Each parser raises many kinds, depending on where the damage lies.
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).strip().rstrip(".")
        raise InputError(f"{path.name} cannot be read as {kind}: {' '.join(cause.split())[:200]}.") from None


def not_text(path: Path, encoding: str) -> InputError:
    """Return the error for a file that is not text in that encoding."""
    return InputError(
        f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding: "
        "--data.encoding cp1252 (Western Windows), utf-16 (Excel's Unicode text), gb18030..."
    )
