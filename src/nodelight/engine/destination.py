"""Which folder a run writes to: a new one, or the one in which the same run was interrupted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nodelight.errors import InputError
from nodelight.messages import is_rank_zero
from nodelight.runs.checkpoint import checkpoint_file
from nodelight.runs.folder import CHECKPOINT, RunFolder, Taken, check_unused, default_paths, is_same_run, is_unfinished


@dataclass
class Destination:
    """The ``--out`` of one run.

    Args:
        out: A path; True for a default name; or None for no folder.
        config: The run's settings, which identify the folder of an interrupted attempt at it.
        ckpt_path: The checkpoint that a fit starts from. An unfinished run may be resumed in place.
    """

    out: str | Path | Literal[True] | None
    config: dict[str, Any]
    ckpt_path: str | Path | None

    def check(self) -> None:
        """Refuse a folder that is not this run's to use, before any work is done."""
        if isinstance(self.out, str | Path) and is_rank_zero() and not self._is_own(Path(self.out)):
            check_unused(Path(self.out))

    def open(self, method: str, graph: str) -> tuple[Path | None, RunFolder | None]:
        """Return the path, if this rank can know it, and on rank 0 the locked folder."""
        if self.out is None:
            return None, None
        if self.out is not True:
            return Path(self.out), self._claim(Path(self.out)) if is_rank_zero() else None
        for path in default_paths(method, graph):
            if path.exists() and not self._is_own(path):
                continue
            try:
                return path, self._claim(path) if is_rank_zero() else None
            except Taken:
                continue
        raise AssertionError

    def _claim(self, path: Path) -> RunFolder:
        folder = RunFolder.claim(path)
        try:
            if not self._is_own(path):  # Another run may have used the folder while this one read its graph.
                check_unused(path)
        except InputError as error:
            folder.release()
            raise Taken(str(error)) from None
        return folder

    def _is_own(self, path: Path) -> bool:
        in_place = (
            self.ckpt_path is not None and checkpoint_file(self.ckpt_path).resolve() == (path / CHECKPOINT).resolve()
        )
        return is_same_run(path, self.config) or (in_place and is_unfinished(path))
