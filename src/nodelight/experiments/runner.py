"""Running a study: each run's scores are saved as it ends, so that an interruption loses only the runs in flight."""

import json
import logging
import re
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from nodelight.class_names import import_class
from nodelight.data import GraphData
from nodelight.engine.run import Run
from nodelight.errors import InputError, Interrupted, TrainingError
from nodelight.experiments import plots, summary, tables
from nodelight.experiments.code import with_code
from nodelight.experiments.contents import with_contents
from nodelight.experiments.study import Cell, Study
from nodelight.experiments.workers import Outcome, run_all
from nodelight.linalg.cache import sharing
from nodelight.messages import log, say
from nodelight.runs.folder import RunFolder, check_unused
from nodelight.runs.saved import is_finished, read_outputs
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.splits import carve_validation
from nodelight.training.trainer import as_list

_graph_in_use: dict[str, GraphData] = {}
_preprocessed: dict[str, dict[Any, Any]] = {}
"""What this process keeps from one run for the next. Each holds one item: the latest graph's."""


def compare(
    config: str | Path | dict[str, Any],
    out: str | Path | None = None,
    workers: int | None = 1,
    wandb: str | None = None,
) -> pd.DataFrame:
    """Run what the study asks for and ``out`` does not hold yet.

    Args:
        config: The study's YAML file, as docs/experiments.md describes it, or a dict with the same keys. In a dict, a
            method or a network may be a class.
        out: Its folder. The default is ``runs/`` and the file's name.
        workers: How many processes to run at once. They are spread over the GPUs. None starts one for each GPU.
        wandb: Track the runs in this W&B project, as one group.

    Returns:
        A row for each run, with its scores.

    Example:
        >>> study = {"seeds": 2, "methods": {"WVRN": {}}, "graphs": {"toy": {"data": "Planted"}}}
        >>> nl.compare(study)["seed"].tolist()
        [0, 1]
    """
    path = Path("study" if isinstance(config, dict) else config)
    study = Study.read(config if isinstance(config, dict) else path)
    cells = with_contents(with_code(study.cells(path.parent)), (study.select or "").startswith("val/"))
    folder = _open_folder(Path(out or Path("runs", path.stem)))
    outcomes = _run_missing(Job(folder, study, cells[0].seed, wandb, group=path.stem), cells, workers)
    results = summary.results_table(study, cells, outcomes)
    folder.write_csv("results.csv", results)
    summary.check_selection(study, results)
    say(tables.write_tables(folder, study, results))
    plots.draw_scores(folder.path / "plots", study, results)
    say(f"Wrote {folder.path}")
    if failed := sum("error" in outcome for outcome in outcomes.values()):
        raise TrainingError(f"{failed} of {len(outcomes)} runs failed; results.csv says why. Run again to retry them.")
    return results


