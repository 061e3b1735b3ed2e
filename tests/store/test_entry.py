"""Entries appear whole or not at all, and no mishap of the store reaches a fit."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import nodelight as nl
from nodelight.store import files, folder, keys
from nodelight.store.entry import Entry

KIB = 2**10
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and signals")


def numbers(kib=8):
    return torch.arange(kib * KIB // 8)


def names(store):
    return sorted(path.name for path in store.iterdir())


def test_an_entry_is_built_once_and_known_by_its_parts(store):
    assert Entry("a", 1).fetch(numbers).equal(numbers())
    assert Entry("a", 1).fetch(pytest.fail).equal(numbers())
    others = [("a", 2), ("a", 1.0), ("a", True), ("a", "1"), ("a", torch.tensor(1)), ("a", torch.tensor(2))]
    assert len({Entry(*parts).key for parts in [("a", 1), *others]}) == 7
    assert names(store) == [Entry("a", 1).path.name]


def test_edited_code_never_reads_an_older_entry(store, monkeypatch):
    Path("package/inner").mkdir(parents=True)
    for text in ("x = 1", "x = 2"):
        Path("package/inner/module.py").write_text(text)
        monkeypatch.setattr(keys, "SOURCE", keys.source_digest(Path("package")))
        assert Entry("a").fetch(lambda text=text: text) == text


def test_a_change_to_a_mapped_array_stays_with_whoever_made_it(store):
    mine = Entry("a").save(numbers())
    before = Entry("a").path.read_bytes()
    mine += 1
    assert Entry("a").load().equal(numbers()) and Entry("a").path.read_bytes() == before
    assert Entry("b").save(mine).equal(numbers() + 1)


def test_a_mapped_array_is_not_written_twice(store):
    first, second = Entry("a"), Entry("b")
    second.save({"shared": first.save(numbers(64)), "own": numbers(1)})
    assert second.path.stat().st_size < 2 * KIB and second.load()["shared"].equal(numbers(64))
    first.path.unlink()
    assert second.load() is None


@pytest.mark.parametrize("damage", ["first byte", "manifest", "length", "cut", "empty", "deleted", "another entry"])
def test_a_damaged_entry_is_built_again(store, damage):
    entry, other = Entry("a"), Entry("b")
    entry.save(numbers()), other.save(numbers() + 1)
    content = bytearray(entry.path.read_bytes())
    content[{"manifest": -30, "length": -17}.get(damage, 0)] ^= 0x40
    entry.path.write_bytes(
        {"cut": content[:KIB], "empty": b"", "another entry": other.path.read_bytes()}.get(damage, content)
    )
    if damage == "deleted":
        shutil.rmtree(store)
    assert entry.load() is None
    assert entry.fetch(numbers).equal(numbers()) and entry.load().equal(numbers())


def test_of_those_who_race_one_builds(store):
    builders, start = [], threading.Barrier(3)

    def build():
        builders.append(1)
        time.sleep(0.2)
        return numbers()

    def fetch(_):
        start.wait()
        return Entry("a").fetch(build)

    with ThreadPoolExecutor(3) as pool:
        assert all(tree.equal(numbers()) for tree in pool.map(fetch, range(3)))
    assert len(builders) == 1 and len(names(store)) == 1


STALLED_BUILDER = """
import time, numpy
from nodelight.store import entry, files
files._append = lambda *_: print(flush=True) or time.sleep(100)
entry.Entry("a").fetch(lambda: numpy.zeros(1000))
"""


@posix
@pytest.mark.slow
def test_a_waiting_fit_takes_over_from_a_killed_builder_and_tidies_up(store):
    with subprocess.Popen([sys.executable, "-c", STALLED_BUILDER], stdout=subprocess.PIPE) as builder:
        try:
            builder.stdout.readline()
            folder.clear(store)
            assert [Path(name).suffix for name in names(store) if Entry("a").key in name].count(".part") == 1
            assert Entry("a").load() is None
            threading.Timer(0.3, builder.kill).start()
            assert Entry("a").fetch(numbers).equal(numbers())
            assert builder.wait(1) == -signal.SIGKILL
        finally:
            builder.kill()
    assert names(store) == [Entry("a").path.name]


@pytest.mark.parametrize("fault", ["foreseen", "while writing", "no folder"])
def test_on_a_full_disk_the_tree_stays_in_memory(store, monkeypatch, capsys, fault):
    def fill(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    if fault == "foreseen":
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=15 * KIB))
    else:
        monkeypatch.setattr(*((files, "_append") if fault == "while writing" else (Path, "mkdir")), fill)
    entry, tree = Entry("a"), numbers(8)
    assert entry.fetch(lambda: tree) is tree and not entry.is_stored
    assert "stays in memory" in capsys.readouterr().out
    assert not store.exists() or names(store) == []


def test_the_least_recently_used_entry_goes_unless_it_is_in_use(store, monkeypatch, capsys):
    monkeypatch.setenv("NODELIGHT_CACHE_MAX_GIB", str(28 * KIB / 2**30))
    in_use = Entry("a").save(numbers())
    for age, name in enumerate("abc"):
        Entry(name).fetch(numbers)
        os.utime(Entry(name).path, (age, age))
    Entry("b").load()
    Entry("d").save(numbers())
    assert [name for name in "abcd" if Entry(name).path.exists()] == ["a", "b", "d"]
    Entry("too large").save(numbers(24))
    assert len(names(store)) == 3 and "NODELIGHT_CACHE_MAX_GIB" in capsys.readouterr().out
    assert in_use.equal(numbers())


def test_the_command_clears_only_idle_entries(store, cli):
    in_use = Entry("a").save(numbers(1024))
    Entry("b").save(numbers(2048))
    (store / "notes.txt").write_text("mine")
    assert f"{store} (NODELIGHT_CACHE) holds 3.0 MiB, of at most 32.0 GiB" in cli("cache")
    assert "Removed 2.0 MiB. Running fits" in cli("cache --clear")
    del in_use
    assert "Removed 1.0 MiB.\n" in cli("cache --clear") and names(store) == ["notes.txt"]


@posix
def test_only_its_user_can_read_the_store(store, monkeypatch):
    store.mkdir(0o755)
    entry = Entry("a")
    entry.save(numbers())
    assert (store.stat().st_mode & 0o777, entry.path.stat().st_mode & 0o777) == (0o700, 0o600)
    monkeypatch.setattr(os, "getuid", lambda: store.stat().st_uid + 1)
    assert entry.load() is None


@posix
def test_a_user_without_a_home_has_no_store(monkeypatch):
    for name in ("NODELIGHT_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 7)
    assert folder.location() is None


@posix
def test_a_write_that_the_system_cuts_short_leaves_nothing(store, capsys):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    tree = ["x" * 2**24, numbers()]  # The room for its buffers is granted, and then its manifest is refused.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, limits[1]))
    try:
        assert Entry("a").fetch(lambda: tree) is tree
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in capsys.readouterr().out and names(store) == []


def test_the_environment_moves_the_store_or_turns_it_off(store, monkeypatch, cli):
    monkeypatch.setenv("NODELIGHT_CACHE", "off")
    tree = np.zeros(3)
    assert Entry("a").fetch(lambda: tree) is tree and list(Path().iterdir()) == []
    assert "No graphs are kept" in cli("cache --clear")
    monkeypatch.delenv("NODELIGHT_CACHE")
    assert "nodelight" in folder.location().parts
    monkeypatch.setenv("NODELIGHT_CACHE_MAX_GIB", "lots")
    with pytest.raises(nl.InputError, match='NODELIGHT_CACHE_MAX_GIB is "lots"'):
        folder.size_limit()
