"""Mapping a file into memory, keeping on disk what memory has no room for, and handing freed memory back."""

import ctypes
import mmap
import os
import sys
import tempfile
from contextlib import suppress
from typing import IO

import pyarrow as pa

from nodelight.store.free_memory import free_on_host, limits_private_memory

SMALL_BYTES, MAX_SHARE, RESERVE = 2**24, 0.2, 2**30
"""An array that is not small goes to disk if it would take over this share of the free memory, less the reserve."""


def map_privately(file: IO[bytes]) -> mmap.mmap:
    """Map a whole file, such that a write changes this process's copy of the page and never the file."""
    if sys.platform != "linux":
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    size = os.fstat(file.fileno()).st_size
    if size > SMALL_BYTES and limits_private_memory():  # A shared mapping of a copy does not count.
        copy = _on_disk(size)
        file.seek(0)
        for start in range(0, size, SMALL_BYTES):
            copy[start : start + SMALL_BYTES] = file.read(SMALL_BYTES)
        return copy
    # Without MAP_NORESERVE, which Python names from 3.13 on, Linux refuses such a mapping if it is larger than memory.
    return mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000))


def room_on_disk(size: int) -> mmap.mmap | None:
    """Return that many bytes of a temporary file, if memory is too short for them and the disk is not."""
    if size > SMALL_BYTES and size > MAX_SHARE * (free_on_host().size - RESERVE):
        with suppress(OSError):
            return _on_disk(size)
    return None


def _on_disk(size: int) -> mmap.mmap:
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # A disk that fills up under a mapped file kills the process.
            os.posix_fallocate(file.fileno(), 0, size)
        return mmap.mmap(file.fileno(), size)


def release_unused() -> None:
    """Return to the system what Arrow's allocator and the C library's keep of the memory that has been freed."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)
