"""What ``nl.fit`` and ``nl.load`` return."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch.utilities import move_data_to_device

from nodelight.data import GraphData
from nodelight.data.memory import as_datamodule
from nodelight.engine.explaining import explainer_of, reasons_table
from nodelight.engine.run import Run, Stage
from nodelight.errors import InputError, unknown
from nodelight.io.pairs import read_pairs
from nodelight.methods.attention import Attentive
from nodelight.methods.base import AnyMethod
from nodelight.runs.checkpoint import load_method, read_checkpoint, rebuild
from nodelight.runs.exports import EXPORTS
from nodelight.runs.folder import CHECKPOINT
from nodelight.runs.links import needs_its_method, saved_scorer, suggestions_of
from nodelight.runs.ranking import ranking
from nodelight.runs.reasons.explainer import Explainer
from nodelight.runs.saved import Outputs
from nodelight.runs.similar import similar
from nodelight.tasks.attention import attention_table
from nodelight.tasks.links.scorers import LinkScorer
from nodelight.tasks.links.suggestions import Suggestions

RUN_KEYWORDS = ("ckpt_path", "wandb", "wandb_group", "wandb_checkpoint", "wandb_tables", "wandb_report", "report")


@dataclass(repr=False)
class Result(Outputs):
    """What a run found, with the trained method behind it.

    Args:
        folder: The run folder, if one was written.

    Example:
        >>> result = nl.fit(nl.AutoCluster(3), nl.Planted(60, 3))
        >>> len(result.predictions), len(result.links(5))
        (60, 5)
    """

    folder: Path | None = None
    _method: AnyMethod | None = None
    _data: GraphData | None = None
    _scorer: LinkScorer | None = None
    _suggestions: Suggestions | None = None
    _explainer: Explainer | None = None

    def __repr__(self) -> str:
        return f"Result({self.info['method']} on {self.info['graph']}, {len(self.predictions):,} nodes)"

    @property
    def method(self) -> AnyMethod:
        """The trained method. A run that was loaded reads it from its checkpoint."""
        if self._method is None:
            assert self.folder is not None
            self._method = load_method(self.folder)
        return self._method

    def predict(self, graph: Any = None, out: str | Path | None = None, **trainer: Any) -> "Result":
        """Apply the trained method to another graph, or to its own again."""
        return self._apply("predict", graph, out, trainer)

    def test(self, graph: Any = None, out: str | Path | None = None, **trainer: Any) -> "Result":
        """As ``predict``, with scores."""
        return self._apply("test", graph, out, trainer)

    def similar(self, node: Any, count: int = 10) -> pd.DataFrame:
        """The nodes nearest to that one in the embedding."""
        return similar(self, str(node), count)

    def links(
        self,
        count: int = 20,
        node: Any = None,
        pairs: Any = None,
        *,
        each: int | None = None,
        relation: str | None = None,
        incoming: bool = False,
    ) -> pd.DataFrame:
        """Return the likeliest links that the graph lacks, best first, each with its chance and a reason.

        Unless the run is a links method's own, the first call fits AutoLink to the run's graph.

        Args:
            count: How many.
            node: An id, a name or ``type:id``, to list the links of that node alone.
            pairs: A file or a DataFrame with ``source`` and ``target`` columns, and perhaps ``relation``, to score all
                its rows in their order.
            each: List this many for every node instead. On two kinds of node, for every node of the first kind.
            relation: Keep to the links of this relation.
            incoming: With ``node`` or ``each``, list the links that lead to a node, rather than from it.
        """
        if sum(part is not None for part in (node, pairs, each)) > 1:
            raise InputError("Ask for the links of one node, or of each node, or for the scores of a table of pairs.")
        if incoming and node is None and each is None:
            raise InputError("incoming lists the links that lead to a node, so it needs --for or --each.")
        if each is not None:
            return pd.concat(self.links_in_blocks(each, relation, incoming), ignore_index=True)
        _check_count(count)
        suggestions = self._links()
        if pairs is not None:
            return suggestions.score(*read_pairs(pairs, suggestions.directory, relation, suggestions.end_kinds()))
        if node is not None:
            return suggestions.best_for(np.array([suggestions.directory.find(node)]), count, relation, incoming)
        table = suggestions.best(count, relation)
        # With a hold-out, the forecast is about the hidden edges, which this list leaves out.
        if relation is None and not self.features.hidden.size and (forecast := suggestions.scorer.forecast()):
            table.attrs["forecast"] = str(forecast)
        return table

    def links_in_blocks(self, each: int, relation: str | None = None, incoming: bool = False) -> Iterator[pd.DataFrame]:
        """Yield ``links(each=each)`` a few thousand rows at a time, so that memory stays flat."""
        _check_count(each)
        return self._links().each(each, relation, incoming)

    def _links(self) -> Suggestions:
        if self._suggestions is None:
            if self._scorer is None:
                has_method = self._method is not None or (
                    self.folder is not None and (self.folder / CHECKPOINT).exists()
                )
                is_needed = needs_its_method(self) and (has_method or "decoder" in self.info["details"])
                self._scorer = saved_scorer(self, self.method if is_needed else None)
            self._suggestions = suggestions_of(self, self._scorer)
        return self._suggestions

    def rank(self, by: str = "pagerank", count: int | None = 20) -> pd.DataFrame:
        """Return the most central nodes, by ``pagerank``, ``degree``, ``betweenness``, ``core`` or ``bridging``."""
        if count is not None and count < 1:
            raise InputError(f"count is {count}, but must be at least 1.")
        return ranking(self, by, count)

    def explain(self, node: Any, count: int = 10) -> pd.DataFrame:
        """Return why that node has its answer: a row for each ``reason``, with its ``weight``, strongest first."""
        _check_count(count)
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

    def export(self, format: str = "graphml", path: str | Path | None = None) -> Path:
        """Write ``graphml`` for Gephi, or ``netkit`` predictions: to a new file, by default in the run folder."""
        if format not in EXPORTS:
            raise unknown("format", format, EXPORTS)
        write, name = EXPORTS[format]
        path = Path(path or (self.folder or Path()) / name)
        if path.exists():
            raise InputError(f"{path} exists already, and is never overwritten. Choose another --out.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}.")
        write(self, path)
        return path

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


def _check_count(count: int) -> None:
    if count < 1:
        raise InputError(f"count is {count}, but must be at least 1.")
