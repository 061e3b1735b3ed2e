"""``nl.fit`` and ``nl.load``."""

from pathlib import Path
from typing import Any

from lightning.pytorch.utilities.compile import from_compiled

from nodelight.engine.result import Result, execute
from nodelight.errors import InputError
from nodelight.methods import Method
from nodelight.methods.base import AnyMethod


def fit(method: AnyMethod, graph: Any, out: str | Path | None = None, seed: int = 0, **options: Any) -> Result:
    """Train a method and predict every node.

    Args:
        method: It is trained in place. One that is trained already is left alone, and a fresh copy is trained.
            It may have been through ``torch.compile``.
        graph: A datamodule, a PyG ``Data`` or ``HeteroData``, or a networkx graph.
        out: Write the run folder here.
        seed: Decides the split, the first weights and every random draw. The caller's generators are left alone.
        options: ``ckpt_path``, ``wandb``, ``wandb_group``, ``wandb_checkpoint``, ``wandb_tables``, ``wandb_report``
            and ``report``, as on the command line. All others go to the Trainer.

    Returns:
        The predictions, embeddings, scores and history, with the trained method.

    Example:
        >>> result = nl.fit(nl.GreedyEntropy(), networkx.barbell_graph(4, 0))
        >>> result.predictions["cluster"].nunique()
        2
    """
    if isinstance(getattr(method, "_orig_mod", None), Method):  # This is what torch.compile returns.
        method = from_compiled(method)  # type: ignore[arg-type, assignment]
    if not isinstance(method, Method):
        raise InputError(f"The first argument must be a method, such as nl.DAEGC(num_clusters=7), not {method!r}.")
    if method.schema is not None:
        method = type(method)(**method.settings)
    return execute("fit", method, graph, out, int(seed), options)


def load(folder: str | Path) -> Result:
    """Open a finished run folder, of this release or an earlier one, and return its ``Result``.

    Args:
        folder: The run folder, or any file in it.

    Example:
        >>> _ = nl.fit(nl.WVRN(), nl.Planted(60, 3), out="runs/votes", report=False)
        >>> nl.load("runs/votes")
        Result(WVRN on planted, 60 nodes)
    """
    return Result.read(folder)
