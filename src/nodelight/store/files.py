"""An entry's file: its arrays in NumPy's and Arrow's own formats, then a JSON manifest with its length and checksum.

Numbers are in the ``.npy`` format because that aligns them to 64 bytes, as torch does. Safetensors and Arrow's tables
align to 8 bytes or fewer, and products of such arrays round differently, so the store would change a fit's answers.
"""

import json
import mmap
import os
import struct
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import xxhash
from numpy.lib import format as npy

from nodelight.store.folder import locked, make_private, make_room, mark_in_use
from nodelight.store.memory import map_privately
from nodelight.store.trees import Array, flatten, identity, rebuild

TRAILER = struct.Struct("<Q16s")
BLOCK_BYTES, HEADER_BYTES = 2**19, 2**8


class Place(NamedTuple):
    """Where an array lies. ``file`` may name another entry, since an array that is mapped is not written again."""

    file: str
    start: int
    end: int
    checksum: str


_mapped: WeakKeyDictionary[mmap.mmap, dict[tuple[Path, Any], Place]] = WeakKeyDictionary()
"""For each live mapping, the places of its NumPy arrays, by the store's folder and the array's ``identity``."""


def write_tree(path: Path, tree: Any, confirm: Callable[[], None]) -> Any:
    """Write the tree, and return it mapped. The file appears once it is whole, unless ``confirm`` raises."""
    description, arrays = flatten(tree)
    held = [_place_in_store(array, path) for array in arrays]
    size = sum(array.nbytes + HEADER_BYTES for array, place in zip(arrays, held) if place is None)
    make_private(path.parent)
    with ExitStack() as stack:
        with locked(path.with_name("room.lock")):
            make_room(path.parent, size)
            handle, name = tempfile.mkstemp(".part", f"{path.stem}.", path.parent)
            stack.callback(Path(name).unlink, missing_ok=True)
            file = stack.enter_context(os.fdopen(handle, "r+b"))
            mark_in_use(file)
            file.truncate(size)  # Other writers count it at its full size from now on.
        places = [place or _append(file, path.name, array) for array, place in zip(arrays, held)]
        manifest = json.dumps({"file": path.name, "tree": description, "arrays": places}).encode()
        file.write(manifest + TRAILER.pack(len(manifest), xxhash.xxh3_128_digest(manifest)))
        file.truncate()
        file.flush()
        confirm()
        if sys.platform == "win32":  # It renames no open file. Elsewhere, staying open keeps the entry from eviction.
            file.close()
        Path(name).replace(path)
        return read_tree(path)


def read_tree(path: Path) -> Any:
    """Return the tree in a file, mapped. Raise ``OSError`` or ``ValueError`` if any of it is missing or damaged."""
    make_private(path.parent)
    with ExitStack() as stack:
        files = {path.name: _open(stack, path)}
        manifest = _manifest(files[path.name], path.name)
        places = [Place(*place) for place in manifest["arrays"]]
        files |= {name: _open(stack, path.with_name(name)) for name in {place.file for place in places} - {path.name}}
        if any(_checksum(files[place.file], place.start, place.end) != place.checksum for place in places):
            raise ValueError(f"{path.name} is damaged.")
        mappings = {name: map_privately(file) for name, file in files.items()}
        arrays = [_map(files[place.file], mappings[place.file], place) for place in places]
    for place, array in zip(places, arrays):
        if isinstance(array, np.ndarray):
            _mapped.setdefault(mappings[place.file], {})[path.parent, identity(array)] = place
    return rebuild(manifest["tree"], arrays)


def _append(file: IO[bytes], name: str, array: Array) -> Place:
    file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))
    start = file.tell()
    if isinstance(array, np.ndarray):
        npy.write_array(file, array if array.flags.forc else array.copy("K"), (1, 0), allow_pickle=False)
    else:
        # Concatenating copies the cells. Without that, a slice would be written with some of its neighbours' bytes.
        batch = pa.record_batch({"": pa.concat_arrays([pa.array([], array.type), *pa.chunked_array(array).chunks])})
        with pa.ipc.new_stream(file, batch.schema) as stream:
            stream.write(batch)
    return Place(name, start, end := file.tell(), _checksum(file, start, end))


def _map(file: IO[bytes], mapping: mmap.mmap, place: Place) -> Array:
    file.seek(place.start)
    if file.read(npy.MAGIC_LEN) != npy.magic(1, 0):
        return pa.ipc.open_stream(memoryview(mapping)[place.start : place.end]).read_next_batch().column(0)
    shape, by_columns, dtype = npy.read_array_header_1_0(file)
    values = np.frombuffer(memoryview(mapping)[file.tell() : place.end], dtype)
    return values.reshape(shape, order="F" if by_columns else "C")


def _place_in_store(array: Array, path: Path) -> Place | None:
    """Where another entry holds this array, if it was mapped from there and neither has changed since."""
    for mapping, places in list(_mapped.items()):
        if (place := places.get((path.parent, identity(array)))) and place.file != path.name:
            in_memory = xxhash.xxh3_128_hexdigest(memoryview(mapping)[place.start : place.end])
            with suppress(OSError), path.with_name(place.file).open("rb") as file:
                if in_memory == place.checksum == _checksum(file, place.start, place.end):
                    return place
    return None


def _open(stack: ExitStack, path: Path) -> IO[bytes]:
    file = stack.enter_context(path.open("rb"))
    mark_in_use(file)
    with suppress(OSError):  # Eviction goes by this time.
        os.utime(path)
    return file


def _manifest(file: IO[bytes], name: str) -> dict[str, Any]:
    end = file.seek(-TRAILER.size, os.SEEK_END)
    length, checksum = TRAILER.unpack(file.read(TRAILER.size))
    file.seek(max(0, end - length))
    text = file.read(length) if length <= end else b""
    if xxhash.xxh3_128_digest(text) != checksum or (manifest := json.loads(text))["file"] != name:
        raise ValueError(f"{name} is damaged.")
    return manifest


def _checksum(file: IO[bytes], start: int, end: int) -> str:
    """The file is read and not mapped, so that pages which the fit never needs stay out of its memory."""
    checksum = xxhash.xxh3_128()
    file.seek(start)
    for position in range(start, end, BLOCK_BYTES):
        checksum.update(file.read(min(BLOCK_BYTES, end - position)))
    return checksum.hexdigest()
