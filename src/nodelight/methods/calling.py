"""Calling a trained method on a graph, as one calls any ``torch.nn.Module``."""

import copy
from dataclasses import replace
from typing import Any

from torch import Tensor

from nodelight.data.batches import Batch
from nodelight.data.differentiable import with_gradient
from nodelight.data.encoding import used_columns
from nodelight.data.memory import as_datamodule
from nodelight.errors import InputError
from nodelight.graph.columns import FeatureColumn
from nodelight.methods.attachment import Attachment
from nodelight.parallel.ranks import ALONE


def call(trained: Any, graph: Any, edge_index: Tensor | None, edges: dict[str, Tensor]) -> Tensor:
    """Return the method's output. It works on a copy that shares the weights, so ``trained`` keeps its own graph."""
    if trained.schema is None:
        raise InputError(f"This {type(trained).__name__} has not been fitted. Call nl.fit or Trainer.fit on it first.")
    method = copy.copy(trained)
    method.ranks = ALONE
    if edge_index is not None:
        _attach_tensors(method, graph, edge_index, edges)
    elif graph is not None and not isinstance(graph, Batch):
        method.attach(as_datamodule(graph), training=False)
    method.prepare_inputs()
    with method.evaluating():
        return method.task.output(method.infer())


def _attach_tensors(method: Any, x: Tensor, edge_index: Tensor, edges: dict[str, Tensor]) -> None:
    from torch_geometric.data import Data

    schema = method.schema
    is_table = bool(used_columns(schema.encoding))
    if is_table:  # Then x holds the encoded columns, as the datamodule's to_pyg gives them.
        matrix = {"width": schema.sizes.num_features, "shift": None, "scale": None}
        method.schema = replace(schema, encoding=schema.encoding | {"columns": [], "matrix": matrix})
    method.attach(as_datamodule(Data(x, edge_index, **edges)), training=False)
    graph = method.attached.graph
    if is_table:
        graph = replace(graph, columns=[FeatureColumn("x", "number", slice(0, x.shape[1]))])
    has_gradient = x.requires_grad and graph.x is not None
    if has_gradient:
        graph = replace(graph, x=with_gradient(graph.x, x, method.schema.encoding))
    method._attached = Attachment(graph, method.on_new_graph)
    if has_gradient:  # prepare_inputs would turn gradients off.
        method.attached.inputs = method.prepare(graph.to(method.device))
