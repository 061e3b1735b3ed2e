"""What ``nl.fit`` and ``nl.load`` return."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from lightning.pytorch.utilities import move_data_to_device

from nodelight.data import GraphData
from nodelight.data.memory import as_datamodule
from nodelight.engine.explaining import explainer_of, reasons_table
from nodelight.engine.run import Run, Stage
from nodelight.errors import InputError
from nodelight.messages import working
from nodelight.methods.attention import Attentive
from nodelight.methods.base import AnyMethod
from nodelight.runs.checkpoint import read_checkpoint, rebuild
from nodelight.runs.finished import FinishedRun, check_count
from nodelight.runs.reasons.explainer import Explainer
from nodelight.tasks.attention import attention_table

RUN_KEYWORDS = ("ckpt_path", "wandb", "wandb_group", "wandb_checkpoint", "wandb_tables", "wandb_report", "report")


@dataclass(repr=False)
class Result(FinishedRun):
    """What a run found, with the trained method behind it.

    Example:
        >>> result = nl.fit(nl.AutoCluster(3), nl.Planted(60, 3))
        >>> len(result.predictions), len(result.links(5))
        (60, 5)
    """

    _data: GraphData | None = None
    _explainer: Explainer | None = None

    def __repr__(self) -> str:
        return f"Result({self.info['method']} on {self.info['graph']}, {len(self.predictions):,} nodes)"

    def predict(self, graph: Any = None, out: str | Path | None = None, **trainer: Any) -> "Result":
        """Apply the trained method to another graph, or to its own again."""
        return self._apply("predict", graph, out, trainer)

    def test(self, graph: Any = None, out: str | Path | None = None, **trainer: Any) -> "Result":
        """As ``predict``, with scores."""
        return self._apply("test", graph, out, trainer)

    @working("finding the reasons")
    def explain(self, node: Any, count: int = 10) -> pd.DataFrame:
        """Return why that node has its answer: a row for each ``reason``, with its ``weight``, strongest first."""
        check_count(count)
        if self._explainer is None:
            self._explainer = explainer_of(self, self.method, self._own_graph)
        return reasons_table(self._explainer, str(node), count)

    def attention(self) -> pd.DataFrame:
        """Return the attention of GAT or DAEGC on every edge, as in ``attention.csv``."""
        if self._data is None and self.folder is not None and (path := self.folder / "attention.csv").exists():
            return pd.read_csv(path, dtype={"source": str, "target": str}, keep_default_na=False, na_values=[""])
        if not isinstance(method := copy.copy(self.method), Attentive):
            raise InputError(f"{self.info['method']} has no attention. GAT, DAEGC and DAEGCX2 do.")
        method.attach(self._own_graph(), training=False)
        return attention_table(move_data_to_device(method.attention(), "cpu"), self.directory.keys)

    def _apply(self, stage: Stage, graph: Any, out: str | Path | None, trainer: dict[str, Any]) -> "Result":
        return execute(
            stage, self.method, self._own_graph() if graph is None else graph, out, self.method.seed, trainer
        )

    def _own_graph(self) -> GraphData:
        if self._data is not None:
            return self._data
        assert self.folder is not None
        if (spec := read_checkpoint(self.folder)["nodelight"]["data"]) is None:
            raise InputError("This run was trained on a graph in memory. Pass the graph.")
        return rebuild(spec, GraphData)  # type: ignore[type-abstract]


def execute(
    stage: Stage, method: AnyMethod, graph: Any, out: str | Path | None, seed: int, options: dict[str, Any]
) -> Result:
    """Do one run. ``options`` are those of the run and of the Trainer together."""
    own = {name: options.pop(name) for name in RUN_KEYWORDS if name in options}
    run = Run(stage, method, as_datamodule(graph), out, seed, trainer=options, **own)
    outputs = run.execute()
    folder, scorer = run.folder.path if run.folder else None, getattr(method.prediction, "scorer", None)
    return Result(**vars(outputs), folder=folder, _method=method, _data=run.data, _scorer=scorer)
