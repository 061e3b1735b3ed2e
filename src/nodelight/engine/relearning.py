"""A second fit from every known answer, for the nodes that have none.

When nodelight makes the split, it hides some answers to validate and to test with. The first fit gives the scores, and
answers for the nodes that have a known answer. The other nodes should not lose by the test.
"""

from dataclasses import replace
from typing import Any

from nodelight.data import GraphData
from nodelight.methods.base import AnyMethod
from nodelight.methods.validated import Validated
from nodelight.training.trainer import make_trainer


def relearn(method: AnyMethod, data: GraphData, trainer_options: dict[str, Any]) -> bool:
    """Train a fresh copy for as many epochs, and keep its answers in the method's state. Return whether it did."""
    graph = method.attached.graph
    if not (isinstance(method, Validated) and getattr(method, "all_labels", False)) or graph.y_all is None:
        return False
    method.note("The nodes with no known answer get theirs from a second fit, which learns from every known one.")
    known = method.task.is_known(graph.y_all)
    nodes = known.nonzero()[:, 0]
    whole = replace(graph, y=graph.y_all, y_all=None, train=nodes, val=nodes[:0])
    second = type(method)(**method.settings)
    second.notes, second.make_optimizer = method.notes, method.make_optimizer  # It repeats none of the notes.
    second.make_lr_scheduler = method.make_lr_scheduler
    options = trainer_options | {"max_epochs": len(method.history), "enable_checkpointing": False}
    trainer, data = make_trainer(options, []), data.showing(whole)
    trainer.fit(second, datamodule=data)
    trainer.predict(second, datamodule=data)
    assert second.prediction is not None
    method.state["relearned"] = {
        "nodes": (~known).nonzero()[:, 0],
        "output": method.task.output(second.prediction)[~known],
    }
    return True
