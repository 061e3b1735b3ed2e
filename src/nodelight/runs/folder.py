"""The run folder. A finished run is never overwritten, and a run removes only the files that it wrote."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from nodelight.errors import InputError
from nodelight.runs.spreadsheets import write_csv
from nodelight.writing import atomic_write

CHECKPOINT, CONFIG, SUMMARY, LOCK = "model.ckpt", "config.yaml", "run.json", ".lock"
"""``run.json`` is written last, so it marks a finished run."""


def config_text(config: dict[str, Any]) -> str:
    """Return a config as YAML. It is pure ASCII, as the parser of ``--config`` reads it in the system's encoding."""
    return yaml.safe_dump(config, sort_keys=False)


def is_unfinished(path: Path) -> bool:
    """Return whether the folder holds a run that has started but not finished."""
    return (path / CONFIG).is_file() and not (path / SUMMARY).exists()


def is_same_run(path: Path, config: dict[str, Any]) -> bool:
    """Return whether the folder holds an unfinished run with exactly these settings, which can resume there."""
    return is_unfinished(path) and (path / CONFIG).read_bytes().split() == config_text(config).encode().split()


def check_unused(path: Path) -> None:
    """Refuse a path that is a file, or a folder with anything in it."""
    if path.exists() and (not path.is_dir() or any(entry.name != LOCK for entry in path.iterdir())):
        resumable = is_unfinished(path) and (path / CHECKPOINT).exists()
        resume = f", or resume the run in it with: nodelight fit --ckpt_path {path} --out {path}" if resumable else "."
        raise InputError(f"{path} already holds files, and runs are never overwritten. Choose another --out{resume}")


def default_paths(method: str, graph: str) -> Iterator[Path]:
    """Yield ``runs/<method>-<graph>-<time>``, then the same with a number added.

    Under SLURM the job's id stands for the time, so that a requeued job finds its folder.
    """
    name = "".join(c if c.isalnum() or c in "-_" else "_" for c in f"{method}-{graph}".lower())
    job = os.environ.get("SLURM_JOB_ID")
    name += f"-job{job}" if job else time.strftime("-%Y%m%d-%H%M%S")
    return (Path("runs", name if attempt == 1 else f"{name}-{attempt}") for attempt in itertools.count(1))


class Taken(InputError):
    """Another run is writing to the folder."""


@dataclass
class RunFolder:
    """A folder that this process may write to.

    Args:
        created: Whether this run made the folder, and so may remove it when it is empty.
    """

    path: Path
    created: bool = False
    _lock: Any = field(default=None, init=False, repr=False)

    @classmethod
    def claim(cls, path: Path) -> Self:
        """Make the folder if need be, and lock it. The system drops the lock if the process dies."""
        folder = cls(path, created=not path.exists())
        try:
            path.mkdir(parents=True, exist_ok=True)
            folder._lock = FileLock(path / LOCK)
            folder._lock.acquire(blocking=False)
        except Timeout:
            raise Taken(f"Another run is writing to {path}. Choose another --out.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be used for the run ({error.strerror}). Choose another --out.") from None
        return folder

    def release(self, written: Iterable[Path] = ()) -> None:
        """Unlock the folder. If it has neither a checkpoint nor an answer, first remove what this run has written."""
        worth_keeping = (self.path / CHECKPOINT).exists() or (self.path / SUMMARY).exists()
        for path in () if worth_keeping else written:
            if path.absolute().is_relative_to(self.path.absolute()):
                with suppress(OSError):  # A folder that holds someone else's file stays.
                    path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
        self._lock.release()
        with suppress(OSError):
            (self.path / LOCK).unlink(missing_ok=True)
            if self.created:
                self.path.rmdir()

    def write_text(self, name: str, text: str) -> None:
        with atomic_write(self.path / name) as part:
            part.write_text(text, encoding="utf-8")

    def write_json(self, name: str, content: Any) -> None:
        self.write_text(name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    def write_csv(self, name: str, table: pd.DataFrame) -> None:
        with atomic_write(self.path / name) as part:
            write_csv(table, part)