@dataclass
class Job:
    """Runs one cell, in whichever process it is sent to."""

    folder: RunFolder
    study: Study
    first_seed: int
    wandb: str | None
    group: str

    def recorded(self, key: str) -> Outcome | None:
        """Return the scores of a run that is done, or None if it has no readable record."""
        try:
            outcome = json.loads((self.folder.path / "cells" / f"{key}.json").read_text("utf-8"))
        except (FileNotFoundError, ValueError):
            return None
        return outcome if isinstance(outcome, dict) else None

    def __call__(self, cell: Cell) -> Outcome:
        level = log.level
        log.setLevel(logging.WARNING)
        try:
            outcome = self._run(cell)
        except Interrupted:
            raise
        except Exception as error:  # One failed run must not end the study.
            return {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"}
        finally:
            log.setLevel(level)
        self.folder.write_json(f"cells/{cell.key}.json", outcome)
        return outcome

    def _run(self, cell: Cell) -> Outcome:
        out = self.folder.path / "runs" / cell.key if self.study.keep_runs else None
        method, data = cell.build("model"), _data_for(cell)
        dataset = data.loaded_for(method.task, None, method.tags.uses_all_columns).dataset
        if cell.holds_out_validation and method.task.supervised:
            _hold_out_validation(dataset)
        run = Run("fit", method, data, out, cell.seed, wandb=self.wandb, wandb_group=self.group, reload=False)
        run.trainer = _trainer_options(cell)
        if cell.graph not in _preprocessed:
            _preprocessed.clear()
        with sharing(_preprocessed.setdefault(cell.graph, {})):
            # An interruption may have come between the end of a run and its record.
            outputs = read_outputs(out) if out and is_finished(out) else run.execute()
        is_first = cell.repeat in (f"{self.first_seed}", f"{self.first_seed}/0")
        if self.study.pictures and outputs.embeddings is not None and is_first:
            plots.draw_embedding(self.folder.path / "plots", cell, outputs.embeddings, data.dataset)
        outcome = outputs.metrics | {"epochs": len(outputs.history), "device": outputs.info["device"]}
        if method.task.supervised and (parts := data.dataset.parts):
            outcome |= {f"{part}_labels": len(parts[part]) for part in ("train", "val")}
        return outcome


def _run_missing(job: Job, cells: list[Cell], workers: int | None) -> dict[str, Outcome]:
    """Return every cell's outcome by its key, after running those that have no record."""
    distinct = {cell.key: cell for cell in cells}
    outcomes = {key: outcome for key in distinct if (outcome := job.recorded(key)) is not None}
    say(f"{len(distinct):,} runs, of which {len(outcomes):,} are done already.")
    try:
        for cell, outcome in run_all(job, [cell for key, cell in distinct.items() if key not in outcomes], workers):
            outcomes[cell.key] = outcome
            shown = [job.study.select] if job.study.select in outcome else summary.shown_metrics(job.study, outcome)
            scores = outcome.get("error") or ", ".join(f"{name} {outcome[name]:.3f}" for name in shown if name)
            name = f"{cell.method} on {cell.graph} {cell.setting}".strip()
            say(f"[{len(outcomes)}/{len(distinct)}] {name} #{cell.repeat}: {scores}")
    finally:
        _graph_in_use.clear()
        _preprocessed.clear()
    return outcomes


def _data_for(cell: Cell) -> GraphData:
    """Return the cell's graph, loaded. Consecutive runs with the same graph and seed load it once."""
    key = json.dumps([cell.flags["data"], cell.section("data"), cell.seed], default=id)
    if key not in _graph_in_use:
        _graph_in_use.clear()
        data = cell.build("data")
        data.load(seed=cell.seed)
        _graph_in_use[key] = data
    return _graph_in_use[key]


def _hold_out_validation(dataset: Dataset) -> None:
    """Move a fifth of the training nodes to the validation set, if that is empty. Every method gets the same ones."""
    y = dataset.graph.y
    if y is not None and not len(dataset.parts["val"]):
        strata = torch.zeros(len(y)) if y.is_floating_point() else y
        dataset.parts["train"], dataset.parts["val"] = carve_validation(dataset.parts["train"], strata, dataset.seed)


def _trainer_options(cell: Cell) -> dict[str, Any]:
    """Callbacks keep state, so each run gets its own."""
    options = {"enable_progress_bar": False} | cell.section("trainer")
    callbacks = [
        import_class(spec["class_path"])(**spec.get("init_args", {})) if isinstance(spec, dict) else deepcopy(spec)
        for spec in as_list(options.get("callbacks"))
    ]
    return options | {"callbacks": callbacks}


def _open_folder(path: Path) -> RunFolder:
    """Return the study's folder, which must be new or hold an earlier study."""
    records = path / "cells"
    if not records.is_dir() or not all(re.search(r"[0-9a-f]{16}\.json$", entry.name) for entry in records.iterdir()):
        check_unused(path)
    try:
        (path / "cells").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be used for the study ({error.strerror}). Choose another --out.") from None
    return RunFolder(path)
