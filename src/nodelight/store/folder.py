"""The store's folder: where it is, who may read it, and how it is kept within its size."""

import math
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs
from filelock import FileLock

from nodelight.errors import InputError

LOCATION, MAX_GIB, MIN_MIB = "NODELIGHT_CACHE", "NODELIGHT_CACHE_MAX_GIB", "NODELIGHT_CACHE_MIN_MIB"
OUR_FILE = re.compile(r"[0-9a-f]{32}\.(entry|\w+\.part)")
"""Nothing else in the folder is ever counted or removed."""


class NoRoom(OSError):
    """An entry does not fit, even without those that no fit is using."""


def location() -> Path | None:
    """Return the store's folder, which need not exist yet, or None if it is turned off or has no place."""
    chosen = os.environ.get(LOCATION, "")
    if chosen.lower() in ("off", "false", "no", "none", "0"):
        return None
    with suppress(RuntimeError):  # A container's user may have no home.
        root = Path(chosen or platformdirs.user_cache_dir("nodelight", appauthor=False))
        return root.expanduser().absolute() / "prepared"
    return None


def size_limit() -> int:
    """Return the most bytes that the user lets the store hold."""
    return round(_amount(MAX_GIB, 32) * 2**30)


def is_worth_storing(size: float) -> bool:
    """Return whether the store is on, and inputs of so many bytes take long enough to prepare."""
    return location() is not None and size >= _amount(MIN_MIB, 16) * 2**20


def make_private(folder: Path) -> None:
    """Make the folder, for this user alone. Raise ``OSError`` if it is someone else's, who could plant entries."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if sys.platform != "win32":
        status = folder.stat()
        if status.st_uid != os.getuid():
            raise PermissionError("it belongs to another user")
        if status.st_mode & 0o077:
            folder.chmod(0o700)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock, which the system drops if the process dies.

    Locks only save work and space, since entries are renamed into place. So where none can be had, the block runs.
    """
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            make_private(path.parent)
            held.enter_context(FileLock(path, mode=0o600))
            held.callback(_remove, path)
        yield


def mark_in_use(file: IO[bytes]) -> None:
    """Keep an open file from being evicted, until it is closed and no longer mapped. Windows does so unasked."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_SH)


def contents(folder: Path) -> dict[Path, int]:
    """Return the size of each entry, whole or unfinished, from the one that was used longest ago."""
    found = {}
    for path in folder.iterdir() if folder.is_dir() else ():
        with suppress(FileNotFoundError):
            if OUR_FILE.fullmatch(path.name):
                found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: found[path].st_mtime_ns)}


def make_room(folder: Path, size: int) -> None:
    """Evict entries until one of ``size`` bytes fits, or raise ``NoRoom`` and evict none.

    The store leaves half of the disk's spare room free, so that it never crowds out a run folder.
    """
    for path in contents(folder):
        if path.suffix == ".part" and not _is_in_use(path):  # Its writer was killed.
            _remove(path)
    sizes = contents(folder)
    held = sum(sizes.values())
    limit, spare = size_limit(), (shutil.disk_usage(folder).free + held) // 2
    excess, evicted = held + size - min(limit, spare), []
    for path in sizes:
        if excess > 0 and not _is_in_use(path):
            evicted.append(path)
            excess -= sizes[path]
    if excess > 0:
        raise NoRoom("the disk is too full" if spare < limit else f"it would pass the limit of {MAX_GIB}")
    for path in evicted:
        _remove(path)


def clear(folder: Path) -> None:
    """Remove every entry that no running fit is using."""
    for path in contents(folder):
        if not _is_in_use(path):
            _remove(path)


def _is_in_use(path: Path) -> bool:
    """On a network disk, removing a file would break a process that maps it on another machine."""
    if sys.platform != "win32":
        import fcntl

        try:
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _amount(variable: str, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise InputError(f'The environment variable {variable} is "{text}", but must be a number, such as {default}.')
